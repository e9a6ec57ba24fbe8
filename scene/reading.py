"""This module resolves and reads the files of one model, and tracks its quotas and warnings."""

import gzip
import io
import posixpath
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias, TypeVar
from urllib.parse import unquote

from oris.scene.errors import FileLocation, SceneError
from oris.scene.limits import Limits, Quota

ReadFile: TypeAlias = Callable[[str], bytes]
T = TypeVar("T")

_GZIP_MAGIC = b"\x1f\x8b"
_MAX_WARNINGS = 100
_ABSOLUTE_PATH = re.compile(r"/|file:|[a-z]:/", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class LoadContext:
    """A load context is the state that all readers share while one model loads."""

    def __init__(self, read: ReadFile, limits: Limits) -> None:
        self.limits = limits
        self.pixels = Quota(limits.pixels, "pixels of texture")
        self.samples = Quota(limits.samples, "samples of sound")
        self._size = Quota(limits.size, "bytes, once unpacked")
        self._files = Quota(limits.files, "files")
        self._read = read
        self._exists: dict[str, bool] = {}
        self._prefetched: dict[str, bytes] = {}  # Read by `resolve`, and held for `contents`.
        self._depth = 0
        self._warnings: dict[tuple[str, str], FileLocation] = {}  # By file and cause.

    @property
    def warnings(self) -> list[str]:
        lines = [f"{location}: {cause}" for (_, cause), location in self._warnings.items()]
        if len(lines) > _MAX_WARNINGS:
            lines[_MAX_WARNINGS:] = [f"and {len(lines) - _MAX_WARNINGS:,} more warnings"]
        return lines

    def warn(self, location: FileLocation, cause: str) -> None:
        """Adds a warning. One that recurs in a file is reported only at its first location."""
        self._warnings.setdefault((location.file, cause), location)

    def warn_once(self, location: FileLocation, cause: str) -> None:
        """Adds a warning that is reported only once, whichever files it recurs in."""
        self._warnings.setdefault(("", cause), location)

    def resolve(self, referrer: str, url: str) -> str:
        """Returns the name of the file that `url` refers to. Raises OSError if it is not local."""
        if url.startswith("data:"):
            return url
        names = _candidates(referrer, url)
        return next(filter(self._has, names), names[0])

    def first_usable(
        self, urls: Iterable[str], location: FileLocation, what: str, load: Callable[[str], T]
    ) -> T | None:
        """Returns the result of `load` for the first URL whose file it can load.

        If all fail, it warns that something is left out. `what` names that, as in "a texture".
        """
        failures = []
        for url in filter(None, urls):
            try:
                return load(self.resolve(location.file, url))
            except OSError as error:
                failures.append(describe_failure(url, error))
        if failures:
            self.warn(location, f"{what} is left out: {'; '.join(failures)}")
        return None

    def _has(self, name: str) -> bool:
        if name not in self._exists:
            with suppress(OSError):
                self._prefetched[name] = self._read(name)
            self._exists[name] = name in self._prefetched
        return self._exists[name]

    def contents(self, name: str) -> bytes:
        """Returns a file's bytes, unpacked if they are gzip. Raises OSError if it is unreadable.

        Unpacking stops one byte past the quota, which is enough for the quota to refuse the file.
        """
        location = FileLocation(name)
        if name.startswith("data:"):
            data, location = _decode_data_uri(name), FileLocation("data: URI")
        else:
            self._files.spend(1, location)
            data = self._prefetched.pop(name) if name in self._prefetched else self._read(name)
        if data.startswith(_GZIP_MAGIC):
            try:
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(self._size.remaining + 1)
            except (OSError, EOFError, zlib.error) as error:
                raise SceneError(location, f"broken gzip data: {error}") from error
        self._size.spend(len(data), location)
        return data

    @contextmanager
    def nested(self, location: FileLocation) -> Iterator[None]:
        """Counts a level of nesting.

        Every recursion on a file's data uses it, so none can overflow the stack.
        """
        if self._depth >= self.limits.depth:
            cause = f"nested deeper than the limit of {self.limits.depth} levels"
            raise SceneError(location, cause)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


def _candidates(referrer: str, url: str) -> list[str]:
    """Returns the names that a URL in the file `referrer` may mean, the likeliest first."""
    path = unquote(url.strip()).replace("\\", "/")
    if _ABSOLUTE_PATH.match(path):
        # The path is from the author's machine. Such a file is usually shipped beside its model, or
        # in a subfolder of the same name.
        steps = [step for step in re.split("[/:]", path) if step not in ("", "..")] or [""]
        paths = [steps[-1], "/".join(steps[-2:])]
    elif _SCHEME.match(path):
        raise OSError("nothing is fetched from a network")
    else:
        paths = [path]
    if "\0" in path:
        raise OSError("not a file name")
    folder = "" if referrer.startswith("data:") else posixpath.dirname(referrer)
    spellings = dict.fromkeys(spelling for each in paths for spelling in _spellings(each))
    return [posixpath.normpath(posixpath.join(folder, each)) for each in spellings]


def _spellings(path: str) -> list[str]:
    """Returns the usual case variants of a path, since the author's disk may have ignored case."""
    (folder, name), (stem, suffix) = posixpath.split(path), posixpath.splitext(path)
    names = (posixpath.join(folder, each) for each in (name.lower(), name.upper()))
    return [path, stem + suffix.lower(), stem + suffix.upper(), *names, path.lower(), path.upper()]


def decode_text(data: bytes) -> str:
    """Decodes UTF-8, and turns every kind of line ending into a newline.

    Other bytes become escapes, which keeps names in an older encoding distinct from each other.
    """
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="backslashreplace").read()


def describe_failure(url: str, error: OSError) -> str:
    """Says why a URL could not be loaded, for a warning."""
    shown = url if len(url) <= 120 else url[:60] + "..."
    return f'"{shown}": {error.strerror or error}'


def _decode_data_uri(uri: str) -> bytes:
    from urllib.request import DataHandler, Request  # Slow to import, and seldom needed.

    try:
        data: bytes = DataHandler().data_open(Request(uri)).read()
    except ValueError as error:
        raise OSError("not a valid data: URI") from error
    return data

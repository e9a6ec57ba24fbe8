"""One model being read: its files, its running costs and its warnings."""

import gzip
import io
import posixpath
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias, TypeVar
from urllib.parse import unquote

from oris.scene.errors import FileLocation, SceneError, WrongFormatError
from oris.scene.limits import Limits, Quota

ReadFile: TypeAlias = Callable[[str], bytes]
T = TypeVar("T")

_GZIP_MAGIC = b"\x1f\x8b"
_MAX_WARNINGS = 100
_ABSOLUTE_PATH = re.compile(r"/|file:|[a-z]:/", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class LoadContext:
    def __init__(self, read: ReadFile, limits: Limits) -> None:
        self.limits = limits
        self.pixels = Quota(limits.pixels, "pixels of texture")
        self.samples = Quota(limits.samples, "samples of sound")
        self._size = Quota(limits.size, "bytes, once unpacked")
        self._files = Quota(limits.files, "files")
        self._read = read
        self._exists: dict[str, bool] = {}
        self._prefetched: dict[str, bytes] = {}  # Until `contents` takes them.
        self._depth = 0
        self._warnings: dict[tuple[str, str], FileLocation] = {}

    @property
    def warnings(self) -> list[str]:
        lines = [f"{location}: {cause}" for (_, cause), location in self._warnings.items()]
        if len(lines) > _MAX_WARNINGS:
            lines[_MAX_WARNINGS:] = [f"and {len(lines) - _MAX_WARNINGS:,} more warnings"]
        return lines

    def warn(self, location: FileLocation, cause: str) -> None:
        """A cause that comes back in the same file is told once, at its first place."""
        self._warnings.setdefault((location.file, cause), location)

    def warn_once(self, location: FileLocation, cause: str) -> None:
        """For a cause that is the same news in whichever file it comes back."""
        self._warnings.setdefault(("", cause), location)

    def resolve(self, referrer: str, url: str) -> str:
        """The name of the file that `url` stands for. Raises OSError if it is not a local one."""
        if url.startswith("data:"):
            return url
        names = _candidates(referrer, url)
        return next(filter(self._has, names), names[0])

    def first_usable(
        self, urls: Iterable[str], location: FileLocation, what: str, load: Callable[[str], T]
    ) -> T | None:
        return self.try_urls(urls, location, what, lambda u: load(self.resolve(location.file, u)))

    def try_urls(
        self, urls: Iterable[str], location: FileLocation, what: str, load: Callable[[str], T]
    ) -> T | None:
        failures = []
        for url in filter(None, urls):
            try:
                return load(url)
            except OSError as error:
                failures.append(describe_failure(url, error))
            except WrongFormatError as error:
                failures.append(str(error))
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
        """A file's bytes, unpacked if they are gzip. Raises OSError if they cannot be had."""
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
        """Wraps every recursion on a file's data, so that none can overflow the stack."""
        if self._depth >= self.limits.depth:
            cause = f"nested deeper than the limit of {self.limits.depth} levels"
            raise SceneError(location, cause)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


def _candidates(referrer: str, url: str) -> list[str]:
    """The names that a URL may mean, the likeliest first."""
    path = unquote(url.strip()).replace("\\", "/")
    if _ABSOLUTE_PATH.match(path):
        # The folder was on the author's machine. Such a file travels beside its model, or in
        # its own folder there.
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
    """Where the author's disk ignored case, the file's own may differ in these usual ways."""
    (folder, name), (stem, suffix) = posixpath.split(path), posixpath.splitext(path)
    names = (posixpath.join(folder, each) for each in (name.lower(), name.upper()))
    return [path, stem + suffix.lower(), stem + suffix.upper(), *names, path.lower(), path.upper()]


def decode_text(data: bytes) -> str:
    """UTF-8, with any kind of line ending as a newline.

    Other bytes become escapes, which keeps names in an older encoding apart from each other.
    """
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="backslashreplace").read()


def describe_failure(url: str, error: OSError) -> str:
    """Why a reference could not be followed, for a warning."""
    shown = url if len(url) <= 120 else url[:60] + "..."
    return f'"{shown}": {error.strerror or error}'


def _decode_data_uri(uri: str) -> bytes:
    from urllib.request import DataHandler, Request  # Slow to import, and seldom needed.

    try:
        data: bytes = DataHandler().data_open(Request(uri)).read()
    except ValueError as error:
        raise OSError("not a valid data: URI") from error
    return data

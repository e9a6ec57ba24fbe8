"""This module writes a user's files atomically, and reports failures with the file's name."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oris.common.atomic_write import atomic_write
from oris.common.errors import OrisError, cause_of

Stamp = tuple[int, ...] | None  # A stamp tells one version of a file from another.


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns an `OSError` in the block into an `OrisError` that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OrisError(f"cannot write {path}: {cause_of(error)}") from None


def is_special(path: Path) -> bool:
    """Says whether the path is something other than a regular file, such as a pipe or a device."""
    return path.exists() and not path.is_file()


def stamp_of(path: Path) -> Stamp:
    """Returns a file's inode, size and time, or None for whatever is not a file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            status = path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def require_writable(path: Path) -> None:
    """Raises unless `replacing` would work for that path. It changes nothing."""
    with writing(path):
        if path.is_dir():
            raise OrisError(f"cannot write {path}: it is a folder")
        if not is_special(path):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yields a path to write, which replaces `path` only if the block succeeds.

    A `private` file can be read only by its owner.
    """
    with writing(path):
        if path.is_dir():
            raise OrisError(f"cannot write {path}: it is a folder")
        if is_special(path):
            yield path  # A pipe or a device is written, never replaced.
            return
        with atomic_write(path, private) as draft:
            yield draft


def replace_file(path: Path, contents: bytes, private: bool = False) -> None:
    with replacing(path, private) as draft:
        draft.write_bytes(contents)

"""Writing files so that a failure loses nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oris.common.atomic_write import atomic_write
from oris.common.errors import OrisError, cause_of


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the file in any error of the system's."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OrisError(f"cannot write {path}: {cause_of(error)}") from None


def require_writable(path: Path) -> None:
    """That `replacing` would work. Nothing is changed."""
    with writing(path):
        if path.is_dir():
            raise OrisError(f"cannot write {path}: it is a folder")
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Gives a path to write, which takes `path`'s place only if the block ends well."""
    with writing(path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path  # A pipe or a device is written, never replaced.
            return
        if path.is_dir():
            raise OrisError(f"cannot write {path}: it is a folder")
        with atomic_write(path, private) as draft:
            yield draft

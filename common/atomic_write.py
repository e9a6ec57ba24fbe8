"""This module writes files atomically and durably, so that they survive a crash or a power cut.

The data goes to a temporary file, which is synced and then renamed. Every failure is an `OSError`.
"""

import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_TEMPORARY_PREFIX = ".oris-"
_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)  # By F_FULLFSYNC.


def sync_file(descriptor: int) -> None:
    """Returns once the file's data is on the disk.

    On macOS, `fsync` alone would leave it in the drive's cache.
    """
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # Some network file systems have only `fsync`.
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Syncs a folder, since a new file is not durable until its name is.

    Windows cannot open a folder, and does not need to.
    """
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def atomic_write(path: Path, private: bool = False) -> Iterator[Path]:
    """Yields an empty temporary file, which replaces `path` only if the block succeeds.

    The result has the permissions of the file that it replaces, or else those of any new file in
    its folder. A `private` file is always for its owner alone.
    """
    target = path.resolve()
    folder = target.parent
    keeps_permissions = not private and os.name == "posix" and target.exists()
    with ExitStack() as cleanup:
        if private:
            # Windows ignores a file's mode, and gives it the rights of the folder it was made in.
            private_folder = tempfile.TemporaryDirectory(dir=folder, prefix=_TEMPORARY_PREFIX)
            folder = Path(cleanup.enter_context(private_folder))
        draft = folder / f"{_TEMPORARY_PREFIX}{os.urandom(8).hex()}"
        draft.touch(0o600 if private or keeps_permissions else 0o666, exist_ok=False)
        cleanup.callback(draft.unlink, missing_ok=True)
        yield draft
        with draft.open("rb+") as file:
            if keeps_permissions:
                # The old file may be gone by now, and a FAT disk refuses any change of mode.
                with suppress(FileNotFoundError, PermissionError):
                    _copy_permissions(target, draft)
            sync_file(file.fileno())
        draft.replace(target)
    with suppress(OSError):  # The file is in place, so its writer must not be told otherwise.
        sync_folder(target.parent)


def write_atomically(path: Path, contents: bytes) -> None:
    """Writes the bytes with `atomic_write`. A missing folder is made, for its owner alone."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_bytes(contents)


def _copy_permissions(old: Path, new: Path) -> None:
    wanted = old.stat()
    for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):  # -1 changes nothing.
        with suppress(OSError):  # Only a member may choose a group, and only root an owner.
            os.chown(new, owner, group)
    try:
        shutil.copystat(old, new)  # It copies Linux's access control lists too.
    finally:
        os.utime(new)  # `copystat` has copied the old file's times as well.
    if new.stat().st_gid != wanted.st_gid:
        # The old group could not be kept, so the new one gets only the rights that everybody had.
        everybody = wanted.st_mode & stat.S_IRWXO
        as_group = everybody << 3  # The group's three bits are the next above everybody's.
        new.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG | as_group)

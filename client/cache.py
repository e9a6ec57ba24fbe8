"""This module caches downloaded files on disk, so that a client fetches each only once."""

from contextlib import suppress

from oris.common.atomic_write import write_atomically
from oris.common.cache_folder import cache_folder
from oris.common.hashes import hash_of


class AssetCache:
    """The asset cache stores each file under its own hash. A failure only costs a download."""

    def __init__(self) -> None:
        self._folder = cache_folder() / "assets"

    def read(self, sha256: str) -> bytes | None:
        """Returns the file, or None if it is absent or damaged.

        The caller has checked that `sha256` is a hash, so it cannot name any other file.
        """
        try:
            contents = (self._folder / sha256).read_bytes()
        except OSError:
            return None
        return contents if hash_of(contents) == sha256 else None

    def write(self, contents: bytes) -> None:
        with suppress(OSError):
            write_atomically(self._folder / hash_of(contents), contents)

"""Files kept on disk under their own hash. A cache that fails only costs another download."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from oris.client.files import write_atomically


def cache_folder() -> Path:
    return Path(
        os.environ.get("ORIS_CACHE") or platformdirs.user_cache_dir("oris", appauthor=False)
    )


class AssetCache:
    def __init__(self) -> None:
        self._folder = cache_folder() / "assets"

    def read(self, sha256: str) -> bytes | None:
        """`sha256` has been checked to be a hash, and so cannot name any other file."""
        try:
            contents = (self._folder / sha256).read_bytes()
        except OSError:
            return None
        return contents if hash_of(contents) == sha256 else None

    def write(self, contents: bytes) -> None:
        with suppress(OSError):
            write_atomically(self._folder / hash_of(contents), contents)


def hash_of(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()

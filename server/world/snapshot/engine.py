"""This module tells whether this engine wrote a snapshot, and so would replay its world exactly.

The world opens either way. The answer only decides whether a replay must match the stored digests.
"""

from functools import cache

from msgspec import Struct

from oris.common.hashes import hash_of
from oris.server.interp.syntax.lexer import tokenize
from oris.server.interp.vm.instructions import SPECS
from oris.server.library.catalog import library_items
from oris.server.world.snapshot.envelope import pack, unseal_as

# Raise this when a seed comes to give another run or another digest, other than by a change to
# the library's oRis text or to the instruction set. A test of recorded digests says when.
REVISION = 4


@cache
def engine_version() -> str:
    """Returns a hash of the revision, the instruction set and the library's tokens."""
    sources = dict.fromkeys(item.span.source for item in library_items(True))
    words = [token.span.text for source in sources for token in tokenize(source)]
    return hash_of(pack([REVISION, sorted(SPECS), words]))[:16]


class StoredEngine(Struct):
    """This record has the version of the engine that wrote a snapshot, and its private state."""

    version: str
    questions: int  # How many external questions the world has asked.

    @property
    def is_current(self) -> bool:
        return self.version == engine_version()


class SnapshotSummary(Struct):
    """A snapshot summary is the part of a snapshot that a replay checks itself against."""

    digest: str
    engine: StoredEngine


def read_summary(data: bytes) -> SnapshotSummary:
    """Decodes only the summary of a snapshot, which is much quicker than restoring it."""
    return unseal_as(data, SnapshotSummary)

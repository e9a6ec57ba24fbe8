"""Tells whether this engine wrote a snapshot, and so would repeat its world's course exactly.

A world opens whole either way. The answer only decides whether a replay is held to its digests.
"""

import hashlib
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct

from oris.server.interp.portable.instructions import FORMS
from oris.server.interp.syntax.lexer import tokens_of
from oris.server.interp.vm.opcodes import MOST_REGISTERS
from oris.server.interp.vm.state import DEEPEST_CALL
from oris.server.library.topics import library_items
from oris.server.world.snapshot.envelope import opened, packed

# Raise this when a seed comes to give another course or another digest, other than by a change to
# the library's oRis text or to the instruction set. A test of recorded digests says when.
REVISION = 2

# The bound is far above any real stack, and keeps a damaged file from exhausting the memory.
_Capacity = Annotated[int, Meta(ge=0, le=2 * DEEPEST_CALL * MOST_REGISTERS)]


@cache
def engine_version() -> str:
    """Comments and spacing in the library make no difference to it."""
    sources = dict.fromkeys(item.span.source for item in library_items(True))
    words = [token.span.text for source in sources for token in tokens_of(source)]
    return hashlib.sha256(packed([REVISION, sorted(FORMS), words])).hexdigest()[:16]


class StoredEngine(Struct):
    version: str
    questions: int  # How many the world has put to the outside.
    # Each flow's stack has room for so many ints, floats, references and calls. Memory is charged
    # by that, so an exact replay needs it. Another engine ignores it.
    capacities: list[tuple[_Capacity, _Capacity, _Capacity, _Capacity]] = []

    @property
    def is_this_one(self) -> bool:
        return self.version == engine_version()


class Summary(Struct):
    digest: str
    engine: StoredEngine


def read_summary(data: bytes) -> Summary:
    """Passes over the world itself, and so is quick."""
    return opened(data, Summary)

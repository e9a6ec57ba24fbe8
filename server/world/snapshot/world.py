"""This module defines the record that is a snapshot's body."""

from msgspec import Struct

from oris.protocol.plots import Curve
from oris.server.interp.portable.routine import PortableRoutine
from oris.server.runtime.content import StoredContent
from oris.server.runtime.history import StoredHistory
from oris.server.world.snapshot.accounts import StoredAccounts
from oris.server.world.snapshot.definitions import StoredProgram, StoredSource
from oris.server.world.snapshot.engine import StoredEngine
from oris.server.world.snapshot.envelope import PackedInPieces
from oris.server.world.snapshot.flows import PackedFlows
from oris.server.world.snapshot.state import StoredState


class StoredLibrary(Struct):
    """This record says which library a world was built on."""

    addons: bool  # The world has the default add-ons.
    plugins: list[str]
    retired: list[str]  # These texts define what its library had, and a later one has dropped.


class StoredWorld(PackedInPieces):
    """A stored world is the whole body of a snapshot."""

    digest: str
    engine: StoredEngine
    library: StoredLibrary
    sources: list[StoredSource]
    program: StoredProgram
    routines: list[PortableRoutine]  # The code that the flows are in.
    flows: PackedFlows
    state: StoredState
    content: StoredContent
    history: StoredHistory
    accounts: StoredAccounts
    plots: list[Curve]
    seed: int = 0  # The seed that the world began with. Format 1 did not keep it.

"""The record that is a snapshot's body."""

from msgspec import Struct

from oris.protocol.plots import Curve
from oris.server.interp.portable.routine import PortableRoutine
from oris.server.runtime.content import StoredContent
from oris.server.runtime.history import StoredHistory
from oris.server.world.snapshot.accounts import StoredAccounts
from oris.server.world.snapshot.definitions import StoredProgram, StoredSource
from oris.server.world.snapshot.engine import StoredEngine
from oris.server.world.snapshot.flows import StoredFlow
from oris.server.world.snapshot.state import StoredState


class StoredLibrary(Struct):
    addons: bool  # The world has the default add-ons.
    plugins: list[str]
    retired: list[str]  # These texts define what its library had, and a later one has dropped.


class StoredWorld(Struct):
    digest: str
    engine: StoredEngine
    library: StoredLibrary
    sources: list[StoredSource]
    program: StoredProgram
    routines: list[PortableRoutine]  # This is the code that the flows are in.
    flows: list[StoredFlow]
    state: StoredState
    content: StoredContent
    history: StoredHistory
    accounts: StoredAccounts
    plots: list[Curve]
    seed: int = 0  # The world began with it. Format 1 did not keep it.

"""Asks a stored world about its code. No file changes, so a server may be using the folder."""

from collections.abc import Sequence
from typing import Any

from oris.protocol.errors import check_answer
from oris.protocol.events import HOST, Answer
from oris.protocol.intents import Inquire
from oris.server.interp import FUEL
from oris.server.library.plugins.registry import Plugins
from oris.server.regions import SplitWorld, WorkerFactory
from oris.server.store.folder import StateFolder
from oris.server.store.player import JournalPlayer
from oris.server.store.regions import PersistentRegions
from oris.server.world.input.requests import answer_inquiry


def inquire(
    folder: StateFolder, plugins: Plugins, make_workers: WorkerFactory, requests: Sequence[Inquire]
) -> tuple[list[Any], list[str]]:
    """The result has the answers, and a note on each thing that was damaged."""
    if not folder.has_regions():
        player = JournalPlayer.at_end(folder, plugins)
        return [answer_inquiry(player.world.systems, HOST, each) for each in requests], player.notes
    world, notes = PersistentRegions.at_end(folder, make_workers)
    try:
        return [_ask(world, each) for each in requests], notes
    finally:
        world.release()


def _ask(world: SplitWorld, request: Inquire) -> Any:
    """`SplitWorld`'s own methods are called, since those of a kept world write its journal."""
    SplitWorld.post(world, HOST, request)
    while not SplitWorld.apply_inputs(world, FUEL) or world.continue_jobs():
        pass
    events = SplitWorld.take_events(world)
    (answer,) = [event for user, event in events if user == HOST and isinstance(event, Answer)]
    return check_answer(answer).value

"""This module readies the engine's machine code, which is otherwise linked as it is first used."""

from functools import cache

from oris.output.terminal import log
from oris.server.kernel import sources, units
from oris.server.kernel.cache import cached, code_folder
from oris.server.library.plugins.registry import Plugins
from oris.server.world.subsystems import Subsystems
from oris.system.external import SystemSource


def announce_first_run(needs_all: bool = False) -> None:
    """Tells the user why they must wait, unless this version of oris has run here before.

    A server or a sweep `needs_all` of the engine, of which a run compiles only what it uses.
    """

    def announce() -> bytes:
        log(f"compiling the engine for this machine; later runs find it in {code_folder()}")
        return b""

    key = f"announced {sources.engine_hash()}"
    if needs_all:
        cached(f"{key} in full", announce)
    cached(key, bytes if needs_all else announce)


@cache
def link_engine() -> None:
    """Compiles and links all of the engine, so that no later cycle waits for any part of it."""
    Subsystems(0, SystemSource(None), Plugins())  # This specialises the generic records.
    units.link_all()

"""This module has `oris doctor`'s checks of the bridges. Each makes a call from a real world."""

import oris
from oris.protocol.events import Event, Failure


def _evaluate(bridge: str, expression: str) -> str:
    """Evaluates an expression in a new world with that bridge, and raises its run-time error."""
    events: list[Event] = []
    world = oris.World(report=events.append).allow(bridge)
    world.parse(f'include "{bridge}.ors"; string found; start {{ found = {expression}; }}')
    world.run()
    for event in events:
        if isinstance(event, Failure):
            raise oris.OrisError(event.message)
    return str(world.eval("found"))


def prolog() -> str:
    """Returns SWI-Prolog's version, or raises why the bridge does not work."""
    goal = "current_prolog_flag(version_data, swi(A,B,C,_)), atomic_list_concat([A,B,C], '.', V)"
    version = f'(new Prolog).query("{goal}").first().get("V").asString()'
    return f"SWI-Prolog {_evaluate('prolog', version)}"


def java() -> str:
    """Returns Java's version, or raises why the bridge does not work."""
    version = 'javaClass("java.lang.System").call("getProperty", "java.version").asString()'
    return f"Java {_evaluate('java', version)}"

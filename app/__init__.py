"""oris serves shared virtual worlds whose agents are rewritten while they run.

This package is the public Python API and the command line. `world.py` and `natives.py` are the API,
`cli/` has the commands, and `serving/`, `sweeps/`, `cluster/` and `bridges/` do their work.
`system/` and `output/` are what those share.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oris.client import OutcomeUnknown, User, connect
    from oris.common.errors import OrisError
    from oris.natives import library, native
    from oris.protocol.errors import CodeError, Denied, RunError
    from oris.server.runtime.handles import Call, CallLost, Handle
    from oris.world import World

__all__ = [
    "Call",
    "CallLost",
    "CodeError",
    "Denied",
    "Handle",
    "OrisError",
    "OutcomeUnknown",
    "RunError",
    "User",
    "World",
    "connect",
    "library",
    "native",
]

# Each name is imported on first use, since a client needs no engine, and a batch run no sockets.
_MODULES = {
    **dict.fromkeys(("CodeError", "Denied", "RunError"), "oris.protocol.errors"),
    "OrisError": "oris.common.errors",
    **dict.fromkeys(("OutcomeUnknown", "User", "connect"), "oris.client"),
    "World": "oris.world",
    **dict.fromkeys(("library", "native"), "oris.natives"),
    **dict.fromkeys(("Call", "CallLost", "Handle"), "oris.server.runtime.handles"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'oris' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__

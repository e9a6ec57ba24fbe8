"""This module sandboxes the programs that bridges run, to hide a server's state folder."""

import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from oris.common.errors import OrisError
from oris.server.runtime.handles import Call
from oris.system.protected_paths import PROTECTED, is_protected

PROCESS_BRIDGES = ("pipes", "prolog", "java")  # These bridges run programs.
METHODS = ("namespace", "Landlock")  # These are launcher.py's ways to hide, the better first.


def confined(command: Sequence[str], hidden: str) -> Sequence[str]:
    """Returns a command that runs this one with that folder hidden, unless `hidden` is empty."""
    return [*_launcher(_method_for(hidden), hidden), *command] if hidden else command


def why_not_hidden(state: Path, world_folder: Path) -> str:
    """Returns why programs cannot be run with the state folder hidden, or "" if they can."""
    if sys.platform != "linux":
        return "only Linux can hide it"
    if world_folder.resolve().is_relative_to(state):
        return "it holds the world's folder"
    if not (method := _method_for(str(state))):
        return "neither a user namespace nor Landlock works here"
    # Under Landlock, no program could make a file in a folder that holds the state folder.
    if method == "Landlock" and state.is_relative_to(world_folder.resolve()):
        return "it is inside the world's folder, and this system refuses user namespaces"
    return ""


@cache
def _method_for(folder: str) -> str:
    """Returns the first method that can hide the folder on this system, or "" if none can."""
    for method in METHODS:
        trial = subprocess.run(_launcher(method, folder), capture_output=True, check=False)
        if trial.returncode == 0:
            return method
    return ""


def _launcher(method: str, folder: str) -> list[str]:
    """Returns launcher.py's command. `-I -S` keep Python from loading anything but its own code."""
    script = str(Path(__file__).with_name("launcher.py"))
    return [sys.executable, "-I", "-S", script, method, folder]


def require_unprotected(call: Call, name: str) -> None:
    """Refuses to pass a protected path to a program, unless the sandbox hides that path."""
    try:
        path = Path(call.folder, name).resolve()
    except (OSError, ValueError, RuntimeError):
        return  # The name is not a path at all.
    is_hidden = call.hidden and path.is_relative_to(call.hidden)
    if not is_hidden and is_protected(path, Path(call.folder)):
        raise OrisError(f"'{name[:200]}' cannot be passed: {PROTECTED}")

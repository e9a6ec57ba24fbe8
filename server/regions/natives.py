"""This module applies what the natives' entries declare about regions, in `InRegion` records."""

from collections.abc import Iterator
from functools import partial

from oris.server.interp.vm.code import Code, Fault, Native
from oris.server.runtime.binding import PythonNative
from oris.server.runtime.regions import InRegion, RemoteFlows
from oris.server.runtime.topic import subsystems_of
from oris.server.world.subsystems import Subsystems


def rebind_natives(systems: Subsystems) -> None:
    """Replaces each native that has a refusal or another implementation in a region."""
    replacements: dict[Native, Native] = {}
    for _, code, declared in _declarations(systems):
        if code.native and (native := _native_in_region(code, declared)):
            replacements[code.native] = native
    systems.env.linker.replace_natives(replacements)


def methods_with_receiver(systems: Subsystems, receiver: str) -> frozenset[str]:
    """Returns the full names of the natives whose `this` may be a "ghost", or any "remote" one."""
    declarations = _declarations(systems)
    return frozenset(code.name for _, code, each in declarations if each.receiver == receiver)


def natives_using_remote_flows(systems: Subsystems) -> frozenset[str]:
    """Returns the library names of the natives that need the other regions' flow numbers."""
    return frozenset(name for name, _, each in _declarations(systems) if RemoteFlows in each.uses)


def _declarations(systems: Subsystems) -> Iterator[tuple[str, Code, InRegion]]:
    """Yields the library name, the code and the `InRegion` of each native that declares one."""
    program = systems.env.program
    for name, key in program.natives.items():
        if declared := systems.installer.natives[name].in_region:
            yield key[1], program.compiled[key].code, declared


def _native_in_region(code: Code, declared: InRegion) -> Native | None:
    if declared.refusal:
        return PythonNative(partial(_refuse, code.name, declared.refusal))
    if (function := declared.implementation) is None:
        return None
    permission = code.native.permission if isinstance(code.native, PythonNative) else ""
    return PythonNative(function, subsystems_of(function, declared.uses), permission)


def _refuse(name: str, reason: str, *arguments: object) -> None:
    raise Fault(f"'{name}' cannot be used in a world with regions: {reason}")

"""This module calls the natives of plug-ins: at once, in a thread, or on an event loop."""

import math
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NamedTuple

from oris.common.errors import OrisError
from oris.server.interp.vm import types
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import WAITING
from oris.server.interp.vm.maps import map_of_entries
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.values import CONTAINER_BYTES, ENTRY_BYTES, zero_value
from oris.server.library.plugins.conversion import check_result, to_python
from oris.server.library.plugins.objects import PluginHandle, PluginObjects
from oris.server.library.plugins.signatures import NativeSignature
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.external import Returned
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.handles import CallLost, HandleTable
from oris.server.runtime.native_state import state_of
from oris.server.runtime.subsystems import Subsystem


class PluginCalls(Subsystem):
    """This subsystem suspends a flow during its blocking call, and resumes it with the result."""

    def __init__(
        self, env: Environment, objects: PluginObjects, io: ExternalIO, failures: FailureTracker
    ) -> None:
        self.env = env
        self.objects = objects
        self.external = io
        self._failures = failures

    def from_python(self, name: str, value: Any, type: Type) -> object:
        """Checks a native's result, and returns it as an oRis value whose memory is charged for."""
        return self._to_oris(name, check_result(name, value, type), type)

    def _to_oris(self, name: str, value: Any, type: Type) -> object:
        env, objects = self.env, self.objects
        if type.kind == "array":
            return env.new_array(type, [self._to_oris(name, item, type.element) for item in value])
        if type.kind == "map":
            env.state.charge(CONTAINER_BYTES + ENTRY_BYTES * len(value))
            entries = {k: self._to_oris(name, v, type.element) for k, v in value.items()}
            return map_of_entries(env, type, entries)
        if type.kind == "class" and value is not None:
            if not isinstance(value, objects.classes[str(type)]):
                raise Fault(f"native '{name}' returned {value!r:.60}, which is not {type}")
            instance = objects.instances.get(id(value)) or env.create_instance(type.name)
            objects.attach(instance, value)
            return instance
        if isinstance(value, str):
            env.state.charge_text(len(value))
        return value

    def wait_for(self, name: str, result: Type, start: Callable[[int], None]) -> object:
        """Starts a blocking call for the running flow, by giving `start` the flow's number.

        It returns a placeholder, which `finish` overwrites with the real result.
        """
        if self.env.state.regions > 1:
            reason = "it waits for the outside"
            raise Fault(f"'{name}' cannot be used in a world with regions: {reason}")
        flow, external = self.env.flow, self.external
        if flow is external.final_flow:  # No cycle follows, and there is no other flow to hold up.
            start(int(flow.number))
            return self._result_of(name, external.source.wait_for(int(flow.number)), result)
        self.env.flow_table.wait(flow, None, math.inf)
        external.calls[flow.number] = name, result
        external.perform(partial(start, int(flow.number)))
        return zero_value(self.env, result)

    def finish(self, returned: Returned) -> None:
        """Wakes the flow whose blocking call has returned, or fails it if the call did."""
        name, type = self.external.calls.pop(returned.flow, ("", types.VOID))
        flow = self.env.flow_table.flows.get(returned.flow)
        if flow is None or not name or not flow.blocked_by & WAITING:
            return
        try:
            value = self._result_of(name, returned, type)
            if type is not types.VOID:
                flow.write(type, flow.result_index(type.file), value)
            self.env.flow_table.wake(flow)
        except Fault as fault:
            is_main = flow.owner is not None and flow.owner.main is flow
            self.env.flow_table.fail(flow, str(fault))
            if returned.lost and is_main and flow.owner is not None:
                self._failures.restart_main(flow.owner)  # Its code was not at fault.

    def _result_of(self, name: str, returned: Returned, type: Type) -> object:
        if returned.error:
            raise Fault(returned.error)
        return self.from_python(name, returned.value, type)


class PluginNative(NamedTuple):
    """A plug-in's native is a Python function or method, or a class that stands for `new`."""

    target: Callable[..., Any]
    name: str  # A method's is "Class::method".
    signature: NativeSignature
    library: str  # The natives of this library share one handle, and what `--allow` gives it.
    host_only: bool  # Its whole library is for the host's code.
    is_guarded: bool  # Its library is off unless `--allow` names it.
    blocking: bool  # It runs in a thread, while its flow waits.

    def call(self, calls: PluginCalls, *arguments: Any) -> object:
        target, name, signature, *_ = self
        self._check_permission(calls.env)
        if isinstance(target, type):  # It is a constructor, and the first argument is `this`.
            values = [*map(to_python, arguments[1:], signature.parameters)]
            calls.objects.attach(arguments[0], _call_plugin(name, target, values))
            return None
        values, result = self._python_arguments(arguments), signature.result
        if not self.blocking:
            return calls.from_python(name, _call_plugin(name, target, values), result)

        def call() -> Any:
            return check_result(name, _call_plugin(name, target, values), result)

        return calls.wait_for(name, result, partial(calls.external.source.start_call, call=call))

    def call_async(self, calls: PluginCalls, *arguments: Any) -> object:
        target, name, signature, library, *_ = self
        self._check_permission(calls.env)
        values, result = self._python_arguments(arguments), signature.result

        def task(handles: HandleTable) -> Coroutine[Any, Any, Any]:
            call = handles.call_context(library)
            given = [handles.handle(*each) if isinstance(each, _Owner) else each for each in values]
            if signature.takes_call:
                given.insert(1 if "::" in name else 0, call)  # A method's `self` stays first.
            return run(given, is_off=self.is_guarded and not call.allowed)

        async def run(given: list[Any], is_off: bool) -> Any:
            if is_off:  # This is decided outside the world, so that a replay needs no permission.
                raise Fault(f"'{library}' is off: add --allow {library}")
            try:
                value = await target(*given)
            except CallLost:
                raise
            except (Exception, SystemExit) as error:
                raise _as_fault(name, error) from None
            return check_result(name, value, result)

        return calls.wait_for(name, result, partial(calls.external.source.start_task, task=task))

    def _check_permission(self, env: Environment) -> None:
        if self.host_only:
            env.require_host(self.library)

    def _python_arguments(self, arguments: tuple[Any, ...]) -> list[Any]:
        first = 1 if "::" in self.name else 0  # A method's `this` comes before its parameters.
        values = [to_python(arguments[0], types.OBJECT)] if first else []
        for argument, type in zip(arguments[first:], self.signature.parameters, strict=True):
            if type is types.OBJECT:  # The function's hint is `Handle`.
                owner = require_alive(argument, "the argument")
                state_of(owner, PluginHandle)  # With this mark, deleting it closes the handle.
                values.append(_Owner(int(owner.serial), owner.name))
            else:
                values.append(to_python(argument, type))
        return values


class _Owner(NamedTuple):
    """An owner stands for an instance's handle, which only the external source has."""

    serial: int
    name: str


def _as_fault(name: str, error: BaseException) -> Fault:
    """Turns what a plug-in has raised into a run-time error of the calling flow."""
    cause = str(error).encode(errors="backslashreplace").decode()  # It may be journalled.
    if isinstance(error, OrisError):
        return Fault(cause)
    return Fault(f"native '{name}' raised {type(error).__name__}: {cause}")


def _call_plugin(name: str, target: Callable[..., Any], arguments: list[Any]) -> Any:
    try:
        return target(*arguments)
    except (Exception, SystemExit) as error:
        raise _as_fault(name, error) from None

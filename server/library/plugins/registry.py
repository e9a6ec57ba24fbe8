"""Natives written as ordinary Python functions and classes, with type hints."""

import inspect
import math
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from oris.common.errors import OrisError
from oris.protocol.values import to_builtin
from oris.server.interp.vm import types
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import WAITING
from oris.server.interp.vm.heap import CONTAINER_BYTES, ENTRY_BYTES, Instance
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.values import Array, Map, zero_value
from oris.server.library.plugins import numpy_state
from oris.server.library.plugins.signatures import (
    SIMPLE_TYPES,
    NativeSignature,
    require_name,
    require_unused,
    signature_of,
)
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.external import Returned
from oris.server.runtime.handles import CallLost, HandleTable
from oris.server.runtime.native_state import NativeState, state_of
from oris.server.runtime.topic import Topic

F = TypeVar("F", bound=Callable[..., Any])
_SCALARS: dict[Type, object] = {type: hint for hint, type in SIMPLE_TYPES.items()}


@dataclass(frozen=True)
class NativeOptions:
    name: str | None = None
    blocking: bool = False
    host_only: bool = False


class PluginObject(NativeState):
    """The Python object behind an instance. Its state is saved, and so must be plain data."""

    def __init__(self) -> None:
        self.value: Any = None
        self.class_name = ""

    def attach(self, env: Environment, owner: Instance, value: object) -> None:
        self.release(env, owner)
        names = [name for name, each in env.services.plugins.classes.items() if each is type(value)]
        self.value, self.class_name = value, names[0] if names else ""
        _backed(env)[id(value)] = owner

    def release(self, env: Environment, owner: Instance) -> None:
        _backed(env).pop(id(self.value), None)

    def fields(self) -> dict[str, Any]:
        if self.value is None:
            return {}
        if not self.class_name:
            raise OrisError(f"cannot save a {type(self.value).__name__}: it is no native class")
        return {"class": self.class_name, "state": numpy_state.encoded(self.value.__getstate__())}

    def restore(self, env: Environment, owner: Instance, fields: dict[str, Any]) -> None:
        if not fields:
            return
        kind = env.services.plugins.classes[fields["class"]]
        state = numpy_state.decoded(fields["state"])
        value: Any = object.__new__(kind)
        if hasattr(value, "__setstate__"):
            value.__setstate__(state)
        else:
            for attributes in state if isinstance(state, tuple) else [state]:  # Then its slots.
                for name, each in (attributes or {}).items():
                    object.__setattr__(value, name, each)
        self.attach(env, owner, value)


class _Backed(NativeState):
    """Which instance each Python object backs, by its id. It is a world's, and is never saved."""

    def __init__(self) -> None:
        self.instances: dict[int, Instance] = {}


def _backed(env: Environment) -> dict[int, Instance]:
    return state_of(env.state.globals, _Backed).instances


class PluginHandle(NativeState):
    """Of an instance that an async native was given as a handle."""

    def release(self, env: Environment, owner: Instance) -> None:
        env.services.reach_out(partial(env.services.outside.release, int(owner.serial)))


class PluginLibrary:
    """Natives and oRis code, which a world has only once its program includes `NAME.ors`."""

    def __init__(
        self, name: str, source: str, guard: Callable[[str], str] | None, host_only: bool
    ) -> None:
        self.name = name
        self.source = source
        self.guard = guard
        self.host_only = host_only or guard is not None
        self.topic = Topic(name, name)

    def native(self, target: F) -> F:
        """One whose name starts with `_` is for the code of libraries alone."""
        if not inspect.isfunction(target):
            raise OrisError(f"a library's native is a function with type hints, found {target!r}")
        require_name(name := target.__name__, may_be_private=True)
        require_unused(name)
        _declare(self.topic, target, name, NativeOptions(), {}, self)
        return target


class Plugins:
    def __init__(self) -> None:
        self.topics: dict[str, Topic] = {}  # By the name that each gives oRis.
        self.classes: dict[str, type] = {}
        self.find_library: Callable[[str], PluginLibrary | None] = lambda name: None

    def copy(self) -> "Plugins":
        twin = Plugins()
        twin.topics, twin.classes = dict(self.topics), dict(self.classes)
        return twin

    def add(
        self,
        target: Callable[..., Any],
        options: NativeOptions,
        methods: Callable[[object], NativeOptions],
    ) -> None:
        """A second one of a name replaces the first, as when a notebook's cell runs again."""
        prefix, _, name = (options.name or target.__name__).rpartition(".")
        prefix = prefix or target.__module__.rpartition(".")[2]
        require_name(name)
        require_unused(name)
        if not isinstance(target, type):
            topic, classes = Topic(prefix, prefix), self.classes
            _declare(topic, target, name, options, classes)
        else:
            topic = Topic(prefix, prefix, f"class {name} {{ }}")
            classes = self.classes | {name: target}
            _declare(
                topic, target, f"{name}::new", NativeOptions(host_only=options.host_only), classes
            )
            for method_name, method in inspect.getmembers(target, inspect.isfunction):
                is_static = isinstance(inspect.getattr_static(target, method_name), staticmethod)
                if not method_name.startswith("_") and not is_static:
                    chosen = methods(method)
                    require_name(method_name := chosen.name or method_name)
                    _declare(topic, method, f"{name}::{method_name}", chosen, classes)
        self.topics[name], self.classes = topic, classes


def _declare(
    topic: Topic,
    target: Callable[..., Any],
    name: str,
    options: NativeOptions,
    classes: dict[str, type],
    library: PluginLibrary | None = None,
) -> None:
    signature, is_async = signature_of(target, name, classes), inspect.iscoroutinefunction(target)
    if (options.blocking or is_async) and _names_class(signature.result):
        raise OrisError(
            f"native '{name}': a blocking call's result is journalled, so it must be plain data"
        )
    if is_async:
        scope = library or PluginLibrary(topic.name, "", None, host_only=False)
        call = partial(_call_async, target, name, signature, scope)
    else:
        call = partial(_call, target, name, signature, options.blocking)
    if library is not None and library.host_only:
        call = partial(_call_as_host_only, library.name, call)
    topic.add(signature.text, inspect.getdoc(target) or "", call, options.host_only)


def _call_as_host_only(
    what: str, call: Callable[..., object], env: Environment, *given: Any
) -> object:
    env.require_host(what)
    return call(env, *given)


def _names_class(type: Type) -> bool:
    return type.kind == "class" or (type.is_container and _names_class(type.element))


def _call(
    target: Callable[..., Any],
    name: str,
    signature: NativeSignature,
    blocking: bool,
    env: Environment,
    *arguments: Any,
) -> object:
    result = signature.result
    if isinstance(target, type):
        values = [*map(_to_python, arguments[1:], signature.parameters)]
        state_of(arguments[0], PluginObject).attach(
            env, arguments[0], _guarded(name, target, values)
        )
        return None
    values = _values(name, signature, arguments)
    if not blocking:
        return _from_python(env, name, _guarded(name, target, values), result)

    def call() -> Any:
        return _plain(name, _guarded(name, target, values), result)

    return _await(env, name, result, partial(env.services.outside.start_call, call=call))


def _call_async(
    target: Callable[..., Any],
    name: str,
    signature: NativeSignature,
    library: PluginLibrary,
    env: Environment,
    *arguments: Any,
) -> object:
    values = _values(name, signature, arguments)

    def task(handles: HandleTable) -> Coroutine[Any, Any, Any]:
        call = handles.call_context(library.name)
        given = [handles.handle(*each) if isinstance(each, _Owner) else each for each in values]
        if signature.takes_call:
            given.insert("::" in name, call)
        return run(given, is_off=library.guard is not None and not call.allowed)

    async def run(given: list[Any], is_off: bool) -> Any:
        if is_off:  # The outside says so, and not the world, so that a replay needs no leave.
            raise Fault(f"'{library.name}' is off: add --allow {library.name}")
        with _as_faults(name, passing=(CallLost,)):
            value = await target(*given)
        return _plain(name, value, signature.result)

    return _await(env, name, signature.result, partial(env.services.outside.start_task, task=task))


def _await(env: Environment, name: str, result: Type, start: Callable[[int], None]) -> object:
    if env.state.regions > 1:
        raise Fault(f"'{name}' cannot be used in a world with regions: it waits for the outside")
    flow = env.flow
    if flow is env.services.run_end:  # No cycle follows, and there is no other flow to hold up.
        start(int(flow.number))
        return _result_of(env, name, env.services.outside.wait_for(int(flow.number)), result)
    env.roster.wait(flow, None, math.inf)
    env.services.calls[flow.number] = name, result
    env.services.reach_out(partial(start, int(flow.number)))
    return zero_value(result)


def _result_of(env: Environment, name: str, returned: Returned, type: Type) -> object:
    if returned.error:
        raise Fault(returned.error)
    return _from_python(env, name, returned.value, type)


class _Owner(NamedTuple):
    """Stands for an instance's handle, which only the outside has."""

    serial: int
    name: str


def _values(name: str, signature: NativeSignature, arguments: tuple[Any, ...]) -> list[Any]:
    is_method = "::" in name
    values = [_to_python(each, types.OBJECT) for each in arguments[:is_method]]
    for argument, type in zip(arguments[is_method:], signature.parameters, strict=True):
        if type is types.OBJECT:
            owner = require_alive(argument, "the argument")
            state_of(owner, PluginHandle)
            values.append(_Owner(int(owner.serial), owner.name))
        else:
            values.append(_to_python(argument, type))
    return values


def finish_call(env: Environment, returned: Returned) -> None:
    name, type = env.services.calls.pop(returned.flow, ("", types.VOID))
    flow = env.roster.flows.get(returned.flow)
    if flow is None or not name or not flow.blocked_by & WAITING:
        return
    try:
        value = _result_of(env, name, returned, type)
        if type is not types.VOID:
            flow.write(type, flow.result_index(type.file), value)
        env.roster.wake(flow)
    except Fault as fault:
        is_main = flow.owner is not None and flow.owner.main is flow
        env.roster.fail(flow, str(fault))
        if returned.lost and is_main and flow.owner is not None:
            env.services.revive(flow.owner)  # Its code was not at fault.


@contextmanager
def _as_faults(name: str, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        cause = str(error).encode(errors="backslashreplace").decode()  # It may be journalled.
        if isinstance(error, OrisError):
            raise Fault(cause) from None
        raise Fault(f"native '{name}' raised {type(error).__name__}: {cause}") from None


def _guarded(name: str, target: Callable[..., Any], arguments: list[Any]) -> Any:
    with _as_faults(name):
        return target(*arguments)


def _to_python(value: object, type: Type) -> Any:
    if isinstance(value, Array):
        return [_to_python(item, type.element) for item in value.values()]
    if isinstance(value, Map):
        return {key: _to_python(item, type.element) for key, item in value.entries.items()}
    if type.kind != "class":
        return value
    instance = require_alive(value, "the argument")
    if state_of(instance, PluginObject).value is None:
        raise Fault(f"{instance.name} has no Python object: its constructor must call its base's")
    return state_of(instance, PluginObject).value


def _plain(name: str, value: Any, type: Type) -> Any:
    """Checked against its type, with NumPy's arrays and scalars made Python's own."""
    if type is types.VOID or type.kind == "class":
        return None if type is types.VOID else value
    value = to_builtin(value)
    try:
        if type.kind == "array" and isinstance(value, list | tuple):
            return [_plain(name, item, type.element) for item in value]
        if type.kind == "map" and isinstance(value, dict):
            return {
                _plain(name, key, type.key): _plain(name, item, type.element)
                for key, item in value.items()
            }
        if type.kind == "vector" and isinstance(value, list | tuple) and len(value) == type.width:
            return tuple([_plain(name, item, types.FLOAT) for item in value])
        if type.kind not in ("array", "map", "vector"):
            plain = msgspec.convert(value, _SCALARS[type])
            if type is not types.INT or -(1 << 63) <= plain < 1 << 63:
                return plain.encode().decode() if type is types.STRING else plain
    except (msgspec.ValidationError, UnicodeError):
        pass
    raise Fault(f"native '{name}' returned {value!r:.60}, which is not {type}")


def _from_python(env: Environment, name: str, value: Any, type: Type) -> object:
    return _boxed(env, name, _plain(name, value, type), type)


def _boxed(env: Environment, name: str, value: Any, type: Type) -> object:
    if type.kind == "array":
        return env.new_array(type, [_boxed(env, name, item, type.element) for item in value])
    if type.kind == "map":
        env.state.charge(CONTAINER_BYTES + ENTRY_BYTES * len(value))
        table = Map(type)
        table.entries = {key: _boxed(env, name, item, type.element) for key, item in value.items()}
        return table
    if type.kind == "class" and value is not None:
        if not isinstance(value, env.services.plugins.classes[str(type)]):
            raise Fault(f"native '{name}' returned {value!r:.60}, which is not {type}")
        instance = _backed(env).get(id(value)) or env.create_instance(type.name)
        state_of(instance, PluginObject).attach(env, instance, value)
        return instance
    if isinstance(value, str):
        env.state.charge_text(len(value))
    return value

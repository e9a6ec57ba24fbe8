"""This module attaches state to instances on behalf of natives, such as a mailbox or a lock."""

from functools import cache
from typing import Any, ClassVar, TypeVar

from oris.server.interp.vm.heap import Instance, InstanceState
from oris.server.interp.vm.reachability import Traceable
from oris.server.kernel.records import fields_of
from oris.server.kernel.types import Pointer
from oris.server.runtime.subsystems import SubsystemRegistry


class StateFormat:
    """A format says how snapshots store one class of native state.

    `fields` has the stored names, with spaces between them as for a `namedtuple`. Each is the name
    of an attribute, or a key of what `NativeState.fields` returns. The tag and the stored names
    must never change, so if an attribute is renamed, `renamed` maps its stored name to the new one.

    A field may be added, since one that a snapshot lacks keeps the value that the constructor gave
    it. Raise the version then, so that an earlier oris refuses what it would misread.
    """

    def __init__(
        self, tag: str, version: int, fields: str = "", renamed: dict[str, str] | None = None
    ) -> None:
        self.tag = tag
        self.version = version
        # `fields` maps each stored name to the attribute's, and `stored_names` maps them back.
        self.fields = {name: name for name in fields.split()} | (renamed or {})
        self.stored_names = {key: name for name, key in self.fields.items()}


class NativeState(Traceable):
    """A native state belongs to one instance, and is invisible to oRis code.

    A subclass has a `format`, and a constructor with no arguments. It overrides `references` if it
    keeps oRis values alive, and `byte_size` if it can grow.

    One that compiled natives use is an `InstanceState` too. That starts as zeros, and needs its
    own `fields` and `restore` unless it stores just numbers and instances. In place of
    `references`, `byte_size` and `release`, its topic listens to the hooks `on_state_visited` and
    `on_removed`.
    """

    format: ClassVar[StateFormat]

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        """Cleans up as the owner is removed from the world."""

    def fields(self) -> dict[str, Any]:
        """Returns what a snapshot stores: plain data, oRis values, flows and wait queues."""
        if isinstance(self, InstanceState):
            return {name: getattr(self, name) for name in self.format.fields.values()}
        return dict(vars(self))

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        """Fills a new state from the fields that a snapshot stored."""
        if not isinstance(self, InstanceState):
            vars(self).update(fields)
            return
        for name, value in fields.items():
            held = fields_of(type(self))[name].type
            kind = held.record | None if isinstance(held, Pointer) else type(getattr(self, name))
            setattr(self, name, require_stored(value, kind))


@cache
def state_classes() -> dict[str, type[NativeState]]:
    """Returns every subclass of `NativeState` by its tag. Call it once the topics are imported."""
    found = NativeState.__subclasses__()
    for kind in found:  # The list grows as it is walked, to take in subclasses at any depth.
        found += kind.__subclasses__()
    return {kind.format.tag: kind for kind in found}


def require_stored(value: object, kind: Any) -> Any:
    """Returns a stored value for a record's field, where compiled code will trust its class."""
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.60} is no {kind}")
    return value


K = TypeVar("K", bound=NativeState)


def find_state(instance: Instance, kind: type[K]) -> K | None:
    """Returns the instance's state of that class, or None."""
    if issubclass(kind, InstanceState):
        return instance.find_state(kind)
    states = instance.native_states
    return None if states is None else states.get(kind)


def state_of(instance: Instance, kind: type[K]) -> K:
    """Returns the instance's state of that class, and creates it if there is none."""
    if issubclass(kind, InstanceState):
        return instance.state(kind)
    found = find_state(instance, kind)
    if found is None:
        found = kind()
        instance.native_states = {**(instance.native_states or {}), kind: found}
    return found


def states_of(instance: Instance) -> list[NativeState]:
    """Returns all of an instance's states: compiled code's, by their tags, and then Python's."""
    compiled, state = list[Any](), instance.states
    while state is not None:
        compiled.append(state)
        state = state.next
    compiled.sort(key=lambda each: each.tag)
    return [*compiled, *(instance.native_states or {}).values()]

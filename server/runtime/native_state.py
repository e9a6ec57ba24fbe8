"""This module attaches state to instances on behalf of natives, such as a mailbox or a lock."""

from functools import cache
from typing import Any, ClassVar, TypeVar

from mypy_extensions import mypyc_attr

from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.reachability import Traceable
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


@mypyc_attr(allow_interpreted_subclasses=True)
class NativeState(Traceable):
    """A native state belongs to one instance, and is invisible to oRis code.

    A subclass has a `format`, and a constructor with no arguments. It overrides `references` if it
    keeps oRis values alive, and `byte_size` if it can grow.
    """

    format: ClassVar[StateFormat]

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        """Cleans up as the owner is removed from the world."""

    def fields(self) -> dict[str, Any]:
        """Returns what a snapshot stores: plain data, oRis values, flows and wait queues."""
        return dict(vars(self))

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        """Fills a new state from the fields that a snapshot stored."""
        vars(self).update(fields)


@cache
def state_classes() -> dict[str, type[NativeState]]:
    """Returns every subclass of `NativeState` by its tag. Call it once the topics are imported."""
    found = NativeState.__subclasses__()
    for kind in found:  # The list grows as it is walked, to take in subclasses at any depth.
        found += kind.__subclasses__()
    return {kind.format.tag: kind for kind in found}


K = TypeVar("K", bound=NativeState)


def find_state(instance: Instance, kind: type[K]) -> K | None:
    """Returns the instance's state of that class, or None."""
    states: dict[Any, Any] | None = instance.native_states
    found: K | None = None if states is None else states.get(kind)
    return found


def state_of(instance: Instance, kind: type[K]) -> K:
    """Returns the instance's state of that class, and creates it if there is none."""
    found = find_state(instance, kind)
    if found is None:
        if instance.native_states is None:
            instance.native_states = {}
        found = instance.native_states[kind] = kind()
    return found

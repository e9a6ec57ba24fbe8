"""State that the library keeps for an instance: a mailbox, a lock, a grid's cells."""

from typing import TYPE_CHECKING, Any, TypeVar

from mypy_extensions import mypyc_attr

from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.reachability import Traceable

if TYPE_CHECKING:
    from oris.server.runtime.environment import Environment


@mypyc_attr(allow_interpreted_subclasses=True)
class NativeState(Traceable):
    """A subclass is made with no arguments. `snapshot/native_state.py` says how it is stored."""

    def release(self, env: "Environment", owner: Instance) -> None:
        """The instance is being removed."""

    def fields(self) -> dict[str, Any]:
        """What a snapshot may store of it: plain data, oRis values, flows and wait queues."""
        return dict(vars(self))

    def restore(self, env: "Environment", owner: Instance, fields: dict[str, Any]) -> None:
        vars(self).update(fields)


K = TypeVar("K", bound=NativeState)


def find_state(instance: Instance, kind: type[K]) -> K | None:
    backings: dict[Any, Any] | None = instance.native_states
    found: K | None = None if backings is None else backings.get(kind)
    return found


def state_of(instance: Instance, kind: type[K]) -> K:
    found = find_state(instance, kind)
    if found is None:
        if instance.native_states is None:
            instance.native_states = {}
        found = instance.native_states[kind] = kind()
    return found

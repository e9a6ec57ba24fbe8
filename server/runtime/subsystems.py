"""This module injects a world's subsystems into the code that names them (dependency injection).

A subsystem is the one object of its class in a world, such as the edit history or the event queue.
A native, or a subsystem's constructor, asks for one by annotating a leading parameter with its
class, and can reach no other.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, TypeVar, cast

from oris.server.interp.vm.flow import Flow
from oris.server.runtime.environment import Environment

T = TypeVar("T")


class Subsystem:
    """A subsystem owns one part of a world's state, and saves and restores it if it is stored."""

    def on_lock_holder_ended(self, flow: Flow) -> None:
        """Reacts to the end of a flow that still holds locks."""


def dependencies(function: Callable[..., Any]) -> tuple[type, ...] | None:
    """Returns the classes that the leading parameters ask for, or None if none is annotated."""
    hints = getattr(function, "__annotations__", {})
    return tuple(takewhile(_is_injected, hints.values())) if hints else None


def _is_injected(hint: object) -> bool:
    return type(hint) is type and issubclass(hint, Environment | Subsystem)


class SubsystemRegistry:
    """The registry finds a world's subsystems by class, and constructs each on first use."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self._by_class: dict[type, object] = {Environment: env}

    def add(self, subsystem: T, kind: type | None = None) -> T:
        """Registers a subsystem whose constructor needs more than other subsystems.

        It is found under `kind`, if that is given, and otherwise under its own class.
        """
        self._by_class[kind or type(subsystem)] = subsystem
        return subsystem

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._by_class:
            self.add(kind(*[self[each] for each in dependencies(kind.__init__) or ()]))
        return cast(T, self._by_class[kind])

    def __iter__(self) -> Iterator[Subsystem]:
        return iter([each for each in self._by_class.values() if isinstance(each, Subsystem)])

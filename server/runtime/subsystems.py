"""This module injects a world's subsystems into the code that names them (dependency injection).

A subsystem is the one object of its class in a world, such as the edit history or the event queue.
A native, or a subsystem's constructor, asks for one by annotating a leading parameter with its
class, and can reach no other.
"""

import inspect
from collections.abc import Callable
from functools import cache
from itertools import takewhile
from typing import Any, TypeVar, cast

from oris.server.runtime.environment import Environment

T = TypeVar("T")


class Subsystem:
    """A subsystem owns one part of a world's state.

    One that the world does not add itself is constructed when it is first asked for, which for a
    native is at its first call. It starts empty in a restored world too. To keep its state, either
    rebuild that in `NativeState.restore`, or give it `save` and `restore` methods and call them
    from `server/world/snapshot`, which changes the stored format.
    """


@cache
def python_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Returns a function's or a constructor's signature, with quoted annotations evaluated."""
    return inspect.signature(function, eval_str=True)


def dependencies(function: Callable[..., Any]) -> list[type]:
    """Returns the classes that a function's or a constructor's leading parameters ask for."""
    hints = (each.annotation for each in python_signature(function).parameters.values())
    return list(takewhile(_is_injected, hints))


def _is_injected(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, Environment | Subsystem)


class SubsystemRegistry:
    """The registry finds a world's subsystems by class, and constructs each on first use."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self._by_class: dict[type, object] = {Environment: env}

    def add(self, subsystem: T, kind: type | None = None) -> T:
        """Registers a subsystem whose constructor needs more than other subsystems.

        It is found under `kind`, if that is given, and otherwise under its own class.
        """
        kind = kind or type(subsystem)
        if self._by_class.setdefault(kind, subsystem) is not subsystem:
            raise TypeError(f"{kind.__name__} is in use already: add it before its first use")
        return subsystem

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._by_class:
            self.add(kind(*[self[each] for each in dependencies(kind)]))
        return cast(T, self._by_class[kind])

"""This module has the decorators that tell the kernel's compiler how to treat a function.

A function with none is compiled when compiled code calls it, and inlined if it is small.
`units.export` is the one that lets Python call compiled code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, Generic, ParamSpec, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")

LISTENERS: Final[list[str]] = []  # The name of every hook's every listener.


@dataclass
class Directives:
    """Directives are what the decorators have said of one function."""

    is_inline: bool | None = None  # None leaves the choice to its size.
    is_host: bool = False
    is_unchecked: bool = False
    effect: str = ""
    emit: Callable[..., Any] | None = None


def directives_of(function: Callable[..., Any]) -> Directives:
    found: Directives = vars(function).setdefault("directives", Directives())
    return found


def inline(function: F) -> F:
    """Copies a function into each caller, the machine code of oRis functions included."""
    directives_of(function).is_inline = True
    return function


def noinline(function: F) -> F:
    """Keeps a function out of its callers, as suits a rare path."""
    directives_of(function).is_inline = False
    return function


def host(function: F) -> F:
    """Leaves a function in Python. Compiled code calls back to it, and passes on what it raises."""
    directives_of(function).is_host = True
    return function


def unchecked(function: F) -> F:
    """Spares a function the checked kernel's tests of its indexes, as the allocator needs."""
    directives_of(function).is_unchecked = True
    return function


def effect(name: str) -> Callable[[F], F]:
    """Gives a function a named effect, which every function that may call it has too."""

    def decorate(function: F) -> F:
        directives_of(function).effect = name
        return function

    return decorate


def intrinsic(emit: Callable[..., Any]) -> Callable[[F], F]:
    """Makes `emit(builder, *values)` write a call's IR. The function's body is for Python alone."""

    def decorate(function: F) -> F:
        directives_of(function).emit = emit
        return function

    return decorate


class Hook(Generic[P]):
    """A hook lets kernel code call the layers above it. It decorates a function with no body.

    Calling it calls each listener, by a direct call that can be inlined. They come in the order of
    their names, so that the order of imports cannot show in a result.
    """

    def __init__(self, declaration: Callable[P, None]) -> None:
        self.listeners: list[Callable[P, None]] = []

    def listen(self, listener: Callable[P, None]) -> Callable[P, None]:
        self.listeners = sorted([*self.listeners, listener], key=full_name)
        LISTENERS.append(full_name(listener))
        return listener

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> None:
        for listener in self.listeners:
            listener(*arguments, **keywords)


@Hook
def on_access(world: Any, start: int, address: int, is_store: bool) -> None:
    """Runs in the checked kernel, before each use of an address that was reached from `start`."""


@Hook
def on_bulk_access(world: Any, size: int) -> None:
    """Runs in the checked kernel, before so many bytes are copied or cleared."""


def full_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"

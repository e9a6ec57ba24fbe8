"""This module declares operations, which are the functions that define instructions.

An operation takes any singletons that it needs, and then the values that its instruction reads, in
the order of `instructions.py`. It returns the values that the instruction writes, and last, for a
conditional jump, its test's result. Some names of parameters stand for operands that are no
registers: `constant` for d, `flag` for c, and `width` for the words in a value of its type. A run
of registers whose length varies is passed as a `Buffer[int]`. `place` is a member's place in
every layout that has it, if the JIT knows of such, and otherwise 0.

    @operation("add_small")
    def add_small(value: int, constant: int) -> int:
        return value + constant

A frame operation is given the frame and the step instead, and finds its own operands. Only the
interpreter runs one, so it may look at the whole stack.
"""

from collections.abc import Callable
from typing import Any, Final, NamedTuple, TypeVar

from oris.server.kernel.directives import inline

F = TypeVar("F", bound=Callable[..., Any])

IMMEDIATES: Final = "constant", "flag", "width", "place"


class Operation(NamedTuple):
    """An operation is the definition of an instruction."""

    function: Callable[..., Any]
    uses_frame: bool = False
    # The JIT uses this shorter function where it knows enough: for an attribute, that the world has
    # no watched instance, and for a global, its place.
    special: Callable[..., Any] | None = None


OPERATIONS: Final[dict[str, Operation]] = {}  # By the instruction's name.


def operation(names: str, special: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """Declares the decorated function as the definition of these instructions."""

    def register(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(names.split(), Operation(function, False, special)))
        return inline(function)

    return register


def frame_operation(names: str) -> Callable[[F], F]:
    """Does the same for a function of the state, the stack frame and the step."""

    def register(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(names.split(), Operation(function, uses_frame=True)))
        return function

    return register

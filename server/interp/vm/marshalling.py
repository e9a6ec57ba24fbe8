"""This module passes oRis's words to kernel functions as their typed arguments, and back.

The interpreter and the JIT both call the one function that defines an instruction or a native. They
differ only in where they keep the words: in a stack frame, or in the processor's registers.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Final, NamedTuple

from oris.server.kernel.ir import Builder, Value
from oris.server.kernel.memory import ADDRESS_MASK
from oris.server.kernel.records import type_of
from oris.server.kernel.types import BOOL, FLOAT, INT, FixedPointer, Pointer, Tuple, Type

WORDS: Final = Tuple((INT, INT, INT))  # The kernel's type for `Words`.


class Parameters(NamedTuple):
    """This record has the names and kernel types of a function's parameters, and its result."""

    types: dict[str, Type]
    result: Type

    def passed(self) -> dict[str, Type]:
        """Returns the parameters that take an argument. A singleton is always at hand."""
        return {
            name: each for name, each in self.types.items() if not isinstance(each, FixedPointer)
        }


@cache
def parameters_of(function: Callable[..., Any]) -> Parameters:
    function = inspect.unwrap(function)
    hints = {
        name: type_of(hint, function.__globals__) for name, hint in function.__annotations__.items()
    }
    result = hints.pop("return")
    return Parameters(hints, result)


def from_words(builder: Builder, type: Type, words: Sequence[str]) -> Value:
    """Returns the value that some words stand for. Any words that are missing count as zeros."""
    operands = []
    for (number, _), word in zip(type.leaves(0), [*words, "0", "0", "0"], strict=False):
        if number is FLOAT:
            word = builder.emit(f"bitcast i64 {word} to double", 0)
        elif number is BOOL:
            word = builder.emit(f"icmp ne i64 {word}, 0", 0)
        elif isinstance(type, Pointer):
            word = builder.emit(f"and i64 {word}, {ADDRESS_MASK}", 0)
        operands.append(word)
    return Value(type, tuple(operands))


def to_words(builder: Builder, value: Value) -> list[str]:
    casts = {"double": "bitcast double {} to i64", "i1": "zext i1 {} to i64"}
    return [
        builder.emit(casts[scalar].format(operand), 0) if scalar in casts else operand
        for scalar, operand in zip(value.type.scalars, value.operands, strict=True)
    ]

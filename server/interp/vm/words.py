"""This module says how oRis values lie in memory, and converts them to and from Python's.

A register, an attribute and an array's element are all words of 8 bytes. An int, a bool or an enum
takes one, and so does a float. A vector takes two or three. A reference is one word that holds an
address, or 0 for NONE. Nothing in a word says what it is: the checker and the verifier see to that.

In Python a vector is a tuple, a string is a `str`, and any other reference is its record's view.
"""

from typing import Any, Final, TypeAlias, TypeVar

from oris.server.interp.vm.texts import Text, Texts
from oris.server.interp.vm.types import BOOL, FLOATS, INTS, Type
from oris.server.kernel.directives import inline
from oris.server.kernel.memory import Memory
from oris.server.kernel.records import Buffer, Tagged

WORD_BYTES: Final = 8
# This is a value of any type, for code that only moves it. Words past its width mean nothing.
Words: TypeAlias = tuple[int, int, int]

B = TypeVar("B", bound=Buffer[int])


@inline
def load_words(words: B, at: int, width: int) -> Words:
    return words[at], words[at + 1] if width > 1 else 0, words[at + 2] if width > 2 else 0


@inline
def store_words(words: B, at: int, value: Words, width: int) -> None:
    words[at] = value[0]
    if width > 1:
        words[at + 1] = value[1]
        if width > 2:
            words[at + 2] = value[2]


def read_value(memory: Memory, type: Type, address: int) -> Any:
    at = address >> 3
    if type.file == INTS:
        number = memory.arrays["q"][at]
        return number != 0 if type is BOOL else number
    if type.file == FLOATS:
        floats = memory.arrays["d"]
        return floats[at] if type.width == 1 else tuple(floats[at : at + type.width])
    return referent(memory, memory.arrays["I"][address >> 2])


def referent(memory: Memory, address: int) -> Any:
    """Returns the Python value of a reference."""
    if memory.bytes[address] == Text.TAG:
        return memory.singletons[Texts].decode(address)
    return Tagged.view(memory, address)


def write_value(memory: Memory, type: Type, address: int, value: Any) -> None:
    at = address >> 3
    if type.file == INTS:
        memory.arrays["q"][at] = value
    elif type.file != FLOATS:
        memory.arrays["q"][at] = reference_to(memory, value)
    elif type.width == 1:
        memory.arrays["d"][at] = value
    else:
        for offset in range(type.width):
            memory.arrays["d"][at + offset] = value[offset]


def reference_to(memory: Memory, value: Any) -> int:
    """Returns the address that stands for a Python value."""
    if isinstance(value, str):
        return memory.singletons[Texts].encode(value)  # type: ignore[no-any-return]
    return 0 if value is None else value.address

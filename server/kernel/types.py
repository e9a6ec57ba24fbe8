"""This module defines the types of the kernel language, and how each lies in memory.

In compiled code a value is a flat run of scalars, each an `i64`, a `double` or an `i1`. A tuple is
its items' scalars side by side, and a reference to a record is that record's address.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Final, TypeAlias

from oris.server.kernel.memory import Memory


class KernelError(TypeError):
    """This error says that some Python is outside the subset that the kernel compiles."""


class Type:
    """A type describes kernel values. Its `str` is the annotation that stands for it."""

    @property
    def scalars(self) -> tuple[str, ...]:
        """Returns the LLVM types of the registers that hold a value."""
        return tuple(number.register for number, _ in self.leaves(0))

    @property
    def size(self) -> int:
        return 0

    @property
    def alignment(self) -> int:
        return max([1, *(number.size for number, _ in self.leaves(0))])

    def leaves(self, offset: int) -> Iterator[tuple["Number", int]]:
        """Yields how each scalar is stored and where, for a value that lies at `offset`."""
        return iter(())

    def flatten(self, value: Any) -> list[Any]:
        """Returns the scalars of a Python value."""
        return []

    def assemble(self, memory: Memory, scalars: Iterator[Any]) -> Any:
        """Returns the Python value that the next scalars make up."""
        raise NotImplementedError

    def read(self, memory: Memory, address: int) -> Any:
        scalars = [number.read(memory, at) for number, at in self.leaves(address)]
        return self.assemble(memory, iter(scalars))

    def write(self, memory: Memory, address: int, value: Any) -> None:
        for (number, at), scalar in zip(self.leaves(address), self.flatten(value), strict=True):
            number.write(memory, at, scalar)


@dataclass(frozen=True)
class Number(Type):
    """A number is an int, a float or a bool. A narrow int is narrow only in memory."""

    name: str
    register: str  # Its LLVM type in a register,
    stored: str  # and in memory.
    format: str  # Its code in `struct`, which is a capital if it has no sign.
    shift: int  # It takes 2 to this power bytes.

    def __str__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return 1 << self.shift

    def leaves(self, offset: int) -> Iterator[tuple["Number", int]]:
        yield self, offset

    def flatten(self, value: Any) -> list[Any]:
        return [value]

    def assemble(self, memory: Memory, scalars: Iterator[Any]) -> Any:
        return bool(next(scalars)) if self is BOOL else next(scalars)

    def read(self, memory: Memory, address: int) -> Any:
        return memory.arrays[self.format][address >> self.shift]

    def write(self, memory: Memory, address: int, value: Any) -> None:
        memory.arrays[self.format][address >> self.shift] = value


INT: Final = Number("int", "i64", "i64", "q", 3)
FLOAT: Final = Number("float", "double", "double", "d", 3)
BOOL: Final = Number("bool", "i1", "i8", "?", 0)
ADDRESS: Final = Number("u32", "i64", "i32", "I", 2)

# These annotate a field or an element that needs fewer than 64 bits.
u32: TypeAlias = Annotated[int, ADDRESS]
i32: TypeAlias = Annotated[int, Number("i32", "i64", "i32", "i", 2)]
u16: TypeAlias = Annotated[int, Number("u16", "i64", "i16", "H", 1)]
u8: TypeAlias = Annotated[int, Number("u8", "i64", "i8", "B", 0)]


@dataclass(frozen=True)
class Tuple(Type):
    """A tuple has a fixed number of items. It is a value, so it is never allocated."""

    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"tuple[{', '.join(map(str, self.items))}]" if self.items else "None"

    @cached_property
    def _offsets(self) -> list[int]:
        """Returns where each item starts, and last where the tuple ends."""
        offsets, end = [], 0
        for item in self.items:
            offsets.append(aligned(end, item.alignment))
            end = offsets[-1] + item.size
        return [*offsets, end]

    @cached_property
    def size(self) -> int:
        return aligned(self._offsets[-1], self.alignment)

    @cached_property
    def _leaves(self) -> list[tuple[Number, int]]:
        placed = zip(self.items, self._offsets, strict=False)
        return [leaf for item, start in placed for leaf in item.leaves(start)]

    def leaves(self, offset: int) -> Iterator[tuple[Number, int]]:
        for number, start in self._leaves:
            yield number, offset + start

    def flatten(self, value: Any) -> list[Any]:
        pairs = zip(self.items, value or (), strict=True)
        return [scalar for item, each in pairs for scalar in item.flatten(each)]

    def assemble(self, memory: Memory, scalars: Iterator[Any]) -> Any:
        return tuple([item.assemble(memory, scalars) for item in self.items]) or None


VOID: Final = Tuple(())


@dataclass(frozen=True)
class Pointer(Type):
    """A pointer is the address of a record of some class, or 0 for None."""

    record: Any

    def __str__(self) -> str:
        return str(self.record.__name__)

    @property
    def size(self) -> int:
        return ADDRESS.size

    def leaves(self, offset: int) -> Iterator[tuple[Number, int]]:
        yield ADDRESS, offset

    def flatten(self, value: Any) -> list[Any]:
        return [0 if value is None else value.address]

    def assemble(self, memory: Memory, scalars: Iterator[Any]) -> Any:
        return self.record.view(memory, next(scalars))

    def read(self, memory: Memory, address: int) -> Any:
        return self.record.view(memory, memory.arrays["I"][address >> 2])

    def write(self, memory: Memory, address: int, value: Any) -> None:
        memory.arrays["I"][address >> 2] = 0 if value is None else value.address


@dataclass(frozen=True)
class FixedPointer(Type):
    """A fixed pointer leads to a singleton, whose address is a constant. It takes no room."""

    record: Any

    def __str__(self) -> str:
        return str(self.record.__name__)

    def assemble(self, memory: Memory, scalars: Iterator[Any]) -> Any:
        return memory.singletons[self.record]

    def read(self, memory: Memory, address: int) -> Any:
        return memory.singletons[self.record]


@dataclass(frozen=True)
class Static(Type):
    """A static type has one value, a Python object that is known while compiling.

    Constants, modules, classes and functions are such values. They take no room.
    """

    value: Any

    def __str__(self) -> str:
        name = getattr(self.value, "__qualname__", None)
        return f"{self.value.__module__}.{name}" if name else repr(self.value)


def aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def in_registers(type: Type) -> Type:
    """Returns the type that a stored value has once it is loaded, when no int is narrow."""
    if isinstance(type, Tuple):
        return Tuple(tuple(map(in_registers, type.items)))
    return INT if isinstance(type, Number) and type.register == "i64" else type

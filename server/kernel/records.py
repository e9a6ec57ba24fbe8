"""This module defines records, the classes whose objects lie in a world's flat memory.

    class Occupant(Record):
        instance: Instance
        next: "Occupant | None"
        cell: i32

Each bare annotation is a field. Compiled code reads it with one load. Python reads the same bytes
through a view, which is an object of the class that holds only an address. An attribute that has a
value in the class body is Python's alone, and lives in the view.
"""

import sys
import typing
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Final, Generic, NamedTuple, Self, TypeVar

from oris.server.kernel import types
from oris.server.kernel.memory import SINGLETON_BYTES, SINGLETON_SLOTS, SINGLETONS, Memory
from oris.server.kernel.types import (
    ADDRESS,
    FixedPointer,
    KernelError,
    Number,
    Pointer,
    Tuple,
    Type,
    u8,
)

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", bound="Record")
S = TypeVar("S", bound="Singleton")

_NUMBERS: Final[dict[object, Type]] = {int: types.INT, float: types.FLOAT, bool: types.BOOL}
# A quoted annotation may name any record, even one that its module cannot import.
_NAMES: Final[dict[str, Any]] = {name: vars(types)[name] for name in ("u32", "i32", "u16", "u8")}
_TAGGED: Final[dict[int, type["Tagged"]]] = {}
_SINGLETONS: Final[dict[int, type["Singleton"]]] = {}


def _cached(function: F) -> F:
    """Does what `cache` does, but keeps the signature, which mypy needs to accept a class."""
    return typing.cast(F, cache(function))


@_cached
def _specialised(generic: type["Record"], argument: Any) -> type:
    body = {"generic": generic, "arguments": (argument,), "__module__": generic.__module__}
    return type(f"{generic.__name__}[{argument}]", (generic,), body)


class Record:
    """A record is a block of fields in a world's memory. `heap.new` makes one, full of zeros.

    Methods are compiled when compiled code calls them, and are bound by the declared class. Called
    from Python, they run as Python, unless they are marked `export`.
    """

    __slots__ = "__dict__", "__weakref__", "address", "memory"
    memory: Memory
    address: int
    TAG: ClassVar[int] = 0  # Only a `Tagged` class has another.
    generic: ClassVar[Any] = None  # For `List[int]` this is `List`,
    arguments: ClassVar[tuple[Any, ...]] = ()  # and this is `(int,)`.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _NAMES[cls.__name__] = cls

    @classmethod
    @cache
    def __class_getitem__(cls, argument: Any) -> type:
        return _specialised(cls, argument if isinstance(argument, TypeVar) else type_of(argument))

    @classmethod
    def view(cls, memory: Memory, address: int) -> Any:
        """Returns the one view of the record at an address, or None for address 0."""
        view = memory.views.get(address)
        if view is None and address:
            view = memory.views[address] = cls._new_view(memory, address)
        return view

    @classmethod
    def _new_view(cls, memory: Memory, address: int) -> Self:
        fields_of(cls)
        view = object.__new__(cls)
        view.memory, view.address = memory, address
        return view

    def at(self, record: type[R], address: int) -> R:
        """Returns the record of that class at an address in the same world. Nothing checks it."""
        view: R = record.view(self.memory, address)
        return view

    def singleton(self, record: type[S]) -> S:
        """Returns the same world's one record of that class."""
        found: S = self.memory.singletons[record]
        return found


# This is what `ctypes` passes for a record. Sharing the slot spares it a call of Python.
Record._as_parameter_ = vars(Record)["address"]  # type: ignore[attr-defined]


class Tagged(Record):
    """A tagged record starts with a byte that names its class, so `isinstance` can test it.

    A subclass declares its number, as in `class Array(Tagged, tag=2)`.
    """

    tag: u8

    def __init_subclass__(cls, tag: int = 0) -> None:
        super().__init_subclass__()
        if tag:
            cls.TAG = tag
            if _TAGGED.setdefault(tag, cls) is not cls:
                raise KernelError(f"{_TAGGED[tag].__name__} has the tag {tag} already")

    @classmethod
    def _new_view(cls, memory: Memory, address: int) -> Any:
        return super(Tagged, _TAGGED[memory.bytes[address]])._new_view(memory, address)


class Singleton(Record):
    """A singleton is a record of which each world has one, at an address that is the same in all.

    So a parameter or a field of this type costs nothing. A subclass declares its place, as in
    `class Clock(Singleton, slot=5)`, and is constructed in Python.
    """

    ADDRESS: ClassVar[int] = 0

    def __init_subclass__(cls, slot: int) -> None:
        super().__init_subclass__()
        cls.ADDRESS = SINGLETONS + slot * SINGLETON_BYTES
        if _SINGLETONS.setdefault(slot, cls) is not cls or slot >= SINGLETON_SLOTS:
            raise KernelError(f"{cls.__name__} cannot have the slot {slot}")

    def __init__(self, memory: Memory) -> None:
        if size_of(type(self)) > SINGLETON_BYTES:
            raise KernelError(f"{type(self).__name__} has too many fields for a singleton")
        self.memory, self.address = memory, self.ADDRESS
        memory.singletons[type(self)] = self


class Buffer(Record, Generic[T]):
    """A buffer is a run of elements. It does not know its length, and no index is checked.

    Its view does not keep it alive: the record that owns it does. One that was never allocated has
    the address 0.
    """

    @classmethod
    def view(cls, memory: Memory, address: int) -> Any:
        return cls._new_view(memory, address)

    def __getitem__(self, index: int) -> T:
        element = self.arguments[0]
        value: T = element.read(self.memory, self.address + index * element.size)
        return value

    def __setitem__(self, index: int, value: T) -> None:
        element = self.arguments[0]
        element.write(self.memory, self.address + index * element.size, value)

    def raw(self, count: int) -> memoryview:
        """Returns the first elements' own memory, for NumPy. It is for Python alone."""
        element = self.arguments[0]
        found = self.memory.bytes[self.address : self.address + count * element.size]
        if isinstance(element, Tuple):
            return found
        format: Any = (element if isinstance(element, Number) else ADDRESS).format
        return found.cast(format)

    def values(self, count: int) -> list[T]:
        """Returns the first elements as a list. It is for Python alone."""
        element, memory = self.arguments[0], self.memory
        if isinstance(element, Tuple):
            return [self[index] for index in range(count)]
        scalars: list[Any] = self.raw(count).tolist()
        if isinstance(element, Pointer):
            view = element.record.view
            return [view(memory, address) for address in scalars]
        return scalars


class Trailing(Buffer[T]):
    """A trailing buffer is a record's last field, whose elements lie inside the record's block."""


class Field(NamedTuple):
    """A field is one annotation of a record, with its place."""

    type: Type
    offset: int
    alias: str  # Its full name, which tells LLVM that stores to other fields cannot change it.

    @property
    def is_trailing(self) -> bool:
        return isinstance(self.type, Pointer) and self.type.record.generic is Trailing


@_cached
def fields_of(record: type[Record]) -> dict[str, Field]:
    """Lays a record's fields out in the order written, and gives its views a property for each.

    That waits for the first use, by when the classes that quoted annotations name exist.
    """
    fields: dict[str, Field] = {}
    end = 0
    for owner, name, type in _declarations(record):
        field = Field(type, 0, f"{owner.__name__}.{name}")
        held = field.type.record.arguments[0] if field.is_trailing else type  # type: ignore[attr-defined]
        fields[name] = field = field._replace(offset=types.aligned(end, held.alignment))
        end = field.offset + (0 if field.is_trailing else type.size)
        setattr(record, name, _property(field))
    return fields


@_cached
def _field_names(record: type) -> list[str]:
    """Returns the fields that a class itself declares. The cache outlasts their properties."""
    annotations = {} if record is Record else typing.cast(Any, record).__annotations__
    return [
        name
        for name, annotation in annotations.items()
        if name not in vars(record) and typing.get_origin(annotation) is not ClassVar
    ]


def _declarations(record: type[Record]) -> Iterator[tuple[type, str, Type]]:
    bindings = bindings_of(record)
    for owner in reversed(record.__mro__):
        if issubclass(owner, Record):
            scope = vars(sys.modules[owner.__module__])
            for name in _field_names(owner):
                yield owner, name, type_of(owner.__annotations__[name], scope, bindings)


def _property(field: Field) -> property:
    """Returns what a type's `read` and `write` do, with one call less for the common types."""
    type, offset = field.type, field.offset
    if isinstance(type, Number):
        format, shift = type.format, type.shift

        def set_number(self: Record, value: Any) -> None:
            self.memory.arrays[format][self.address + offset >> shift] = value

        return property(
            lambda self: self.memory.arrays[format][self.address + offset >> shift], set_number
        )
    if isinstance(type, Pointer) and field.is_trailing:
        return property(lambda self: type.record.view(self.memory, self.address + offset))
    read, write = type.read, type.write

    def set_value(self: Record, value: Any) -> None:
        write(self.memory, self.address + offset, value)

    if isinstance(type, FixedPointer):
        return property(lambda self: self.memory.singletons[type.record], set_value)
    if isinstance(type, Pointer):
        view = type.record.view
        return property(
            lambda self: view(self.memory, self.memory.arrays["I"][self.address + offset >> 2]),
            set_value,
        )
    return property(lambda self: read(self.memory, self.address + offset), set_value)


@_cached
def size_of(record: type[Record]) -> int:
    """Returns the bytes that a record takes before its trailing buffer, or a buffer's element."""
    if issubclass(record, Buffer):
        return int(record.arguments[0].size)
    fields = fields_of(record).values()
    return max([0, *(each.offset + (0 if each.is_trailing else each.type.size) for each in fields)])


@_cached
def holds_addresses(record: type[Record]) -> bool:
    """Tells whether the collector must look inside a record, or a buffer's elements.

    An int may be the address of a record, as it is in a register or an array.
    """
    held = record.arguments[:1] if issubclass(record, Buffer) else [types.INT]
    return any(each in (ADDRESS, types.INT) for type in held for each, _ in type.leaves(0))


def bindings_of(record: type[Record]) -> dict[Any, Type]:
    """Returns what the type variable of a generic record stands for. It may have one."""
    if record.generic is None or isinstance(record.arguments[0], TypeVar):
        return {}
    return dict.fromkeys(record.generic.__parameters__, record.arguments[0])


def type_of(
    annotation: Any, scope: Mapping[str, Any] = {}, bindings: Mapping[Any, Type] = {}
) -> Type:
    """Returns the kernel type that an annotation stands for, or raises `KernelError`."""
    if isinstance(annotation, str):
        names = ChainMap(typing.cast(dict[str, Any], scope), _NAMES)
        annotation = eval(annotation, {}, names)  # Only the kernel's own source comes here.
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, Type):
        return annotation
    if annotation in (None, NoneType, typing.NoReturn):
        return types.VOID
    if annotation in bindings or annotation in _NUMBERS:
        return bindings.get(annotation) or _NUMBERS[annotation]
    if origin is typing.Annotated:
        return type_of(arguments[1])
    if origin is tuple:
        return Tuple(tuple(type_of(each, scope, bindings) for each in arguments))
    if origin in (UnionType, typing.Union):
        options = [type_of(each, scope, bindings) for each in arguments if each is not NoneType]
        if all(isinstance(each, Pointer) for each in options):
            return common_pointer(options)
    if isinstance(annotation, type) and issubclass(annotation, Record):
        if annotation.generic and isinstance(annotation.arguments[0], TypeVar):
            annotation = annotation.generic[type_of(annotation.arguments[0], scope, bindings)]
        return (FixedPointer if issubclass(annotation, Singleton) else Pointer)(annotation)
    raise KernelError(f"{annotation} is not a type of the kernel")


def common_pointer(pointers: list[Any]) -> Pointer:
    """Returns a pointer to the nearest base class of all that these point to."""
    bases = pointers[0].record.__mro__
    return Pointer(next(b for b in bases if all(issubclass(p.record, b) for p in pointers)))


class DistinctWords(Buffer[int]):
    """A subclass of this is a kind of words that are never those of another subclass.

    So LLVM knows that a store to one kind leaves the others as they were. A plain `Buffer[int]`
    may still hold any of them.
    """

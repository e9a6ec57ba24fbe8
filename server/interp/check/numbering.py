"""This module interns symbols as permanent numbers, so that an edit need rewrite no code.

A number stands for a name together with its types. When an edit retypes the name, it gets another
number, and old code that still uses the first finds nothing there instead of the wrong thing.
"""

from collections.abc import Hashable
from typing import Any, Generic, NamedTuple, TypeVar

from oris.server.interp.vm.types import Type

T = TypeVar("T", bound=Hashable)


class Signature(NamedTuple):
    """A signature is the types of a function's parameters and result."""

    parameters: tuple[Type, ...]  # Without the receiver.
    result: Type


class Selector(NamedTuple):
    """A selector identifies a method for dynamic dispatch, by its name and its signature."""

    name: str
    signature: Signature


class FunctionSlot(NamedTuple):
    """A function slot is the target of a static call: a function, or a built-in type's method."""

    owner: str  # The receiver's type, or "" for a function.
    name: str  # The program's definition of this name is called, if it has this signature.
    signature: Signature
    library_owner: str  # Otherwise the library's definition with this owner and name is called.
    library_name: str


class InternTable(Generic[T]):
    """An intern table numbers distinct items in order. Calling it returns an item's number."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._numbers: dict[T, int] = {}

    def __call__(self, item: T) -> int:
        number = self._numbers.setdefault(item, len(self.items))
        if number == len(self.items):
            self.items.append(item)
        return number

    def copy_from(self, other: "InternTable[T]") -> None:
        self.items, self._numbers = other.items.copy(), other._numbers.copy()

    def truncate(self, count: int) -> None:
        while len(self.items) > count:
            del self._numbers[self.items.pop()]


class Numbering:
    """A numbering holds a program's intern tables, one for each kind of symbol.

    A member is a variable's name and type, and a layout is a class's key. A base call is a method
    as one given class has it, for `Base::method()` and for `new`.
    """

    def __init__(self) -> None:
        self.member = InternTable[tuple[str, Type]]()
        self.selector = InternTable[Selector]()
        self.slot = InternTable[FunctionSlot]()
        self.layout = InternTable[str]()
        self.base_call = InternTable[tuple[int, int]]()  # A layout's number and a selector's.

    def tables(self) -> dict[str, InternTable[Any]]:
        return vars(self)

    def copy_from(self, other: "Numbering") -> None:
        for name, table in self.tables().items():
            table.copy_from(getattr(other, name))

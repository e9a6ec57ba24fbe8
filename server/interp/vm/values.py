"""This module defines unboxed storage for values, and oRis's arrays and maps."""

from typing import Final

from librt.vecs import append, pop, vec
from mypy_extensions import i64, mypyc_attr

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.types import FLOATS, INTS, REFS, Type

NO_REFS: Final[list[object]] = []  # Every storage with no references shares this empty list.
_NO_INTS: Final = vec[i64]()
_NO_FLOATS: Final = vec[float]()


class Storage:
    """A storage holds values unboxed, in three files: one each for ints, floats and references.

    `read` and `write` box and unbox by type. A vector is boxed as a tuple.
    """

    def __init__(self, refs: list[object]) -> None:
        self.ints = _NO_INTS
        self.floats = _NO_FLOATS
        self.refs = refs

    def read(self, type: Type, at: i64) -> object:
        if type.file == REFS:
            return self.refs[at]
        if type.file == INTS:
            if type.kind == "bool":  # Not a conditional expression, which mypyc would make an int.
                return self.ints[at] != 0
            return int(self.ints[at])
        if type.width == 1:
            return self.floats[at]
        if type.width == 2:
            return self.floats[at], self.floats[at + 1]
        return self.floats[at], self.floats[at + 1], self.floats[at + 2]

    def write(self, type: Type, at: i64, value: object) -> None:
        if type.file == REFS:
            self.refs[at] = value
        elif type.file == INTS:
            assert isinstance(value, int)
            self.ints[at] = int(value)
        elif isinstance(value, tuple):
            for offset in range(type.width):
                self.floats[at + offset] = value[offset]
        else:
            assert isinstance(value, float)
            self.floats[at] = value

    def add(self, type: Type, value: object) -> i64:
        """Appends a value, and returns its index in its file."""
        if type.file == INTS:
            at = len(self.ints)
            self.ints = append(self.ints, 0)
        elif type.file == REFS:
            at = len(self.refs)
            self.add_ref(None)
        else:
            at = len(self.floats)
            for _ in range(type.width):
                self.floats = append(self.floats, 0.0)
        self.write(type, at, value)
        return at

    def add_ref(self, value: object) -> None:
        if self.refs is NO_REFS:
            self.refs = [value]
        else:
            self.refs.append(value)

    def clear_storage(self) -> None:
        self.ints, self.floats, self.refs = _NO_INTS, _NO_FLOATS, NO_REFS

    def copy_storage(self, other: "Storage") -> None:
        if len(other.ints) > 0:
            self.ints = other.ints[:]
        if len(other.floats) > 0:
            self.floats = other.floats[:]
        if len(other.refs) > 0:
            self.refs = other.refs[:]

    def words(self) -> i64:
        return len(self.ints) + len(self.floats) + len(self.refs)


@mypyc_attr(free_list_len=1)  # mypyc keeps one freed array's memory for the next.
class Array(Storage):
    """An array is oRis's `T[]`, which keeps its elements unboxed in the file of their type."""

    def __init__(self, type: Type, refs: list[object] = NO_REFS) -> None:
        """Makes an array that owns the list `refs`, as its elements."""
        super().__init__(refs)
        self.type = type
        self.length: i64 = len(refs)
        self.file = type.element.file
        self.mark: i64 = 0  # The last heap walk that reached it.

    def check_index(self, index: i64) -> None:
        if index < 0 or index >= self.length:
            raise self.out_of_range(index)

    def out_of_range(self, index: i64) -> Fault:
        return Fault(f"index {index} is out of range for an array of size {self.length}")

    def get_into(self, index: i64, storage: Storage, i: i64, f: i64, r: i64) -> None:
        """Copies an element, unboxed, to whichever of ints[i], floats[f] and refs[r] fits it."""
        element = self.type.element
        if element.file == REFS:
            storage.refs[r] = self.refs[index]
        elif element.file == INTS:
            storage.ints[i] = self.ints[index]
        else:
            for offset in range(element.width):
                storage.floats[f + offset] = self.floats[index * element.width + offset]

    def swap(self, first: i64, second: i64) -> None:
        element = self.type.element
        if element.file == REFS:
            self.refs[first], self.refs[second] = self.refs[second], self.refs[first]
        elif element.file == INTS:
            self.ints[first], self.ints[second] = self.ints[second], self.ints[first]
        else:
            floats = self.floats
            for offset in range(element.width):
                one, other = first * element.width + offset, second * element.width + offset
                floats[one], floats[other] = floats[other], floats[one]

    def get(self, index: i64) -> object:
        return self.read(self.type.element, index * self.type.element.width)

    def push(self, value: object) -> None:
        self.add(self.type.element, value)
        self.length += 1

    def push_from(self, storage: Storage, at: i64) -> None:
        element = self.type.element
        if element.file == REFS:
            self.add_ref(storage.refs[at])
        elif element.file == INTS:
            self.ints = append(self.ints, storage.ints[at])
        else:
            for offset in range(element.width):
                self.floats = append(self.floats, storage.floats[at + offset])
        self.length += 1

    def remove(self, index: i64) -> None:
        element = self.type.element
        if element.file == REFS:
            self.refs.pop(index)
        elif element.file == INTS:
            self.ints, _ = pop(self.ints, index)
        else:
            for _ in range(element.width):
                self.floats, _ = pop(self.floats, index * element.width)
        self.length -= 1

    def insert(self, index: i64, value: object) -> None:
        element = self.type.element
        self.push(value)  # This makes room, and the rest moves the value to its place.
        if element.file == REFS:
            self.refs.insert(index, self.refs.pop())
            return
        width = element.width
        for at in range(self.length * width - 1, (index + 1) * width - 1, -1):
            if element.file == INTS:
                self.ints[at] = self.ints[at - 1]
            else:
                self.floats[at] = self.floats[at - width]
        self.write(element, index * width, value)

    def values(self) -> list[object]:
        return [self.get(index) for index in range(self.length)]

    def replace(self, values: list[object]) -> None:
        self.clear_storage()
        self.length = 0
        for value in values:
            self.push(value)

    def fill(self, length: i64) -> None:
        """Fills an empty array with zero values."""
        element = self.type.element
        if element.file == INTS:
            self.ints = vec[i64]([0] * length)
        elif element.file == FLOATS:
            self.floats = vec[float]([0.0] * (length * element.width))
        else:
            self.refs = [zero_value(element) for _ in range(length)]
        self.length = length

    def copy(self) -> "Array":
        duplicate = Array(self.type)
        duplicate.copy_storage(self)
        duplicate.length = self.length
        return duplicate


class Map:
    """A map is oRis's `map<K, T>`, whose boxed entries stay in the order of insertion."""

    def __init__(self, type: Type) -> None:
        self.type = type
        self.entries: dict[object, object] = {}
        self.mark: i64 = 0  # The last heap walk that reached it.


def zero_value(type: Type) -> object:
    """Returns the first value of a variable that has no initialiser."""
    if type.file == INTS:
        return 0
    if type.file == FLOATS:
        return 0.0 if type.width == 1 else (0.0,) * int(type.width)
    if type.kind == "array":
        return Array(type)
    if type.kind == "map":
        return Map(type)
    return "" if type.kind == "string" else None

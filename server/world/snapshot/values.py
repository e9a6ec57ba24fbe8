"""This module stores values. Whatever is not a scalar becomes a list that starts with a tag."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from oris.server.interp.portable.type_data import (
    TypeData,
    decode_type,
    encode_type,
    erased,
    is_value_type,
)
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow, WaitQueue
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance, new_placeholder
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import FLOATS, INTS, OBJECT, REFS, Type
from oris.server.interp.vm.values import zero_value
from oris.server.kernel.heap import new
from oris.server.world.snapshot.envelope import SnapshotError, inconsistent, prepack

_MAX_INLINE_TEXT = 40  # A longer string is stored once, however often it is held.
_MAX_DEPTH = 64  # This bounds the nesting of the Python lists and dicts in native state.
_MAX_INT = (1 << 63) - 1  # The format has larger ints, but no smaller ones, than oRis.
_VECTOR_CLASSES = {2: [str, float, float], 3: [str, float, float, float]}  # The tag is first.
_SCALARS = frozenset({type(None), bool, float, bytes})
_SEQUENCES = {"list": list, "tuple": tuple, "deque": deque}
_SEQUENCE_TAGS: dict[type, str] = {kind: tag for tag, kind in _SEQUENCES.items()}


class StoredHeap(Struct):
    """The stored heap is all that values refer to, other than the live instances."""

    containers: list[tuple[TypeData, list[Any]]]  # A map's keys and values alternate.
    texts: list[str]  # The long strings.
    deleted: list[tuple[int, str, int]]  # Each has a serial, a class and a number.
    # The stubs of other regions' instances: as above, and whether this region finds each by name.
    far: list[tuple[int, str, int, bool]] = []


class ValueWriter:
    """A value writer serialises values. It queues containers, so that nothing recurses on them."""

    def __init__(self) -> None:
        self._texts: dict[str, int] = {}
        self._containers: dict[Array | Map, int] = {}
        self._unwritten: deque[Array | Map] = deque()
        self._deleted: dict[int, Instance] = {}
        self._remote: dict[int, Instance] = {}

    def value(self, value: object, depth: int = 0) -> Any:
        if type(value) in _SCALARS:
            return value
        if type(value) is int:
            return value if -(1 << 63) <= value < 1 << 63 else ["int", hex(value)]
        if type(value) is str:
            if len(value) <= _MAX_INLINE_TEXT:
                return value
            return ["text", self._texts.setdefault(value, len(self._texts))]
        if isinstance(value, Instance):
            if value.stage == DELETED:
                self._deleted[value.serial] = value
            elif value.stage == REMOTE:
                self._remote[value.serial] = value
            return ["instance", value.serial]
        if isinstance(value, (Array, Map)):
            if value not in self._containers:
                self._containers[value] = len(self._containers)
                self._unwritten.append(value)
            return ["container", self._containers[value]]
        if isinstance(value, Flow):
            return ["flow", value.number]
        if isinstance(value, WaitQueue):
            return ["queue", *(flow.number for flow in value.flows)]
        if depth < _MAX_DEPTH and type(value) is dict:
            return ["dict", *[self.value(v, depth + 1) for pair in value.items() for v in pair]]
        if depth < _MAX_DEPTH and isinstance(value, Iterable) and type(value) in _SEQUENCE_TAGS:
            return [_SEQUENCE_TAGS[type(value)], *(self.value(each, depth + 1) for each in value)]
        name = type(value).__name__
        raise SnapshotError(f"a native object holds a {name}, which is not plain data")

    def heap(self) -> StoredHeap:
        """Writes the containers that were met. Call it after every other value is written."""
        containers = []
        while self._unwritten:
            container = self._unwritten.popleft()
            containers.append(prepack((encode_type(container.type), self._contents(container))))
        deleted = [
            (serial, each.kind.key, each.number) for serial, each in sorted(self._deleted.items())
        ]
        remote = [
            (serial, each.kind.key, each.number, _is_listed(each))
            for serial, each in sorted(self._remote.items())
        ]
        return StoredHeap(containers, [*self._texts], deleted, remote)

    def _contents(self, container: Array | Map) -> list[Any]:
        if isinstance(container, Map):
            return [self.value(each) for pair in container.entries.items() for each in pair]
        return (
            [*map(self.value, container.scalars())]
            if container.file == REFS
            else container.scalars()
        )


class ValueReader:
    """A value reader rebuilds the stored heap, and turns stored values back into live ones."""

    def __init__(
        self, state: VmState, heap: StoredHeap, live: dict[int, Instance], flows: dict[int, Flow]
    ) -> None:
        self._state = state
        self._texts = heap.texts
        self._enums = state.enums
        self.flows = flows
        self.instances = dict(live)  # By serial. The deleted and the remote ones are added.
        for serial, class_key, number in heap.deleted:
            kind = state.classes[class_key]
            self.instances[serial] = new_placeholder(kind, number, serial, DELETED)
        for serial, class_key, number, is_listed in heap.far:
            instance = self.instances[serial] = new_placeholder(
                state.classes[class_key], number, serial, REMOTE
            )
            if is_listed:
                instance.kind.remote_instances.add(instance)
        kinds = [decode_type(type) for type, _ in heap.containers]
        self._containers = [_empty_container(state, type) for type in kinds]
        for container, (_, contents) in zip(self._containers, heap.containers, strict=True):
            if isinstance(container, Map):
                keys = [self.value_as(each, container.type.key) for each in contents[::2]]
                values = [self.value_as(each, container.type.element) for each in contents[1::2]]
                container.entries = dict(zip(keys, values, strict=True))
            else:
                container.replace(self._elements(contents, container.type.element))

    def _elements(self, contents: list[Any], element: Type) -> list[Any]:
        """Returns an array's live elements. Numbers are checked in bulk, as there may be many."""
        classes = {*map(type, contents)}
        if element.file == FLOATS and classes <= {float} and len(contents) % element.width == 0:
            parts = [iter(contents)] * element.width  # Vectors are stored flat.
            return contents if element.width == 1 else [*zip(*parts, strict=True)]
        if element.kind in ("int", "bool") and classes == {int} and max(contents) <= _MAX_INT:
            return contents
        return [self.value_as(each, element) for each in contents]

    def value_as(self, data: Any, declared: Type) -> object:
        """Returns a live value, or raises `SnapshotError` unless it fits the declared type.

        As for the verifier, all classes are alike.
        """
        kind, stored = declared.kind, type(data)
        if declared.file == INTS:
            if (stored is int or stored is bool) and data <= _MAX_INT:
                return self._ordinal(data, declared) if kind == "enum" else data
        elif kind == "float":
            if stored is float:
                return data
        elif declared.file == FLOATS:
            if stored is list and [*map(type, data)] == _VECTOR_CLASSES[declared.width]:
                return tuple(data[1:])
        elif kind == "class":
            return self.instance(data)
        else:
            value = self.value(data)
            if kind == "string" and isinstance(value, str):
                return value
            if isinstance(value, Array | Map) and erased(value.type) is erased(declared):
                return value
        raise _misfit(data, declared)

    def instance(self, data: Any) -> Instance | None:
        value = self.value(data)
        if value is None or isinstance(value, Instance):
            return value
        raise _misfit(data, OBJECT)

    def _ordinal(self, ordinal: int, enum: Type) -> int:
        values = self._enums.get(enum.name)  # After an undo, garbage may outlast its enum.
        is_valid = values is None or 0 <= ordinal < len(values)
        return ordinal if is_valid else self.lost_ordinal(ordinal, enum)

    def lost_ordinal(self, ordinal: int, enum: Type) -> int:
        """Deals with a number that is none of an enum's values, which a snapshot cannot have."""
        raise _misfit(ordinal, enum)

    def value(self, data: Any) -> Any:
        """Returns a live value. A flow that was not restored reads as None, and is in no queue."""
        if not isinstance(data, list):
            return data
        match data:
            case ["instance", serial]:
                return self.instances[serial]
            case ["container", index]:
                return self._containers[index]
            case ["text", index]:
                return self._texts[index]
            case ["int", digits]:
                return int(digits, 16)
            case ["flow", number]:
                return self.flows.get(number)
            case ["queue", *numbers]:
                queue = new(self._state, WaitQueue)
                for flow in filter(None, map(self.flows.get, numbers)):
                    queue.add(flow)
                return queue
        values = [self.value(each) for each in data[1:]]
        return _as_dict(values) if data[0] == "dict" else _SEQUENCES[data[0]](values)


def _empty_container(state: VmState, type: Type) -> Array | Map:
    if not type.is_container or not is_value_type(type):
        raise inconsistent(f"no container can be a {type}")
    return zero_value(state, type)


def _misfit(data: Any, declared: Type) -> SnapshotError:
    return inconsistent(f"{data!r:.60} is no {declared}")


def _is_listed(stub: Instance) -> bool:
    return stub.kind.remote_instances.get(stub.number) is stub


def _as_dict(items: list[Any]) -> dict[Any, Any]:
    return dict(zip(items[::2], items[1::2], strict=True))

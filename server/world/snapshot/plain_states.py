"""This module stores plain native states in compiled code, since every agent may have one.

A state is plain if it is a record whose stored fields are its own, and are ints or instances. Any
other state, and any stored one that differs from what this engine writes, is left to Python.
"""

from typing import Final, TypeAlias, cast

from oris.server.interp.vm.heap import Instance, InstanceState
from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import Heap, new, new_buffer
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record, fields_of, size_of
from oris.server.kernel.types import INT, Pointer, u8, u32
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, state_classes
from oris.server.runtime.subsystems import Subsystem
from oris.server.world.snapshot.envelope import pack
from oris.server.world.snapshot.formats import byte_list
from oris.server.world.snapshot.packing import NIL
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import INSTANCE_TAG, ValueWriter

_TAGS: Final = 256
# A field has the bytes that come before its value, its offset, and whether it holds an instance.
_Field: TypeAlias = tuple[List[u8], u32, bool]


class _PlainState(Record):
    tag: int
    size: int
    fields: List[_Field]  # The first one's bytes start with the state's stored tag and version.


class PlainStateTable(Record):
    """This table describes each class of plain state."""

    by_tag: Buffer[_PlainState | None]
    all: List[_PlainState]  # In the order of their tags, which is that of `states_of`.

    @noinline
    def write(self, out: ValueWriter, instance: Instance) -> bool:
        """Writes an instance's states if all are plain, and tells whether they are."""
        count, state = 0, instance.states
        while state is not None and self.by_tag[state.tag] is not None:
            count, state = count + 1, state.next
        if state is not None or instance.has_python_states:
            return False
        out.write_map(count)
        for plain in self.all:
            address = _address_of(instance, plain)
            for at in range(len(plain.fields) if address != 0 else 0):
                name, offset, is_instance = plain.fields[at]
                out.write_bytes(name)
                if is_instance:
                    out.write_reference(self.at(Buffer[Instance], address + offset)[0])
                else:
                    out.write_int(self.at(Buffer[int], address + offset)[0])
        return True

    @noinline
    def read(self, data: ValueReader, instance: Instance) -> bool:
        """Reads an instance's states, or returns False as soon as one is not plain."""
        left = data.read_map()
        for plain in self.all:
            if left > 0 and _accept(data, plain.fields[0][0]):
                if not _read_fields(data, instance, plain):
                    return False
                left -= 1
        return left == 0


def _address_of(instance: Instance, plain: _PlainState) -> int:
    """Returns where an instance's state of that class is, or 0."""
    state = instance.states
    while state is not None and state.tag != plain.tag:
        state = state.next
    return 0 if state is None else state.address


def _accept(data: ValueReader, expected: List[u8]) -> bool:
    if data.position + len(expected) > data.end:
        return False
    for at in range(len(expected)):
        if data.data[data.position + at] != expected[at]:
            return False
    data.position += len(expected)
    return True


def _read_fields(data: ValueReader, instance: Instance, plain: _PlainState) -> bool:
    state = data.at(InstanceState, data.singleton(Heap).allocate(plain.size, True))
    for at in range(len(plain.fields)):
        name, offset, is_instance = plain.fields[at]
        if at > 0 and not _accept(data, name):
            return False
        if not is_instance and data.at_int():
            data.at(Buffer[int], state.address + offset)[0] = data.read_int()
        elif is_instance and data.accept(INSTANCE_TAG):
            data.at(Buffer[Instance], state.address + offset)[0] = data.instance(data.read_int())
        elif not (is_instance and data.accept_byte(NIL)):
            return False
    state.tag, state.next, instance.states = plain.tag, instance.states, state
    return True


class PlainStates(Subsystem):
    """This subsystem makes a world's table of plain states."""

    def __init__(self, env: Environment) -> None:
        table = self.table = new(env, PlainStateTable)
        table.by_tag = new_buffer(env, Buffer[_PlainState | None], _TAGS)
        table.all = new(env, List[_PlainState])
        kinds = [each for each in state_classes().values() if issubclass(each, InstanceState)]
        for kind in sorted(kinds, key=lambda each: each.TAG):
            if fields := _plain_fields(kind):
                plain = table.by_tag[kind.TAG] = new(env, _PlainState)
                plain.tag, plain.size, plain.fields = (
                    kind.TAG,
                    size_of(kind),
                    new(env, List[_Field]),
                )
                plain.fields.extend(
                    (byte_list(env, name), at, is_ref) for name, at, is_ref in fields
                )
                table.all.append(plain)


def _plain_fields(kind: type[NativeState]) -> list[tuple[bytes, int, bool]]:
    """Returns what `_Field` has of each stored field, or nothing if a class is not plain."""
    if kind.fields is not NativeState.fields or kind.restore is not NativeState.restore:
        return []
    format, found = kind.format, list[tuple[bytes, int, bool]]()
    # This is all that comes before the first name: the tag, the version and the size of a map.
    start = pack(format.tag) + pack([format.version, {}])[:-1] + pack(format.fields)[:1]
    for stored, name in format.fields.items():
        field = fields_of(cast(type[Record], kind))[name]
        if field.type not in (INT, Pointer(Instance)):
            return []
        found.append(
            (pack(stored) if found else start + pack(stored), field.offset, field.type != INT)
        )
    return found

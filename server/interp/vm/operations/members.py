"""This module defines the instructions that read and write attributes and globals."""

from oris.server.interp.vm import opcodes
from oris.server.interp.vm.calls import tail_call
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.operations.table import operation
from oris.server.interp.vm.state import VmState, member_error, removed_error
from oris.server.interp.vm.words import Words, load_words, store_words
from oris.server.kernel.directives import host, inline


@inline
def _attribute(state: VmState, owner: Instance, member: int) -> int:
    """Returns the index of an attribute's word in its owner's row."""
    place = owner.layout.entry(member)[0]
    if place == 0:
        raise member_error(owner, state.members[member].name)
    return place - 1


@inline
def _global(state: VmState, member: int) -> int:
    place = state.globals.layout.entry(member)[0]
    if place == 0:
        raise removed_error(state.members[member].name)
    return place - 1


@operation("get_int get_floats get_ref")
def get_attribute(state: VmState, owner: Instance, constant: int, width: int) -> Words:
    return load_words(owner.row, _attribute(state, owner, constant), width)


@operation("store")
def store(state: VmState, owner: Instance, value: Words, constant: int, width: int) -> None:
    store_words(owner.row, _attribute(state, owner, constant), value, width)


@operation("set_int set_floats set_ref", unwatched=store)
def set_attribute(state: VmState, owner: Instance, value: Words, constant: int, width: int) -> None:
    index = _attribute(state, owner, constant)
    if owner.is_watched:
        state.require_stack()
        _call_setter(state, owner)
        state.interrupt()  # The interpreter must start again from the new frame.
    else:
        store_words(owner.row, index, value, width)


@host
def _call_setter(state: VmState, owner: Instance) -> None:
    """Turns the store under way into a call of the setter that fires the member's reflex links."""
    flow = state.running()
    _, register, _, _, number = opcodes.decode(flow.code.instructions[flow.pc - 1])
    member = state.members[number]
    value = flow.read(member.type, flow.bases()[member.type.file] + register)
    tail_call(state, state.hooks.setter(member), [owner, value])


@operation("get_global_int get_global_floats get_global_ref")
def get_global(state: VmState, constant: int, width: int) -> Words:
    return load_words(state.globals.row, _global(state, constant), width)


@operation("set_global_int set_global_floats set_global_ref")
def set_global(state: VmState, value: Words, constant: int, width: int) -> None:
    store_words(state.globals.row, _global(state, constant), value, width)

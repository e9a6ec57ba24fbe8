"""This module defines the instructions that read and write attributes and globals."""

from oris.server.interp.vm import calls
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.operations.table import operation
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.state import VmState, member_error, removed_error
from oris.server.interp.vm.words import Words, load_words, store_words
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.records import DistinctWords


class _Attributes(DistinctWords):
    """These are the words of an instance's row."""


class _Globals(DistinctWords):
    """These are the words of the globals' row."""


@inline
def _row(owner: Instance) -> _Attributes:
    return owner.at(_Attributes, owner.row.address)


@inline
def _globals(state: VmState) -> _Globals:
    return state.at(_Globals, state.globals.row.address)


@inline
def _attribute(state: VmState, owner: Instance, member: int, place: int) -> int:
    """Returns the index of an attribute's word in its owner's row.

    With a known place, the value's load need not wait for the table's.
    """
    found = owner.layout.entry(member)[0]
    if found == 0:
        raise member_error(owner, state.members[member].name)
    return (found if place == 0 else place) - 1


@inline
def _place_of_global(state: VmState, member: int) -> int:
    place = state.globals.layout.entry(member)[0]
    if place == 0:
        raise removed_error(state.members[member].name)
    return place


@operation("get_int get_floats get_ref")
def get_attribute(state: VmState, owner: Instance, constant: int, width: int, place: int) -> Words:
    return load_words(_row(owner), _attribute(state, owner, constant, place), width)


@operation("store")
def store(
    state: VmState, owner: Instance, value: Words, constant: int, width: int, place: int
) -> None:
    store_words(_row(owner), _attribute(state, owner, constant, place), value, width)


@operation("set_int set_floats set_ref", special=store)
def set_attribute(state: VmState, owner: Instance, value: Words, constant: int, width: int) -> None:
    index = _attribute(state, owner, constant, 0)
    if owner.is_watched:
        state.require_stack()
        _call_setter(state, owner, value, constant, width)
        state.interrupt()  # The interpreter must start again from the new frame.
    else:
        store_words(_row(owner), index, value, width)


@noinline
def _call_setter(state: VmState, owner: Instance, value: Words, member: int, width: int) -> None:
    """Turns the store under way into a call of the setter that fires the member's reflex links."""
    known = state.setters[member] if member < len(state.setters) else None
    setter, flow = _make_setter(state, member) if known is None else known, state.running()
    frame = calls.push_call(state, flow, setter)
    frame.words[setter.ref_base] = owner.address
    first = setter.float_base if setter.float_parameters else setter.ref_base + 1
    store_words(frame.words, 0 if setter.int_parameters else first, value, width)
    calls.enter(state, flow, frame)


@host
def _make_setter(state: VmState, member: int) -> Routine:
    state.setters.extend([None] * (member + 1 - len(state.setters)))
    setter = state.setters[member] = state.routines.of(state.hooks.setter(state.members[member]))
    return setter


@inline
def get_placed_global(state: VmState, width: int, place: int) -> Words:
    return load_words(_globals(state), place - 1, width)


@inline
def set_placed_global(state: VmState, value: Words, width: int, place: int) -> None:
    store_words(_globals(state), place - 1, value, width)


@operation("get_global_int get_global_floats get_global_ref", special=get_placed_global)
def get_global(state: VmState, constant: int, width: int) -> Words:
    return get_placed_global(state, width, _place_of_global(state, constant))


@operation("set_global_int set_global_floats set_global_ref", special=set_placed_global)
def set_global(state: VmState, value: Words, constant: int, width: int) -> None:
    set_placed_global(state, value, width, _place_of_global(state, constant))

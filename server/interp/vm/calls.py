"""This module finds a call's routine, and pushes its frame. Both tiers look callees up here."""

from collections.abc import Sequence
from typing import Final

from oris.server.interp.vm.code import BudgetExceeded, Code, Fault
from oris.server.interp.vm.flow import STACK_PAGE_BYTES, Flow
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance, Layout
from oris.server.interp.vm.routine import Routine, StackFrame
from oris.server.interp.vm.state import MAX_CALL_DEPTH, VmState, member_error, removed_error
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.units import export

_FREE_CALL_DEPTH: Final = 16  # A user who is out of memory may still call this deep, to free some.


@inline
def cached_function(state: VmState, slot: int) -> Routine | None:
    return state.functions[slot]


@inline
def cached_method(target: Instance, selector: int) -> Routine | None:
    return target.layout.entry(selector)[1]


@inline
def cached_class_method(state: VmState, layout: int, selector: int) -> Routine | None:
    return state.layouts[layout].entry(selector)[1]


@inline
def cached_base_method(
    state: VmState, target: Instance | None, layout: int, selector: int
) -> Routine | None:
    """Returns the callee of `Base::method()`, if the receiver is a live instance of this region."""
    if target is None or target.stage >= DELETED:
        return None
    return cached_class_method(state, layout, selector)


@inline
def find_function(state: VmState, slot: int) -> Routine:
    routine = cached_function(state, slot)
    return resolve_function(state, slot) if routine is None else routine


@inline
def find_method(state: VmState, target: Instance, selector: int) -> Routine:
    routine = cached_method(target, selector)
    return _require_method(state, target, selector) if routine is None else routine


@inline
def find_base_method(state: VmState, target: Instance, layout: int, selector: int) -> Routine:
    routine = cached_base_method(state, target, layout, selector)
    return _require_base_method(state, target, layout, selector) if routine is None else routine


@inline
def method_or_none(layout: Layout, selector: int) -> Routine | None:
    """Returns a method for the engine to call. Call `require_stack` first."""
    routine = layout.entry(selector)[1]
    if routine is None and layout.has_method(selector):
        return resolve_method(layout, selector)
    return routine


@inline
def find_callback(state: VmState, layout: Layout, selector: int) -> Routine | None:
    """Returns the program's definition of a callback, or None if only the library has one.

    It may call `require_stack`, so it must come before any effect.
    """
    routine = layout.entry(selector)[1]
    if routine is None or routine.steps == 0:
        if not layout.has_method(selector):
            return None
        state.require_stack()
        routine = _resolve_callback(state, layout, selector)
    return None if routine is None or routine.step(0).is_hidden else routine


@host
def _resolve_callback(state: VmState, layout: Layout, selector: int) -> Routine | None:
    routine = layout.entry(selector)[1] or resolve_method(layout, selector)
    return None if routine is None or routine.is_native else state.routines.decoded(routine.code)


@host
def resolve_function(state: VmState, slot: int) -> Routine:
    code = state.function_codes[slot]
    if code is None:
        raise removed_error(state.function_names[slot])
    routine = state.functions[slot] = state.routines.of(code)
    return routine


@host
def resolve_method(layout: Layout, selector: int) -> Routine | None:
    code, state = layout.method(selector), layout.singleton(VmState)
    if code is None:
        return None
    layout.cache_method(selector, routine := state.routines.of(code))
    state.routines.on_method_resolved(layout, selector, code)
    return routine


@host
def _require_method(state: VmState, target: Instance | None, selector: int) -> Routine:
    routine = resolve_method(target.layout, selector) if target else None
    if routine is None:
        raise member_error(target, state.selector_names[selector])
    return routine


@host
def _require_base_method(
    state: VmState, target: Instance | None, layout: int, selector: int
) -> Routine:
    """Returns the callee of `Base::method()`.

    That skips the receiver's own method table, so two cases are refused here: a deleted receiver,
    whose layout has no ancestors, and a native that another region's stub does not offer.
    """
    base = state.layouts[layout]
    routine = base.entry(selector)[1] or resolve_method(base, selector)
    if routine is None or target is None or not target.layout.ancestors:
        raise member_error(target, state.selector_names[selector])
    if target.stage == REMOTE and routine.is_native and target.layout.method(selector) is None:
        raise member_error(target, state.selector_names[selector])
    return routine


@host
def decode(state: VmState, routine: Routine) -> None:
    state.routines.decode(routine)


@inline
def admit(state: VmState, routine: Routine) -> None:
    """Refuses withdrawn code, and makes its author the payer. Call this before code runs."""
    if not routine.is_admitted:
        check_routine(state, routine)
    state.bill(routine)


@host
def check_routine(state: VmState, routine: Routine) -> None:
    code = routine.code
    reason = state.hooks.check_code(code)
    routine.is_admitted = not reason
    routine.account = state.account(code.author) if code.author else None
    if reason:
        state.bill(routine)
        raise Fault(reason)


@inline
def check_depth(flow: Flow) -> None:
    if flow.depth >= MAX_CALL_DEPTH:
        raise BudgetExceeded(f"the call stack is more than {MAX_CALL_DEPTH} deep")


@inline
def push_call(state: VmState, flow: Flow, routine: Routine) -> StackFrame:
    """Pushes a frame, for the caller to fill in the arguments and then to call `enter`."""
    check_depth(flow)
    if routine.steps == 0:
        decode(state, routine)
    return flow.push_frame(routine)


@inline
def enter(state: VmState, flow: Flow, frame: StackFrame) -> None:
    """Admits the call that has just been pushed, and charges for its part of the stack."""
    admit(state, frame.routine)
    if frame.end > paid_stack_end(flow):
        _charge_stack(state, flow)


@inline
def paid_stack_end(flow: Flow) -> int:
    return flow.stack + max(flow.paid_stack_bytes, STACK_PAGE_BYTES)


@noinline
def _charge_stack(state: VmState, flow: Flow) -> None:
    before = paid_stack_end(flow)
    flow.settle_stack()
    if flow.depth > _FREE_CALL_DEPTH:
        state.charge(paid_stack_end(flow) - before)
    else:
        state.charged += paid_stack_end(flow) - before


@noinline
def tail_call_on(
    state: VmState, routine: Routine, first: Instance, second: Instance | None
) -> None:
    """Has a compiled void native end by calling a routine that takes one instance, or two."""
    state.require_stack()
    flow = state.running()
    frame = push_call(state, flow, routine)
    frame.words[routine.ref_base] = first.address
    if second is not None:
        frame.words[routine.ref_base + 1] = second.address
    enter(state, flow, frame)


def tail_call(state: VmState, code: Code, arguments: Sequence[object]) -> None:
    """Has the void native under way end by calling `code`, which is not a native.

    It must be the last thing that the native does. Compiled natives use `tail_call_on`.
    """
    flow = state.running()
    _push_call(state, flow, state.routines.of(code))
    flow.pass_arguments(arguments)
    _enter(state, flow)


@export
def _push_call(state: VmState, flow: Flow, routine: Routine) -> None:
    push_call(state, flow, routine)


@export
def _enter(state: VmState, flow: Flow) -> None:
    assert flow.frame is not None
    enter(state, flow, flow.frame)

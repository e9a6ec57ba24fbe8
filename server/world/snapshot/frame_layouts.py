"""This module works out what a stored frame must hold, from its code and its place in it."""

from collections.abc import Mapping, Sized
from functools import cache
from typing import NamedTuple, TypeAlias

from oris.server.interp.portable import liveness
from oris.server.interp.portable.accesses import INDEX, result_type
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.inference import Contents, Held, TypeInference, types_in
from oris.server.interp.portable.routine import CallRef, Instruction
from oris.server.interp.portable.stack_maps import roots_by_instruction
from oris.server.interp.portable.type_data import erased
from oris.server.interp.portable.well_formed import INT_RANGE, InvalidCode, require
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import INT, INTS, VOID, Type

_CALLS = "call", "call_method", "call_base"  # Only these can be in a native.
_ASSIGNMENTS = "set_int", "set_floats", "set_ref"  # These call the setter of a watched instance.


class Slot(NamedTuple):
    """A slot is a register that the code, the garbage collector or the inspector may read."""

    type: Type
    register: int
    is_live: bool
    limit: int | None = None  # If set, an int must be an index below it, or one of `constants`.
    constants: tuple[int, ...] = ()


FrameLayout: TypeAlias = list[Slot]


class FrameLayouts:
    """This class finds the layouts of frames. It analyses each routine once."""

    def __init__(self, importer: Importer, enums: Mapping[str, Sized]) -> None:
        self._importer = importer
        self._enums = enums
        self._live = cache(liveness.live_registers)
        self._roots = cache(lambda types: roots_by_instruction(types.routine))

    def at(self, routine: int, place: int, callee: int | None, in_native: bool) -> FrameLayout:
        """Returns a frame's layout, or raises `InvalidCode` if no frame can stop that way.

        `callee` is the routine of the frame above it, if there is one.
        """
        code, _, types = self._importer.load(routine)
        is_in_call = callee is not None or in_native
        at = place - is_in_call  # The instruction that is under way, or else the next one.
        try:
            require(at in types.before and place in types.before, "no path leads there")
            contents = self._during_call(types, at, callee) if is_in_call else types.before[at]
        except InvalidCode as error:
            raise InvalidCode(f"'{code.name}' cannot stop at {place}: {error}") from None
        live, roots = self._live(types)[place], self._roots(types)
        seen = {*roots[at], *roots[place], *types.variables[at]}
        shown = self._live(types, is_inspected=True)[place] | liveness.register_set(seen)
        return [
            self._slot(key[1], key[0], held, bool(live & bit))
            for key, held in contents.items()
            if shown & (bit := liveness.register_set([key]))
        ]

    def _during_call(self, types: TypeInference, at: int, callee: int | None) -> Contents:
        call = types.routine.instructions[at]
        if callee is not None:
            require(_fits(call, self._importer.load(callee).code), "it is in no such call")
            return types.after(at, {})
        require(call.name in _CALLS, "it is in no call of a native")
        _, result = next(types.edges(at))  # A native leaves a result even as it starts to wait.
        return types.after(at, result)

    def _slot(self, register: int, file: int, held: Held, is_live: bool) -> Slot:
        types = types_in(held)
        if file != INTS:
            return Slot(types[0], register, is_live)
        if INDEX in types:
            return Slot(INT, register, is_live, INT_RANGE[-1])
        if any(each.kind != "enum" or each.name not in self._enums for each in types):
            return Slot(INT, register, is_live)
        ordinals = max((len(self._enums[each.name]) for each in types), default=0)
        return Slot(INT, register, is_live, ordinals, tuple(e for e in held if isinstance(e, int)))


def _fits(call: Instruction, callee: Code) -> bool:
    """Tells whether an instruction can be under way below a frame, and gets what that returns.

    The callee's name is no test, since it may be an override, or a native's tail call.
    """
    if call.name == "new":  # The instance is the builder's `this`, and stays in that register.
        return callee.has_this and callee.result is VOID
    if isinstance(call.d, CallRef):
        result = result_type(call.d)
        return result is VOID or erased(result) is erased(callee.result)
    return call.name == "delete" or call.name in _ASSIGNMENTS

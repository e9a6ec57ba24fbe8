"""This module describes a routine for the code generator, with nothing of any one world in it.

A plan is the routine's instructions, and what each call is assumed to reach. Equal plans give equal
machine code, so a plan is also the key under which worlds share that.
"""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from itertools import accumulate
from operator import xor
from typing import Any, Final, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from oris.server.interp.vm import calls
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.decoder import Decoded, Decoder, Instruction
from oris.server.interp.vm.flow import STACK_PAGE_BYTES
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.machine_code import CALL_AREA_WORDS
from oris.server.interp.vm.natives import KernelNative
from oris.server.interp.vm.operations.catalog import READS, WRITES, Access
from oris.server.interp.vm.routine import FRAME_HEADER_BYTES, Routine
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import REFS, Type
from oris.server.interp.vm.words import WORD_BYTES

# LLVM's time grows faster than a function does. These bound it, and so what a program can ask of
# it.
MAX_NODES: Final = 600  # A longer routine is only ever interpreted.
# So is one with more registers than fit in the free page of a stack.
MAX_WORDS: Final = (STACK_PAGE_BYTES - FRAME_HEADER_BYTES) // WORD_BYTES
_MAX_INLINED_NODES: Final = 80  # This is for one callee,
_INLINING_BUDGET: Final = 300  # and this for a routine with all that it inlines.
_MAX_INLINING_DEPTH: Final = 4

Words: TypeAlias = int  # A set of a frame's words, with a bit for each.
Run: TypeAlias = tuple[int, int]  # The first word of a value, and its width.


class Reach(Enum):
    """These are the ways of making a call whose callee is not part of the machine code."""

    ITSELF = "itself"
    TABLE = "table"  # It goes through the code table, if the callee has machine code by then.
    INTERPRETER = "interpreter"  # The callee is written in Python, or is missing.


class Call(NamedTuple):
    """A call says what an instruction calls, and where the arguments and the result lie."""

    callee: "Plan | KernelNative | Reach"
    arguments: tuple[Run, ...]  # They are in the order of the parameters.
    result: Run
    layout: int
    watched_word: int = -1  # The interpreter must make the call if this instance is watched.


class Node(NamedTuple):
    """A node is one instruction of a plan."""

    name: str
    a: int
    b: int
    c: int
    constant: int | None  # None stands for an address, which is read from the routine's step.
    width: int
    key_width: int
    target: int | None
    reads: Words
    writes: Words
    kept: Words  # The collector, a snapshot or a debugger may look at these before it runs.
    call: Call | None
    place: int  # As an operation takes it.
    is_special: bool  # Its operation's special function will do.


class Plan(NamedTuple):
    """A plan is all that a routine's machine code is made from."""

    nodes: tuple[Node, ...]
    entries: tuple[int, ...]
    handlers: tuple[tuple[int, int], ...]
    parameters: tuple[int, ...]  # Their words, in the order in which the call area has them.
    float_base: int
    ref_base: int
    frame_bytes: int
    has_this: bool
    is_block: bool
    removes_this: bool
    has_author: bool

    def size(self) -> int:
        """Returns how many nodes it has, with those of the callees that it inlines."""
        callees = (node.call.callee for node in self.nodes if node.call)
        return len(self.nodes) + sum(each.size() for each in callees if isinstance(each, Plan))


# A finding is what a world says of a call or of a member: its callee and the reference argument
# that may be watched, or its place and whether the special function will do.
_Finding: TypeAlias = tuple[Any, int] | None
# Each code has its latest plan here, with the findings for that. The next world's are often equal.
_latest: Final = WeakKeyDictionary[Code, tuple[object, Plan]]()


class Planner:
    """A planner makes one routine's plan.

    `assume_method` returns the one code that a selector leads to, if there is such, and sees to it
    that the machine code is dropped when there comes to be another.
    """

    def __init__(
        self, state: VmState, decoder: Decoder, assume_method: Callable[[int], Code | None]
    ) -> None:
        self._state = state
        self._decoder = decoder
        self._assume_method = assume_method
        self._budget = _INLINING_BUDGET
        self._callers: list[Routine] = []

    def plan(self, routine: Routine) -> Plan | None:
        """Returns an admitted routine's plan, or None if it cannot be compiled as things are."""
        code = routine.code
        if routine.length > MAX_NODES or routine.ref_base + routine.ref_registers > MAX_WORDS:
            return None
        if _width(code) > CALL_AREA_WORDS or self._decoder.traps(code):
            return None
        decoded = self._decoder.decoded(code)
        self._budget -= routine.length
        self._callers.append(routine)
        findings = [*map(self._find, decoded.instructions)]
        self._callers.pop()
        basis, latest = (findings, routine.account is not None), _latest.get(code)
        if latest is None or latest[0] != basis:
            latest = _latest[code] = basis, _make_plan(routine, decoded, findings)
        return latest[1]

    def _find(self, instruction: Instruction) -> _Finding:
        if instruction.callee is not None:
            return self._callee(instruction)
        name = instruction.name
        return self._known(name, instruction.constant) if SPECS[name].d == "member" else None

    def _known(self, name: str, member: int) -> tuple[int, bool]:
        """Returns a member's place if that is known, and whether the special function will do."""
        state = self._state
        if "global" in name:
            place = state.globals.layout.places.get(member, 0)
            return place, place != 0
        return state.shared.common_places.get(member, 0), not state.shared.has_watched

    def _callee(self, instruction: Instruction) -> tuple[Plan | KernelNative | Reach, int]:
        """Returns how a call is made, and which reference argument may be watched, or -1."""
        code = self._code_called(instruction)
        if code is None:
            return Reach.TABLE if instruction.name == "call_method" else Reach.INTERPRETER, -1
        if isinstance(code.native, KernelNative):
            return code.native, code.watched_argument if self._state.shared.has_watched else -1
        if code.native is not None or _width(code) > CALL_AREA_WORDS:
            return Reach.INTERPRETER, -1
        routine = self._state.routines.decoded(code)
        if routine is self._callers[0]:
            return Reach.ITSELF, -1
        is_small = routine.length <= min(_MAX_INLINED_NODES, self._budget)
        is_near = len(self._callers) <= _MAX_INLINING_DEPTH and routine not in self._callers
        inlined = is_small and is_near and self._admit(routine) and self.plan(routine)
        return inlined or Reach.TABLE, -1

    def _code_called(self, instruction: Instruction) -> Code | None:
        """Returns a call's one callee. It enters that in its table, so that a change is noticed."""
        state, callee = self._state, instruction.callee
        assert callee is not None
        if instruction.name == "call_method":
            return self._assume_method(callee.number)
        if instruction.name == "call":
            is_defined = state.function_codes[callee.number] is not None
            return calls.find_function(state, callee.number).code if is_defined else None
        routine = calls.method_or_none(state.layouts[callee.layout], callee.number)
        return routine.code if routine else None

    def _admit(self, routine: Routine) -> bool:
        """Admits a callee that has not run yet, unless that would open a user's account early."""
        if not routine.is_admitted:
            is_withdrawn = self._state.hooks.check_code(routine.code)
            routine.is_admitted = not is_withdrawn and routine.code.author == 0
        return routine.is_admitted


def _make_plan(routine: Routine, decoded: Decoded, findings: list[_Finding]) -> Plan:
    code, bases = routine.code, (0, routine.float_base, routine.ref_base)
    return Plan(
        tuple(map(_node, decoded.instructions, _kept_words(code, bases), findings)),
        tuple(sorted(decoded.entries)),
        tuple(code.handlers),
        _words_of(_lay_out(code.parameters, bases)),
        routine.float_base,
        routine.ref_base,
        routine.frame_bytes,
        code.has_this,
        code.is_block,
        code.removes_this,
        routine.account is not None,
    )


def _node(instruction: Instruction, kept: Words, finding: _Finding) -> Node:
    name, window, constant, width, target, callee, result, key_width, literal = instruction
    (reads, writes), call = _accessed(name, window, width, key_width), None
    place, is_special = 0, True
    if finding and callee is not None:
        arguments, (found, watched) = _lay_out(callee.parameters, window), finding
        watched_word = window[REFS] + watched if watched >= 0 else -1
        call = Call(found, arguments, (result, width), callee.layout, watched_word)
        reads, writes = word_set(*arguments[name == "new" :]), word_set(call.result)
    elif finding:
        place, is_special = finding[0], bool(finding[1])
    elif isinstance(literal, Code):
        reads = word_set(*_lay_out(literal.parameters, window))
    word = constant if literal is None else None
    return Node(
        name, *window, word, width, key_width, target, reads, writes, kept, call, place, is_special
    )


def _width(code: Code) -> int:
    return sum(each.width for each in code.parameters)


def word_set(*runs: Run) -> Words:
    words = 0
    for first, width in runs:
        words |= (1 << width) - 1 << first
    return words


def _words_of(runs: tuple[Run, ...]) -> tuple[int, ...]:
    return tuple(word for first, width in runs for word in range(first, first + width))


def _lay_out(types: tuple[Type, ...] | list[Type], starts: tuple[int, ...]) -> tuple[Run, ...]:
    """Gives values consecutive words, from `starts` in each register file."""
    tops, runs = list(starts), []
    for type in types:
        runs.append((tops[type.file], type.width))
        tops[type.file] += type.width
    return tuple(runs)


@lru_cache(4096)
def _accessed(name: str, window: tuple[int, ...], width: int, key_width: int) -> tuple[Words, ...]:
    """Returns the words that an instruction reads, and those that it writes."""
    operands = dict(zip("abc", window, strict=True))

    def run(access: Access) -> Run:
        varying = operands["c"] if name == "join" else key_width if access.letter == "k" else width
        return operands[access.operand], access.width or varying

    return tuple(word_set(*map(run, table[name])) for table in (READS, WRITES))


def _kept_words(code: Code, bases: tuple[int, ...]) -> list[Words]:
    """Returns for each instruction the words of `this`, its stack map and the variables in scope.

    No two variables in scope share a register, so each can be toggled on and off.
    """
    count = len(code.instructions)
    toggles = [0] * (count + 1)
    for each in code.locals:
        words = word_set((bases[each.type.file] + each.register, each.type.width))
        toggles[each.start] ^= words
        toggles[min(each.end, count)] ^= words
    scopes = zip(accumulate(toggles, xor), code.sites, strict=False)
    return [variables | (site.live_refs | code.has_this) << bases[-1] for variables, site in scopes]

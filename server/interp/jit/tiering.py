"""This module decides when a routine gets machine code, and drops that code when it is out of date.

A routine is compiled once the interpreter has spent about as long in it as LLVM will take. So code
that runs once never waits for LLVM, and no run is more than twice as slow as if it had known.

A served world must never wait for LLVM, which a hostile routine can keep for seconds. So it has
that run in the background, and makes only so many plans in a cycle.

Machine code assumes which functions its calls reach. While Python runs, no machine code is under
way, so when an assumption fails it is enough to forget all of it. Each routine that is still hot
then makes its plan again, and finds its old code under that unless the change concerns it.
"""

from collections import defaultdict
from collections.abc import Callable
from enum import Enum
from typing import Final
from weakref import WeakSet

from oris.server.interp.jit.compiled import MachineCode, PlanRecord, record_of
from oris.server.interp.jit.plan import Planner
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.decoder import Decoder
from oris.server.interp.vm.heap import Layout
from oris.server.interp.vm.natives import KernelNative
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.state import VmState


class Policy(Enum):
    """A policy says when to compile. No result depends on it, and tests try them all."""

    NEVER = "never"
    WHEN_HOT = "when hot"
    ALWAYS = "always"


POLICY = Policy.WHEN_HOT  # A world reads this as it is made.

# All these count the interpreter's steps.
_WARM_UP_STEPS: Final = 50_000  # Making a plan takes about as long as these.
_KNOWN_WARM_UP_STEPS: Final = 1_000  # These resolve most calls, on which its plan depends.
_COMPILE_STEPS: Final = 2_000_000  # Compiling takes as long as these,
_COMPILE_STEPS_PER_NODE: Final = 100_000  # and these for each instruction.
_SECOND_WORLD_DISCOUNT: Final = 20  # Source that a second world runs will likely run in many more.
_NEVER: Final = 1 << 60
PLANNED_NODES_PER_CYCLE: Final = 500  # A served world plans these in a cycle, in about 5 ms.

_known: Final = WeakSet[Code]()  # These have had machine code, in some world.


class Jit:
    """A JIT gives one world's hot routines their machine code."""

    def __init__(self, state: VmState, decoder: Decoder) -> None:
        self._state = state
        self._decoder = decoder
        self._policy = POLICY
        self._identity = object()
        self.planned_nodes = 0  # A served world's budget enforcer clears this after each cycle,
        self.on_worked: Callable[[], None] = lambda: None  # and charges nobody for the JIT's time.
        self._installed: dict[Routine, MachineCode] = {}
        self._resolved: defaultdict[int, WeakSet[Layout]] = defaultdict(WeakSet)  # By selector.
        self._assumed: dict[int, object] = {}  # What each selector must lead to.
        routines = state.routines
        routines.warm_up_steps = self._warm_up_steps
        routines.on_hot, routines.on_method_resolved = self._on_hot, self._on_method_resolved
        state.shared.on_assumption_broken = self._forget_all

    def _warm_up_steps(self, code: Code) -> int:
        if self._policy is not Policy.WHEN_HOT:
            return _NEVER if self._policy is Policy.NEVER else 0
        return _KNOWN_WARM_UP_STEPS if code in _known else _WARM_UP_STEPS

    def _on_hot(self, routine: Routine) -> None:
        is_served = self._state.limits.has_quotas() and self._policy is not Policy.ALWAYS
        if is_served and self.planned_nodes >= PLANNED_NODES_PER_CYCLE:
            routine.until_hot = 2 * _WARM_UP_STEPS
        else:
            self._promote(routine, is_served)
            self.on_worked()

    def _promote(self, routine: Routine, is_served: bool) -> None:
        """Installs the routine's machine code, or else says when to be asked again."""
        planner = Planner(self._state, self._decoder, self._assume_method)
        plan = planner.plan(routine) if routine.is_admitted else None
        if plan is None:
            _ask_again(routine, _NEVER)
            return
        record = record_of(plan)
        record.count_steps(routine.hot_after, self._identity)
        self.planned_nodes += record.size
        remaining = _steps_until_worth_compiling(record)
        if record.code is None and self._policy is Policy.WHEN_HOT and not is_served:
            record.look_in_cache(plan)
        if record.code is None and (remaining <= 0 or self._policy is Policy.ALWAYS):
            (record.compile_in_background if is_served else record.compile)(plan)
        if record.code is None:  # It is not worth compiling yet, or it waits for the background.
            _ask_again(routine, remaining if remaining > 0 else _COMPILE_STEPS)
        elif record.code.slot:
            routine.routine_slot, self._installed[routine] = record.code.slot, record.code
            _known.add(routine.code)
        else:  # The code table is full.
            _ask_again(routine, _NEVER)

    def _forget_all(self) -> None:
        for routine in self._installed:
            routine.routine_slot = 0
            routine.until_hot = routine.hot_after = self._warm_up_steps(routine.code)
        self._installed, self._assumed = {}, {}

    def _assume_method(self, selector: int) -> Code | None:
        """Returns the one method that a selector leads to, if it has or is likely to have one.

        Methods that several classes define are called through their tables, unless they are natives
        and only one has been used.
        """
        used = _distinct(
            selector, [each for each in self._resolved[selector] if each.entry(selector)[1]]
        )
        defined = used | _distinct(selector, list(self._state.classes.values()))
        is_native = all(code.native is not None for code in used.values())
        likely = used if is_native and len(defined) > 1 else defined
        if len(likely) != 1:
            return None
        ((self._assumed[selector], code),) = likely.items()
        return code

    def _on_method_resolved(self, layout: Layout, selector: int, code: Code) -> None:
        self._resolved[selector].add(layout)
        if self._assumed.get(selector, _identity(code)) is not _identity(code):
            self._forget_all()


def _ask_again(routine: Routine, latest: int) -> None:
    """Sets the next wait. A callee that has yet to run can change the plan, so none is endless."""
    waited = max(routine.hot_after, _KNOWN_WARM_UP_STEPS)
    routine.until_hot = routine.hot_after = min(8 * waited, latest)


def _steps_until_worth_compiling(record: PlanRecord) -> int:
    """Goes by all worlds' steps, or by a later world's own, so that the second does the most."""
    cost = _COMPILE_STEPS + _COMPILE_STEPS_PER_NODE * record.size
    if record.steps == record.latest_steps:
        return cost - record.steps
    return min(cost - record.steps, cost // _SECOND_WORLD_DISCOUNT - record.latest_steps)


def _identity(code: Code) -> object:
    """Returns what machine code calls for a code. Several natives may share one function."""
    return code.native if isinstance(code.native, KernelNative) else code


def _distinct(selector: int, layouts: list[Layout]) -> dict[object, Code]:
    codes = filter(None, (layout.method(selector) for layout in layouts))
    return {_identity(code): code for code in codes}

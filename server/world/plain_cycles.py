"""This module runs many cycles in one call of the kernel, for as long as they are plain.

A plain cycle has only turns, motion, collisions and `onCycleEnd`. The first that turns out to need
more is left in the middle, for `SingleWorld` to finish. Which of the two ran it never shows.
"""

from collections.abc import Callable
from typing import Final

from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.routine import Routine
from oris.server.kernel.directives import host
from oris.server.kernel.memory import CALLBACK_FLAG
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.types import u8
from oris.server.kernel.units import export
from oris.server.library.spatial import kinematics
from oris.server.runtime.environment import Environment
from oris.server.scheduler.turns import Turns
from oris.server.world.tasks import CallTask

# These are the phases of a cycle, in order.
TURNS: Final = 0
MOTION: Final = 1
COLLISIONS: Final = 2
CALLBACK: Final = 3  # It calls `onCycleEnd`.
GARBAGE: Final = 4
BUDGETS: Final = 5
BOUNDARY: Final = 6  # The cycle is over.

_CYCLE_WORK: Final = 10  # The fuel that even an idle cycle uses,
MOTION_WORK: Final = 10  # and that of moving one body.


class PlainCycles(Record):
    """This record is the kernel's loop over cycles.

    `is_still_plain` tells whether Python has nothing to do in the coming phases. Only Python's own
    code can change that, so it is asked only after compiled code has called some. `collide` goes on
    with that phase for some fuel, and returns the work that it did and whether the phase is over.
    """

    next_phase: int  # The first phase of the latest cycle that has not begun.
    may_collide: bool
    on_cycle_end: Routine | None
    call: Flow | None  # A call of that which has not ended.
    env: Environment
    turns: Turns

    def set_up(
        self, is_still_plain: Callable[[], bool], collide: Callable[[int], tuple[int, bool]]
    ) -> None:
        self._is_still_plain, self._collide = is_still_plain, collide

    def set_program(self, may_collide: bool, on_cycle_end: Code | None) -> None:
        self.may_collide = may_collide
        self.on_cycle_end = self.env.state.routines.decoded(on_cycle_end) if on_cycle_end else None

    def run(self, fuel: int, last: int, needs_flows: bool) -> int:
        """Runs cycles up to the `last`, and returns the fuel that is left.

        With `needs_flows` it stops after a cycle that leaves no flow able to run.
        """
        scheduler = self.env.scheduler
        shuffled = scheduler.mode.shuffled
        fuel = scheduler.run_compiled(fuel, lambda: self._run(last, needs_flows, shuffled))
        if (call := self.call) is not None:
            self.call = None
            scheduler.adopt_task(CallTask(call))
        return fuel

    @export
    def _run(self, last: int, needs_flows: bool, is_shuffled: bool) -> bool:
        """Returns whether the cycle in which it stops has turns left."""
        env, turns = self.env, self.turns
        self.at(Buffer[u8], CALLBACK_FLAG)[0] = 0
        while True:
            self.next_phase = MOTION
            turns.begin_cycle(is_shuffled)
            if turns.run():
                return True
            if not self._may_go_on():
                return False
            if env.space.moving_count > 0 and not self._move_bodies():
                return False
            if self.may_collide and not self._detect_collisions():
                return False
            self.next_phase = GARBAGE
            if self.on_cycle_end is not None and not self._call_back(self.on_cycle_end):
                return False
            if env.until_collection <= 0:
                return False
            self.next_phase = BOUNDARY
            turns.fuel -= _CYCLE_WORK
            if env.clock.cycle >= last or not turns.may_go_on():
                return False
            if needs_flows and not env.flow_table.can_run_again():
                return False

    def _move_bodies(self) -> bool:
        """Moves the bodies unless some have reflex links, and tells whether the cycle is plain."""
        env = self.env
        if kinematics.has_watched_mover(env.space):
            return False
        self.turns.fuel -= MOTION_WORK * env.space.moving_count
        kinematics.integrate(env)
        self.next_phase = COLLISIONS
        return self._may_go_on()

    @host
    def _detect_collisions(self) -> bool:
        work, is_over = self._collide(self.turns.fuel)
        self.turns.fuel -= work
        self.next_phase = CALLBACK if is_over else COLLISIONS
        return is_over

    def _call_back(self, routine: Routine) -> bool:
        """Calls a function as a system task would, and tells whether the cycle is still plain."""
        self.call = flow = self.env.flow_table.new_call(routine)
        self.env.flow_table.assign_number(flow)
        if not self.turns.run_alone(flow):
            return False
        self.call = None
        return self._may_go_on()

    def _may_go_on(self) -> bool:
        self.env.state.current = None
        if self.turns.must_pause:
            return False
        flag = self.at(Buffer[u8], CALLBACK_FLAG)
        if flag[0] == 0:
            return True
        is_plain = self._ask_python()
        flag[0] = 0
        return is_plain

    @host
    def _ask_python(self) -> bool:
        return self._is_still_plain()

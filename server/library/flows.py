"""This module has the natives for flows, time and the scheduler's modes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Final, TypeAlias

from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import SUSPENDED, Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.kernel.directives import noinline
from oris.server.kernel.lists import List
from oris.server.runtime.environment import Environment
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.regions import NEEDS_REAL_TIME, WHILE_LOADING, InRegion, RemoteFlows
from oris.server.runtime.topic import Topic
from oris.server.scheduler.clock import Clock
from oris.server.scheduler.flow_table import FlowTable
from oris.server.scheduler.scheduler import SchedulingMode

topic: Final = Topic("flow", "Flows and time")

MIN_STEP: Final = 1e-9  # A cycle's step is within these, in seconds.
MAX_STEP: Final = 1e12
WAIT_WORK: Final = 20  # Beginning and ending a wait cost this many micro-instructions.
_FLOW_WORK: Final = 10  # Finding a flow costs this many.
_MAX_CYCLES: Final = 1 << 52  # A longer wait would end in a cycle that a float cannot hold.
_FlowNative: TypeAlias = Callable[[FlowTable, int], None]
# Only the host may change a world's setting, and with regions only while the world loads.
_setting: Final = partial(topic.native, host_only=True, in_region=WHILE_LOADING)


@topic.kernel("void yield()", "Ends this flow's turn.")
def yield_turn(table: FlowTable) -> None:
    table.yield_turn(table.state.running())


@topic.kernel("int getClock()", "The cycle: 0 while loading, and 1 in the first.")
def get_clock(clock: Clock) -> int:
    return clock.cycle


@topic.kernel("float getStep()", "The seconds of world time that each cycle adds.")
def get_step(clock: Clock) -> float:
    return clock.step


@_setting("void setStep(float seconds)", "Sets it. It starts at 1/30.")
def set_step(env: Environment, seconds: float) -> None:
    if not MIN_STEP <= seconds <= MAX_STEP:
        raise Fault(f"a step is from {MIN_STEP} to {MAX_STEP:g} seconds, found {seconds!r}")
    env.clock.set_step(seconds)


@topic.kernel("float getTime()", "World time in milliseconds.")
def get_time(clock: Clock) -> float:
    return clock.time()


@topic.native(
    "float getWallTime()",
    "Physical milliseconds since 1970. It makes runs differ.",
    in_region=NEEDS_REAL_TIME,
)
def get_wall_time(env: Environment, external: ExternalIO) -> float:
    env.state.spend(200)
    return float(external.ask("time"))


@topic.kernel("void waitCycles(int count)", "Goes on that many cycles later. 1 is `yield()`.")
def wait_cycles(table: FlowTable, count: int) -> None:
    if count < 0:
        raise Fault(f"cannot wait {count} cycles")
    if count == 1:  # 0 does not wait at all.
        table.yield_turn(table.state.running())
    elif count > 1:
        table.state.spend_little(WAIT_WORK)
        table.wait_for_cycle(table.state.running(), table.clock.cycle + min(count, _MAX_CYCLES))


@topic.kernel(
    "void sleep(float ms)", "Goes on in the first later cycle at or past that much world time."
)
def sleep(table: FlowTable, milliseconds: float) -> None:
    table.state.spend_little(WAIT_WORK)
    table.wait(table.state.running(), None, deadline_after(table.clock, milliseconds))


@topic.kernel("float _deadline(float ms)")
def deadline_after(clock: Clock, milliseconds: float) -> float:
    if math.isnan(milliseconds):
        raise Fault("cannot wait for nan milliseconds")
    return clock.time() + milliseconds


@topic.kernel("int getFlow()", "This flow's number.")
def get_flow(state: VmState) -> int:
    return state.running().number


def _is_flow_alive_anywhere(env: Environment, remote: RemoteFlows, number: int) -> bool:
    return number in env.flow_table.flows or remote.has(number)


@topic.kernel(
    "bool isFlowAlive(int flow)",
    "Whether it has started and not yet ended.",
    in_region=InRegion(implementation=_is_flow_alive_anywhere, uses=(Environment, RemoteFlows)),
)
def is_flow_alive(table: FlowTable, number: int) -> bool:
    return _find_flow(table, number) is not None


@noinline
def _find_flow(table: FlowTable, number: int) -> Flow | None:
    table.state.spend_little(_FLOW_WORK)
    return table.flows.get(number)


def _local_flow_native(signature: str, doc: str) -> Callable[[_FlowNative], _FlowNative]:
    """Declares a native that acts on a flow, and so refuses one that is in another region."""

    def declare(native: _FlowNative) -> _FlowNative:
        def in_region(env: Environment, remote: RemoteFlows, number: int) -> None:
            if number not in env.flow_table.flows and remote.has(number):
                raise Fault(f"flow {number} is in another region: send its owner a message")
            native(env.flow_table, number)

        declared = InRegion(implementation=in_region, uses=(Environment, RemoteFlows))
        return topic.kernel(signature, doc, in_region=declared)(native)

    return declare


@_local_flow_native(
    "void suspendFlow(int flow)", "Takes its turns away. A flow that has ended is passed over."
)
def suspend_flow(table: FlowTable, number: int) -> None:
    if (flow := _find_flow(table, number)) is not None:
        table.suspend(flow)


@_local_flow_native(
    "void resumeFlow(int flow)", "Gives them back from the next cycle. A wait goes on."
)
def resume_flow(table: FlowTable, number: int) -> None:
    if (flow := _find_flow(table, number)) is not None:
        table.unblock(flow, SUSPENDED)


@_local_flow_native("void killFlow(int flow)", "Ends it. A `main` stays ended until `restart()`.")
def kill_flow(table: FlowTable, number: int) -> None:
    table.state.require_stack()
    if (flow := _find_flow(table, number)) is not None:
        table.end(flow)


@noinline
def _flows_of(table: FlowTable, instance: Instance) -> List[Flow]:
    flows = table.flows_of(instance)
    table.state.spend_little(_FLOW_WORK + 2 * len(flows))
    return flows


@topic.kernel(
    "void Object::suspend()", "Suspends all its flows, and those that it starts meanwhile."
)
def suspend(table: FlowTable, this: Instance) -> None:
    flows = _flows_of(table, this)
    for flow in flows:
        table.require_may_wait(flow)
    this.suspended = True
    for flow in flows:
        table.suspend(flow)


@topic.kernel("void Object::resume()", "Resumes all its flows.")
def resume(table: FlowTable, this: Instance) -> None:
    this.suspended = False
    for flow in _flows_of(table, this):
        table.unblock(flow, SUSPENDED)


@topic.native(
    "void Object::restart()",
    "Starts a `main` that died or was killed. A live one goes on.",
)
def restart(failures: FailureTracker, this: Instance) -> None:
    failures.restart_main(this)


def _set_turns(env: Environment, quantum: int, slice: float) -> None:
    """Limits each turn, from the next cycle, to `quantum` micro-instructions and `slice` ms.

    `UNLIMITED` and 0.0 mean no limit.
    """
    env.scheduler.next_mode = SchedulingMode(quantum, slice, env.scheduler.next_mode.shuffled)


@_setting(
    "void setCooperative()",
    "From the next cycle, a turn ends only at `yield()`, a wait or the end of `main`. The default.",
)
def set_cooperative(env: Environment) -> None:
    _set_turns(env, UNLIMITED, 0.0)


@topic.native(
    "void setPreemptive(float ms)",
    "It also ends after that much physical time.",
    host_only=True,
    in_region=NEEDS_REAL_TIME,
)
def set_preemptive(env: Environment, milliseconds: float) -> None:
    if not milliseconds > 0.0:
        raise Fault(f"a time slice must be above 0 ms, found {milliseconds!r}")
    _set_turns(env, UNLIMITED, milliseconds)


@_setting("void setDeepParallel(int count)", "It also ends after that many micro-instructions.")
def set_deep_parallel(env: Environment, count: int) -> None:
    if count < 1:
        raise Fault(f"a turn needs at least 1 micro-instruction, found {count}")
    _set_turns(env, min(count, UNLIMITED), 0.0)


@_setting(
    "void setRandomOrder(bool random)",
    "From the next cycle, turns come in a fresh shuffle (the default), or in order of creation.",
)
def set_random_order(env: Environment, shuffled: bool) -> None:
    mode = env.scheduler.next_mode
    env.scheduler.next_mode = SchedulingMode(mode.quantum, mode.slice, shuffled)

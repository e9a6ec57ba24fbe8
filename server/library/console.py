"""This module has the natives that print, plot, record data, fail and end the run."""

from oris.protocol.events import EVERYONE, Plotted
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.intrinsics import bits_of
from oris.server.runtime.buffered_recorder import (
    BOOL_CELL,
    FLOAT_CELL,
    INT_CELL,
    TEXT_CELL,
    BufferedRecorder,
)
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.print_buffer import PrintBuffer
from oris.server.runtime.recorder import RowRecorder, require_short, store
from oris.server.runtime.topic import Topic

topic = Topic("console", "Output and results")

_PRINT_WORK = 20
_SEARCH_WORK = 1000  # This is the price of a print whose author Python must look for.


@topic.kernel("void print(any... values)", "Writes the values, with nothing between them.")
def print_values(state: VmState, text: Text) -> None:
    _print(state, text, False)


@topic.kernel("void println(any... values)", "The same, and ends the line.")
def print_line(state: VmState, text: Text) -> None:
    _print(state, text, True)


@noinline
def _print(state: VmState, text: Text, ends_line: bool) -> None:
    """Looks for the output's author only if that may be other than the host."""
    may_be_users = state.has_users or state.running().authority != 0
    if may_be_users:
        state.require_stack()
    state.spend((_SEARCH_WORK if may_be_users else _PRINT_WORK) + text.byte_count // 8)
    if may_be_users:
        _print_as_author(state.singleton(Environment), text, ends_line)
    else:
        state.singleton(PrintBuffer).write(text, ends_line)


@host
def _print_as_author(env: Environment, text: Text, ends_line: bool) -> None:
    env.singleton(PrintBuffer).events.write(env.author().author, str(text) + "\n" * ends_line)


@topic.kernel("void error(any... text)", "Ends this flow with a run-time error.")
def error(text: Text) -> None:
    raise Fault(str(text))


@topic.kernel("void assert(bool condition, any... text)", "An error, unless the condition holds.")
def assert_that(condition: bool, text: Text) -> None:
    if not condition:
        raise Fault(f"assertion failed: {text}" if text.length else "assertion failed")


@topic.native("void exit(int status = 0)", "Ends the run at once.", host_only=True)
def exit_run(env: Environment, status: int) -> None:
    # The operating system keeps 8 bits, which must not turn a failure into a success.
    env.exit_status = status & 255 or int(status != 0)
    env.scheduler.stop()


@topic.native(
    "void plot(string chart, string series, float value)",
    "Adds a point, at this cycle, to a curve that every user sees.",
)
def plot(env: Environment, events: EventQueue, chart: str, series: str, value: float) -> None:
    require_short(chart)
    require_short(series)
    env.state.spend(100)
    events.send(EVERYONE, Plotted(chart, series, env.clock.cycle, value))


@topic.kernel("void record(string column, int value)")
def record_int(recorder: BufferedRecorder, column: Text, value: int) -> None:
    recorder.add(None, column, INT_CELL, value)


@topic.kernel("void record(string column, float value)")
def record_float(recorder: BufferedRecorder, column: Text, value: float) -> None:
    recorder.add(None, column, FLOAT_CELL, bits_of(value))


@topic.kernel("void record(string column, bool value)")
def record_bool(recorder: BufferedRecorder, column: Text, value: bool) -> None:
    recorder.add(None, column, BOOL_CELL, int(value))


@topic.kernel(
    "void record(string column, any... value)",
    "Fills a cell in this cycle's row of the run's table. The last write wins.",
)
def record_text(recorder: BufferedRecorder, column: Text, value: Text) -> None:
    recorder.add(None, column, TEXT_CELL, value.address)


@topic.kernel("void record(Object agent, string column, int value)")
def record_int_for(
    recorder: BufferedRecorder, agent: Instance | None, column: Text, value: int
) -> None:
    recorder.add(require_alive(agent, "the agent"), column, INT_CELL, value)


@topic.kernel("void record(Object agent, string column, float value)")
def record_float_for(
    recorder: BufferedRecorder, agent: Instance | None, column: Text, value: float
) -> None:
    recorder.add(require_alive(agent, "the agent"), column, FLOAT_CELL, bits_of(value))


@topic.kernel("void record(Object agent, string column, bool value)")
def record_bool_for(
    recorder: BufferedRecorder, agent: Instance | None, column: Text, value: bool
) -> None:
    recorder.add(require_alive(agent, "the agent"), column, BOOL_CELL, int(value))


@topic.kernel(
    "void record(Object agent, string column, any... value)",
    "The same in the agents' table, which has a row for each agent in each cycle.",
)
def record_text_for(
    recorder: BufferedRecorder, agent: Instance | None, column: Text, value: Text
) -> None:
    recorder.add(require_alive(agent, "the agent"), column, TEXT_CELL, value.address)


@topic.native("void result(string name, any... value)", "Sets one of the run's outcomes.")
@topic.native("void result(string name, bool value)")
@topic.native("void result(string name, float value)")
@topic.native("void result(string name, int value)")
def result(env: Environment, recorder: RowRecorder, name: str, value: object) -> None:
    env.state.charge(ENTRY_BYTES)
    store(recorder.results, require_short(name), value)

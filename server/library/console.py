"""This module has the natives that print, plot, record data, fail and end the run."""

from collections.abc import Callable

from oris.protocol.events import EVERYONE, Plotted
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.recorder import RowRecorder
from oris.server.runtime.topic import Topic

topic = Topic("console", "Output and results")

MAX_NAMES = 10_000  # A row may have this many columns, and a run this many results.
MAX_NAME_LENGTH = 200


@topic.native("void print(any... values)", "Writes the values, with nothing between them.")
def print_values(env: Environment, events: EventQueue, text: str) -> None:
    env.state.spend(100 + len(text) // 8)
    events.write(env.author().author, text)


@topic.native("void println(any... values)", "The same, and ends the line.")
def print_line(env: Environment, events: EventQueue, text: str) -> None:
    print_values(env, events, text + "\n")


@topic.native("void error(any... text)", "Ends this flow with a run-time error.")
def error(text: str) -> None:
    raise Fault(text)


@topic.native("void assert(bool condition, any... text)", "An error, unless the condition holds.")
def assert_that(condition: bool, text: str) -> None:
    if not condition:
        raise Fault(f"assertion failed: {text}" if text else "assertion failed")


@topic.native("void exit(int status = 0)", "Ends the run at once.", host_only=True)
def exit_run(env: Environment, status: int) -> None:
    # The operating system keeps 8 bits, which must not turn a failure into a success.
    env.exit_status = status & 255 or int(status != 0)
    env.scheduler.stop()


def _require_short(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise Fault(f"a name may have {MAX_NAME_LENGTH} characters, and this has {len(name)}")


@topic.native(
    "void plot(string chart, string series, float value)",
    "Adds a point, at this cycle, to a curve that every user sees.",
)
def plot(env: Environment, events: EventQueue, chart: str, series: str, value: float) -> None:
    _require_short(chart)
    _require_short(series)
    env.state.spend(100)
    events.send(EVERYONE, Plotted(chart, series, env.clock.cycle, value))


def _store(env: Environment, table: dict[str, object], name: str, value: object) -> None:
    _require_short(name)
    if name not in table and len(table) >= MAX_NAMES:
        raise Fault(f"there are {MAX_NAMES} names already, which is the limit")
    env.state.charge(ENTRY_BYTES)
    table[name] = value


def record(env: Environment, recorder: RowRecorder, column: str, value: object) -> None:
    _store(env, recorder.row, column, value)


def record_for(
    env: Environment, recorder: RowRecorder, agent: Instance | None, column: str, value: object
) -> None:
    rows, name = recorder.agent_rows, require_alive(agent, "the agent").name
    row = rows.get(name, {})
    _store(env, row, column, value)
    rows[name] = row


def result(env: Environment, recorder: RowRecorder, name: str, value: object) -> None:
    _store(env, recorder.results, name, value)


def _add_overloads(signature: str, doc: str, function: Callable[..., None]) -> None:
    """Declares a native for each type of value. The manual has the text once, on the last."""
    for type in ("int", "float", "bool", "any..."):
        topic.add(signature.format(type), doc if type == "any..." else "", function)


_add_overloads(
    "void record(string column, {} value)",
    "Fills a cell in this cycle's row of the run's table. The last write wins.",
    record,
)
_add_overloads(
    "void record(Object agent, string column, {} value)",
    "The same in the agents' table, which has a row for each agent in each cycle.",
    record_for,
)
_add_overloads("void result(string name, {} value)", "Sets one of the run's outcomes.", result)

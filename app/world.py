"""This module has `oris.World`, which runs a world in this process, for scripts and notebooks."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from oris import natives
from oris.common.errors import OrisError, cause_of
from oris.loader import load_spec
from oris.output import terminal
from oris.output.failures import FailureCollector
from oris.output.tables import AGENT, CLOCK, Row, agent_rows, import_data_extra, world_rows
from oris.protocol.errors import CodeError, RunError, check_answer
from oris.protocol.events import HOST, Answer, Diagnostic, Event, Failure
from oris.protocol.intents import Evaluate, Submit
from oris.protocol.values import as_texts, whole_number
from oris.server.world.loading.overwritten_settings import SettingWatcher
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.simulation import Simulation
from oris.server.world.snapshot.envelope import SnapshotError
from oris.server.world.world import SingleWorld
from oris.system.external import SystemSource
from oris.system.files import replace_file
from oris.system.gc_tuning import infrequent_gc
from oris.system.signals import defer_interrupt

if TYPE_CHECKING:
    from pandas import DataFrame
    from PIL.Image import Image

PathName = str | os.PathLike[str]
_FUEL = 10_000_000  # The output and Ctrl+C are attended to after this many micro-instructions.
_FOR_EVER = 1 << 62  # No run reaches this cycle.
Report = Callable[[Event], None]


class World:
    """A World is an oRis world that Python code steps, edits and reads.

    A new one is empty, and reads files in the current folder. Its output and errors go to `report`,
    or are printed. `step` and `run` raise run-time errors if `raise_errors` is true, as it is with
    no `report`.
    """

    def __init__(
        self, seed: int = 0, *, report: Report | None = None, raise_errors: bool | None = None
    ) -> None:
        external, spec = SystemSource(Path.cwd()), WorldSpec(seed=whole_number(seed, "a seed"))
        self._init_reporting(report, raise_errors)
        self._start(SingleWorld.from_spec(spec, external, natives.plugins()), external)

    def _init_reporting(self, report: Report | None, raise_errors: bool | None) -> Self:
        self.report = terminal.report if report is None else report
        self.raise_errors = report is None if raise_errors is None else raise_errors
        self._failures = FailureCollector()  # `step` and `run` empty it as they end.
        self._settings = SettingWatcher()
        self._refuses_lost_settings = True
        return self

    def _start(self, world: Simulation, external: SystemSource) -> Self:
        self.engine = world
        self.lockstep = False  # Each cycle waits for every blocking call, so that runs repeat.
        self._external = external
        self._rows: list[Row] = []
        self._agent_rows: list[Row] = []
        self._answer = Answer(0)  # It is the answer to the latest request, or else an empty one.
        self._unfinished: Callable[[int], bool] | None = None  # Ctrl+C may leave work here.
        world.recorder.on_rows = self._store_rows
        self._drive(world.apply_inputs)
        return self

    def _store_rows(self, clock: int, row: Row, agents: Mapping[str, Row]) -> None:
        self._rows += world_rows(clock, row)
        self._agent_rows += agent_rows(clock, agents)

    @classmethod
    def open(
        cls,
        *world: PathName,
        seed: int | None = None,
        set: Mapping[str, object] | None = None,
        allow_read: Sequence[PathName] = (),
        report: Report | None = None,
        raise_errors: bool | None = None,
    ) -> Self:
        """Opens `.ors` files, a `world.xml`, or a bundled world by name. `set` is as `--set`."""
        if not world:
            raise OrisError("name the world's files, or a bundled world")
        seed = None if seed is None else whole_number(seed, "a seed")
        spec, external = load_spec(world, seed, as_texts(set), allow_read)
        return cls.from_spec(spec, external, report, raise_errors)

    @classmethod
    def from_spec(
        cls,
        spec: WorldSpec,
        external: SystemSource,
        report: Report | None,
        raise_errors: bool | None = None,
        refuses_lost_settings: bool = True,
    ) -> Self:
        """Opens a world from its specification.

        A setting is lost if the program overwrites it before reading it. A sweep turns off
        `refuses_lost_settings`, since it judges all its runs' settings together.
        """
        opened = SingleWorld.from_spec(replace(spec, is_closed=True), external, natives.plugins())
        world = cls.__new__(cls)._init_reporting(report, raise_errors)
        world._refuses_lost_settings = refuses_lost_settings
        world._settings.watch(opened.env, spec.overrides)
        world._start(opened, external)._refuse_lost_settings(has_ended=False)
        if spec.split and world.exit_status is None:
            from oris.server.regions.split_world import SplitWorld
            from oris.workers import worker_factory

            world._settings.stop()  # The regions run copies of the world.
            world._start(SplitWorld.divide(opened, spec.split, worker_factory.get()), external)
        return world

    @classmethod
    def load(
        cls, path: PathName, *, report: Report | None = None, raise_errors: bool | None = None
    ) -> Self:
        """Opens a file that `save` wrote. Any new file that the world reads is sought beside it."""
        from oris.server.store.snapshots import open_snapshot
        from oris.workers import worker_factory

        external, plugins = SystemSource(Path(path).parent), natives.plugins()
        try:
            data = Path(path).read_bytes()
            restored, notes, _ = open_snapshot(data, external, plugins, worker_factory.get())
        except (OSError, SnapshotError) as error:
            raise OrisError(f"cannot load {path}: {cause_of(error)}") from None
        if notes:
            lines = [f"{path} is from another version of oris:", *notes]
            warnings.warn("\n".join(lines), stacklevel=2)
        world = cls.__new__(cls)._init_reporting(report, raise_errors)._start(restored, external)
        restored.go_live(external)
        return world

    @property
    def clock(self) -> int:
        return self.engine.clock

    @property
    def exit_status(self) -> int | None:
        """Returns None until the program calls `exit`, after which `step` does nothing."""
        return self.engine.exit_status

    @property
    def table(self) -> list[Row]:
        """Returns what `record` wrote, with a row for each cycle that wrote anything."""
        return [*self._rows, *world_rows(self.clock, self.engine.recorder.row)]

    @property
    def agent_table(self) -> list[Row]:
        """Returns what `record` wrote for agents, with a row for each agent and cycle."""
        return [*self._agent_rows, *agent_rows(self.clock, self.engine.recorder.agent_rows)]

    def dataframe(self) -> "DataFrame":
        """Returns `table` for pandas, indexed by cycle."""
        return _dataframe(self.table, [CLOCK])

    def agent_dataframe(self) -> "DataFrame":
        """Returns `agent_table` for pandas, indexed by cycle and agent."""
        return _dataframe(self.agent_table, [CLOCK, AGENT])

    @property
    def results(self) -> dict[str, object]:
        """Returns what `result` wrote."""
        return dict(self.engine.recorder.results)

    def allow(self, *bridges: str) -> Self:
        """Turns bridges on as `--allow` does, as in `world.allow("prolog", "files=data")`."""
        for name, allowed in natives.allowances(bridges).items():
            self._external.allowed.setdefault(name, []).extend(allowed)
        return self

    def close(self) -> None:
        """Ends its bridges' calls, connections and processes, as collecting the world would."""
        self._external.close()
        self.engine.close()

    def parse(self, text: str, source: str = "<edit>") -> None:
        """Applies an edit. Raises `CodeError` if it is refused, and `RunError` if a block fails."""
        self._ask(Submit(0, text, source))

    def eval(self, text: str) -> Any:
        """Evaluates oRis code, and returns its value.

        An instance or an enum's value comes as its name, and a vector as a tuple.
        """
        return self._ask(Evaluate(0, text)).value

    def step(self, cycles: int = 1) -> None:
        """Runs that many cycles, and then raises `RunError` if a flow has failed."""
        end = self.clock + whole_number(cycles, "a number of cycles")
        with infrequent_gc():
            while self.clock < end and self.exit_status is None:
                self._run_cycles(end, needs_flows=False)
        self._raise_failures()
        self._refuse_lost_settings(has_ended=False)

    def run(
        self,
        cycles: int | None = None,
        after_cycle: Callable[[], None] | None = None,
        *,
        on_progress: Callable[[], None] = lambda: None,
        stop_on_error: bool = False,
    ) -> None:
        """Runs as `oris run` does, then calls `onRunEnd`, and then raises as `step` does.

        `on_progress` is called between cycles, but only every 5 to 20 ms if those are short.
        That lets them run much faster than `after_cycle` does.
        """
        limit = _FOR_EVER if cycles is None else whole_number(cycles, "a number of cycles")
        end, goes_on_without_flows = self.clock + limit, False
        with infrequent_gc():
            while self.clock < end and self.exit_status is None:
                if stop_on_error and self._failures:
                    break
                if not (goes_on_without_flows or self._has_flows()):
                    # This looks at every body, so it is asked only once.
                    goes_on_without_flows = self._needs_no_flows(has_limit=cycles is not None)
                    if not goes_on_without_flows:
                        break
                self._run_cycles(self.clock + 1 if after_cycle else end, not goes_on_without_flows)
                if after_cycle:
                    after_cycle()
                on_progress()
        self.engine.finish()
        self._drive(self.engine.apply_inputs)
        self._raise_failures()
        self._refuse_lost_settings(has_ended=True)

    def _has_flows(self) -> bool:
        return self.engine.can_run_again() or self._external.pending_calls > 0

    def _needs_no_flows(self, has_limit: bool) -> bool:
        """Says whether the run continues although no flow can run.

        With a limit of cycles, it does if anything can still change, as by motion or `onCycleEnd`.
        With none, that might never end, so it does only if it has not begun and `onCycleEnd` may
        call `exit`.
        """
        if has_limit:
            return self.engine.can_change()
        return self.clock == 0 and self.engine.exits_at_cycle_end()

    def _run_cycles(self, last: int, needs_flows: bool) -> None:
        """Runs one cycle, or several up to the `last` if nothing needs attention between them."""
        if self._external.pending_calls:
            is_idle = not self.engine.can_run_again()
            self._external.wait_for_calls(is_idle=is_idle, lockstep=self.lockstep)
            self._drive(self.engine.advance)
        else:
            last = min(last, _FOR_EVER)
            self._drive(lambda fuel: self.engine.advance_many(fuel, last, needs_flows))

    def _raise_failures(self) -> None:
        failures = self._failures.take()
        if failures and self.raise_errors:
            raise RunError(failures)

    def lost_settings(self) -> dict[str, Diagnostic]:
        """Returns each setting that the run has overwritten before anything read it."""
        return self._settings.lost(has_ended=True)

    def _refuse_lost_settings(self, has_ended: bool) -> None:
        """Raises for lost settings, unless a flow has failed, which might have read them."""
        lost = self._settings.lost(has_ended)
        if lost and self._refuses_lost_settings and not self.engine.failure_count:
            self._refuses_lost_settings = False  # A caller who catches this may go on.
            raise CodeError([*lost.values()])

    def image(self, width: int = 960, height: int = 540) -> "Image":
        """Draws the world as a spectator would see it now. It needs OpenGL, and no display."""
        width, height = whole_number(width, "a width"), whole_number(height, "a height")
        if min(width, height) < 1:
            raise OrisError(f"an image is at least 1 pixel a side, found {width} by {height}")
        from oris.output.video import render_image

        self._finish_interrupted()
        return render_image(self.engine, (width, height))

    def __repr__(self) -> str:
        return f"<oris.World at cycle {self.clock}>"

    def _repr_png_(self) -> bytes | None:
        """Returns the image that a notebook shows, or None with no OpenGL."""
        try:
            return self.image()._repr_png_()
        except (OrisError, ImportError):
            return None

    def has_read(self, path: Path) -> bool:
        """Says whether that file is one of the world's includes, models or tables."""
        folder, names = self._external.folder or Path(), self.engine.content.hashes
        return path.resolve() in ((folder / name).resolve() for name in names)

    def digest(self) -> str:
        self._finish_interrupted()
        return self.engine.digest()

    def save(self, path: PathName) -> None:
        self._finish_interrupted()
        replace_file(Path(path), self.engine.save())

    def _ask(self, request: Submit | Evaluate) -> Answer:
        """Posts a request as the host, applies it, and returns its answer, or raises its error."""
        self._finish_interrupted()
        self._settings.stop()  # A caller who changes a setting by hand means to.
        self._answer = Answer(0)
        self.engine.reopen()  # Code may still be evaluated after `exit`.
        self.engine.post(HOST, request)
        self._drive(self.engine.apply_inputs)
        return check_answer(self._answer)

    @property
    def is_interrupted(self) -> bool:
        """Says whether Ctrl+C has left a cycle or a request unfinished."""
        return self._unfinished is not None

    def _finish_interrupted(self) -> None:
        """Completes what Ctrl+C cut short, since nothing else may happen in mid-cycle."""
        if self._unfinished is not None:
            self._drive(self._unfinished)

    def _drive(self, work: Callable[[int], bool]) -> None:
        """Calls `work` with fuel until it returns True, and reports the events after each call."""
        self._unfinished = work
        while self._unfinished is not None:
            with defer_interrupt():
                if work(_FUEL):
                    self._unfinished = None
            for _, event in self.engine.take_events():
                if isinstance(event, Failure):
                    self._failures.add(event)
                if isinstance(event, Answer):
                    self._answer = event
                else:
                    self.report(event)


def _dataframe(rows: list[Row], index: list[str]) -> "DataFrame":
    pandas = import_data_extra("pandas", "a DataFrame")
    return pandas.DataFrame(rows, columns=None if rows else index).set_index(index)

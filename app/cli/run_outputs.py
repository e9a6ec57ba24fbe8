"""This module has what `oris run` shows and writes while its world runs."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from oris.common.errors import OrisError
from oris.output.backups import OutputBackups, backed_up
from oris.output.progress import ProgressBar
from oris.output.tables import AGENT, CLOCK, Row, TableWriter, agent_rows, open_table, world_rows
from oris.output.terminal import Reporter, tell
from oris.protocol.events import Event, Output, Plotted
from oris.sweeps import holds_sweep
from oris.system.external import SystemSource

if TYPE_CHECKING:
    from oris.output.curves import RunCurves
    from oris.world import World


class RunOutputs:
    """The outputs are a run's tables, figure, progress bar and printed text.

    They are made before the world, so that a bad path is refused before anything runs.
    """

    def __init__(
        self,
        cycles: int | None,
        csv: Path | None,
        parquet: Path | None,
        agents: Path | None,
        plot: Path | None,
        video: Path | None,
    ) -> None:
        self._paths = [path for path in (csv, parquet, agents, plot, video) if path]
        require_distinct(self._paths)
        for path in self._paths:
            if holds_sweep(path):
                raise OrisError(f"{path} holds a sweep: choose another file, or delete that one")
        self._tables = [open_table(csv, [CLOCK])] if csv else []
        self._tables += [open_table(parquet, [CLOCK], is_parquet=True)] if parquet else []
        self._agents = open_table(agents, [CLOCK, AGENT]) if agents else None
        self._has_rows = self._has_agents = False
        self._plot = plot
        self._curves: RunCurves | None = None
        if plot:
            from oris.output import curves, figures

            figures.require_figure_path(plot)
            self._curves = curves.RunCurves()
        self._bar = ProgressBar("cycles", cycles)
        self.reporter = Reporter()
        self._bar_must_wait = False  # The program's output has left a line open.
        self._backups = OutputBackups()

    @contextmanager
    def hide_old_files(self) -> Iterator[type[SystemSource]]:
        """Moves old outputs aside for the block.

        It yields a subclass of `SystemSource` that puts back any of them that the world reads.
        """
        with backed_up(*self._paths) as backups:
            self._backups = backups

            class _Restoring(SystemSource):
                def __init__(self, folder: Path, readable: Sequence[Path]) -> None:
                    super().__init__(folder, readable)
                    self.note_file = lambda name, use: backups.restore(folder / name)

                def read(self, name: str) -> bytes | str:
                    self.note_file(name, "read")
                    return super().read(name)

            yield _Restoring

    def report(self, event: Event) -> None:
        if isinstance(event, Plotted):
            if self._curves:
                self._curves.add_point(event)
            return
        if not isinstance(event, Output):
            self._bar.hide()
        elif event.text and sys.stdout.isatty():
            self._bar.hide()
            self._bar_must_wait = not event.text.endswith("\n")  # The bar would erase it.
        self.reporter(event)

    def show_progress(self, clock: int) -> None:
        if not self._bar_must_wait:
            self._bar.show(clock)

    @contextmanager
    def recording(self, world: "World", title: str) -> Iterator[None]:
        """Writes the world's rows during the block. The files have them however the block ends."""

        def require_unread() -> None:
            for path in self._paths:
                if world.has_read(path):
                    raise OrisError(f"{path} would be replaced, and the world reads it")

        def add_last_rows() -> None:
            if not world.is_interrupted:  # Otherwise they are only some of their cycle's.
                world.engine.recorder.flush(world.clock)

        def add(clock: int, row: Row, agents: Mapping[str, Row]) -> None:
            starts_a_file = (row and not self._has_rows) or (agents and not self._has_agents)
            if starts_a_file:
                require_unread()
            self._add(clock, row, agents)
            if starts_a_file:
                self._backups.copy_modes()

        def close(table: TableWriter) -> None:
            require_unread()
            table.close()

        def draw() -> None:
            if self._curves and self._plot:
                require_unread()
                self._curves.draw(self._plot, title)

        require_unread()
        world.engine.recorder.on_rows = add
        with ExitStack() as stack:  # The callbacks run last first.
            stack.callback(draw)
            for table in filter(None, [*self._tables, self._agents]):
                stack.callback(close, table)
            stack.callback(add_last_rows)
            stack.callback(self._bar.hide)
            yield
        if self._agents and not self._has_agents:
            tell("warning: the agents' table is empty: record(agent, column, value) fills it")

    def _add(self, clock: int, row: Row, agents: Mapping[str, Row]) -> None:
        self._has_rows |= bool(row)
        self._has_agents |= bool(agents)
        for table in self._tables:
            table.add(world_rows(clock, row))
        if self._agents:
            self._agents.add(agent_rows(clock, agents))
        if self._curves:
            self._curves.add_row(clock, row)


def require_distinct(paths: list[Path]) -> None:
    places = [path.resolve() for path in paths]
    for at, path in enumerate(paths):
        if places[at] in places[:at]:
            raise OrisError(f"{path} is named for two outputs")

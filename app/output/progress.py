"""This module draws a progress bar on stderr."""

import math
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 0.5  # The bar first appears after this long.
_REFRESH_SECONDS = 0.1


class ProgressBar:
    """A progress bar shows only on a terminal, and only for work that takes a while."""

    def __init__(self, unit: str, total: int | None, done: int = 0) -> None:
        self._unit, self._total, self._done_before = unit, total, done
        self._due = time.monotonic() + _DELAY_SECONDS if sys.stderr.isatty() else math.inf
        self._progress: Progress | None = None

    def show(self, done: int) -> None:
        """Updates the bar if that is due. It is cheap to call far more often than it draws."""
        if time.monotonic() < self._due:
            return
        progress = self._progress = self._progress or self._make_progress()
        progress.update(progress.task_ids[0], completed=done)
        progress.live.start()  # This does nothing if the bar is showing.
        progress.refresh()
        self._due = time.monotonic() + _REFRESH_SECONDS

    def hide(self) -> None:
        """Erases the bar, so that something else can be written. The next `show` brings it back."""
        if self._progress is not None:
            self._progress.live.stop()

    def _make_progress(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        count = "{task.completed:,}" + ("" if self._total is None else " of {task.total:,}")
        bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn(f"{count} {self._unit}"),
            *([] if self._total is None else [progress.TimeRemainingColumn()]),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("", total=self._total, completed=self._done_before)
        return bar

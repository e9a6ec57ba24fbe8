"""This module moves a command's old output files aside while it runs.

If the command is killed, an earlier run's files then cannot pass for its outputs.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oris.system.files import writing


class OutputBackups:
    """The backups are old output files, each renamed `.NAME.previous`. `backed_up` makes them."""

    def __init__(self) -> None:
        self._hidden: dict[Path, Path] = {}  # It maps each output's real path to its backup.
        self._left_over: dict[Path, Path] = {}  # This maps likewise to a killed command's backups.

    def hide(self, path: Path) -> None:
        with writing(path):
            real = path.resolve()
            hidden = real.with_name(f".{real.name}.previous")
            # An empty file may be where the shell has sent the standard output.
            if real.is_file() and real.stat().st_size:
                self._hidden[real] = real.replace(hidden)
            elif hidden.is_file():
                self._left_over[real] = hidden

    def restore(self, path: Path) -> None:
        """Puts a file back, if it was moved aside and its place is still free."""
        with suppress(OSError, ValueError):
            real = Path(os.path.realpath(path))
            if real in self._hidden and not real.exists():
                self._hidden.pop(real).replace(real)

    def copy_modes(self) -> None:
        """Gives each output its backup's permissions, so that a private file stays private."""
        for real, hidden in [*self._hidden.items()]:
            with suppress(OSError):
                shutil.copymode(hidden, real)

    def delete_replaced(self) -> None:
        """Deletes each backup that has a successor. Any other is the only copy, and stays."""
        self.copy_modes()
        for real, hidden in (self._left_over | self._hidden).items():
            with suppress(OSError):
                if real.exists():
                    hidden.unlink()


@contextmanager
def backed_up(*paths: Path | None) -> Iterator[OutputBackups]:
    """Moves the files aside for the block. After an error, those not yet replaced are put back."""
    backups = OutputBackups()
    try:
        for path in filter(None, paths):
            backups.hide(path)
        yield backups
    except Exception:
        for path in filter(None, paths):
            backups.restore(path)
        raise
    finally:
        backups.delete_replaced()

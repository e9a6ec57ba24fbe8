"""Keeps the files of an earlier command from passing for the outputs of one that is killed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oris.system.files import writing


class OutputBackups:
    """Each is renamed `.NAME.previous` while the command runs. Get one from `set_aside`."""

    def __init__(self) -> None:
        self._hidden: dict[Path, Path] = {}  # By the real path of the output.
        self._left_over: dict[Path, Path] = {}  # Those that a killed command had hidden.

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
        """Nothing happens unless that file was set aside, and its place is still free."""
        with suppress(OSError, ValueError):
            real = Path(os.path.realpath(path))
            if real in self._hidden and not real.exists():
                self._hidden.pop(real).replace(real)

    def restore_all(self) -> None:
        for real in [*self._hidden]:
            self.restore(real)

    def copy_modes(self) -> None:
        """An output that replaces a private file is private too."""
        for real, hidden in [*self._hidden.items()]:
            with suppress(OSError):
                shutil.copymode(hidden, real)

    def delete_replaced(self) -> None:
        """One that has no successor stays hidden, since it is then the only copy."""
        self.copy_modes()
        for real, hidden in (self._left_over | self._hidden).items():
            with suppress(OSError):
                if real.exists():
                    hidden.unlink()


@contextmanager
def backed_up(*paths: Path | None) -> Iterator[OutputBackups]:
    """An error puts back those that have not been replaced. The replaced ones are deleted."""
    backups = OutputBackups()
    try:
        for path in filter(None, paths):
            backups.hide(path)
        yield backups
    except Exception:
        backups.restore_all()
        raise
    finally:
        backups.delete_replaced()

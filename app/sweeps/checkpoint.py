"""This module keeps a sweep's checkpoint, from which an interrupted sweep resumes."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from oris.common.atomic_write import sync_file
from oris.common.errors import OrisError
from oris.sweeps.inputs import LISTING
from oris.sweeps.jobs import JobOutcome
from oris.system.files import replace_file, writing

_FIRST_LINE = b'"oris sweep, format 1"\n'

# An identity has all that must match for a sweep to resume. Error messages quote its keys.
Identity = dict[str, Any]


class ChangedInputError(OrisError):
    """This error says that a file changed between two runs. Its text is the file's name."""


class Checkpoint:
    """A checkpoint is the file beside the table that identifies the sweep, and has its outcomes.

    It is append-only JSON Lines, and the table is made from it. After the format's line and the
    identity, each line is an outcome (a list), or the hashes of newly read files (a dict).
    """

    def __init__(self, path: Path) -> None:
        """Reads the file, if it exists."""
        self._path = path
        self.identity: Identity | None = None
        self.entries: list[JobOutcome] = []  # A run that was tried again has several.
        self.inputs: dict[str, str] = {}  # Each file that a run has read has its hash.
        self._ends_torn = False  # A crash has left the last line without its end.
        if os.path.lexists(path):
            with writing(path), path.open("rb") as file:
                if file.readline(len(_FIRST_LINE)) != _FIRST_LINE:
                    raise OrisError(f"{path} is in the way of the sweep's own file: move it")
                self._read(file)

    def _read(self, lines: Iterable[bytes]) -> None:
        for at, line in enumerate(lines):
            self._ends_torn = not line.endswith(b"\n")
            try:
                if at == 0:
                    self.identity = msgspec.convert(json.loads(line), Identity)
                    continue
                entry = msgspec.convert(json.loads(line), dict[str, str] | list[Any])
                if isinstance(entry, dict):
                    self.inputs |= entry
                else:
                    self.entries.append(msgspec.convert(entry, JobOutcome))
            except (ValueError, msgspec.ValidationError):
                pass  # A crash tore this line, so its run is done again.

    def begin(self, identity: Identity) -> None:
        """Empties the file, for a new sweep."""
        replace_file(self._path, _FIRST_LINE + _line(identity))
        self.identity, self.entries, self.inputs, self._ends_torn = identity, [], {}, False

    def add(self, outcome: JobOutcome) -> None:
        """Appends an outcome, unless its run saw another version of a file than earlier runs."""
        new: dict[str, str] = {}
        for name, file_hash in outcome.inputs:
            if file_hash != (self.inputs.get(name) or new.setdefault(name, file_hash)):
                raise ChangedInputError(name.removesuffix(LISTING))
        outcome = replace(outcome, inputs=[])
        lines = [b"\n" if self._ends_torn else b"", _line(new) if new else b""]
        with writing(self._path), self._path.open("ab") as file:
            file.write(b"".join([*lines, _line(msgspec.to_builtins(outcome))]))
        self._ends_torn = False
        self.inputs |= new
        self.entries.append(outcome)

    def sync(self) -> None:
        with writing(self._path), self._path.open("ab") as file:
            sync_file(file.fileno())


def _line(value: object) -> bytes:
    # Python's own JSON keeps nan and inf, which a result may be.
    return json.dumps(value).encode() + b"\n"

"""Sweeps: many runs of one world, with a row for each.

`grid` says which runs there are, `jobs` does one, `pool` does many on this machine's cores,
`inputs` hashes what they read, `used` finds what their bridges read, `ledger` keeps their outcomes,
`sheet` writes the table, and `sweep` joins those. `figure` draws the result.
"""

from pathlib import Path

from oris.system.files import writing

CHECKPOINT_SUFFIX = ".sweep"


def checkpoint_path(table: Path) -> Path:
    real = table.resolve()
    return real.with_name(real.name + CHECKPOINT_SUFFIX)


def holds_sweep(table: Path) -> bool:
    """A ledger alone may be left from a table that was deleted."""
    if not (table.is_file() and checkpoint_path(table).exists()):
        return False
    with writing(table), table.open("rb") as file:
        return b"seed,status" in file.readline(1 << 16)

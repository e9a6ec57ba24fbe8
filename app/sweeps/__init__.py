"""This package runs parameter sweeps: many runs of one world, with a row of results for each.

`grid` says which runs there are, `jobs` does one, and `pool` does many on this machine's cores.
`inputs` and `file_tracker` hash what they read, `checkpoint` keeps their outcomes, and `table`
writes the CSV file. `sweep` joins those, and `figure` draws the result.
"""

from pathlib import Path

from oris.system.files import writing

CHECKPOINT_SUFFIX = ".sweep"


def checkpoint_path(table: Path) -> Path:
    real = table.resolve()
    return real.with_name(real.name + CHECKPOINT_SUFFIX)


def holds_sweep(table: Path) -> bool:
    """Says whether the file is a sweep's table. A checkpoint alone may outlive its table."""
    if not (table.is_file() and checkpoint_path(table).exists()):
        return False
    with writing(table), table.open("rb") as file:
        return b"seed,status" in file.readline(1 << 16)  # Every sweep's header has these.

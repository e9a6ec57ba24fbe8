"""This module finds the workbench's saved state, and reads the source files that users load."""

import os
from pathlib import Path

import platformdirs

from oris.common.errors import OrisError, cause_of
from oris.protocol.limits import MAX_CLIENT_MESSAGE_BYTES, MIB
from oris.protocol.source_text import decode_source


def state_folder() -> Path:
    usual = platformdirs.user_state_path("oris", appauthor=False) / "workbench"
    return Path(os.environ.get("ORIS_WORKBENCH") or usual)


def read_source(given: Path) -> str:
    """Returns the text of an oRis file, or raises `OrisError` with the reason."""
    try:
        path = given.expanduser()
        if path.exists() and not path.is_file():  # A pipe or a device might never end.
            raise OrisError(f"cannot read {given}: it is not a regular file")
        if path.stat().st_size > MAX_CLIENT_MESSAGE_BYTES:
            raise OrisError(f"{given} is too large: at most {MAX_CLIENT_MESSAGE_BYTES // MIB} MiB")
        return decode_source(path.read_bytes(), path.name)
    except (OSError, ValueError, RuntimeError) as error:
        raise OrisError(f"cannot read {given}: {cause_of(error)}") from None

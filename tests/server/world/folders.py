"""This module writes worlds as files, and opens them."""

import pytest

import oris
from tests.support import EventLog


def write(folder, files):
    for name, contents in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder


def opened(*names, **options):
    return oris.World.open(*names, report=EventLog(), **options)


def refusal(*names, **options):
    """The first diagnostic, once it is sure that nothing ran."""
    heard = EventLog()
    with pytest.raises(oris.CodeError) as raised:
        oris.World.open(*names, report=heard, **options)
    assert not heard
    return raised.value.diagnostics[0]

"""What each released format stored opens whole, and goes on as it would have gone on unbroken.

`tools/stored_fixtures.py` made each folder of fixtures, and none is ever to be made again.
"""

import gzip
import json
import runpy
import shutil
from pathlib import Path

import pytest

import oris
from oris import natives
from oris.loader import bundled_worlds
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.verifier import verify
from oris.server.store import StateFolder
from oris.server.world.snapshot import envelope
from tests.stored.describing import describe, library_definitions, name_of
from tests.support import EventLog, isolate_libraries

HERE = Path(__file__).parent
WORLDS = sorted(HERE.glob("format-*/*.world"))


def read_json(path):
    return json.loads(gzip.decompress(path.read_bytes()))


@pytest.fixture
def plugin(monkeypatch):
    monkeypatch.setattr(natives, "_registered", natives._registered.copy())
    isolate_libraries(monkeypatch)
    runpy.run_path(str(HERE / "programs" / "plugin.py"))


@pytest.fixture
def folder(path, tmp_path):
    """It has the files that a bundled world has yet to read."""
    if described := bundled_worlds().get(path.stem.removeprefix("bundled-")):
        shutil.copytree(described.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path


def check(world, path):
    """It may have more attributes than were described, since the library may have gained some."""
    expected = read_json(path.with_suffix(".json.gz"))
    assert expected["described"].items() - describe(world).items() == set()
    for cycles, values in expected["rounds"]:
        world.step(cycles)
        assert {text: world.eval(text) for text in values} == values
    assert world.report.failures == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", WORLDS, ids=name_of)
def test_a_stored_world_goes_on(path, plugin, folder):
    check(oris.World.load(shutil.copy(path, folder), report=EventLog()), path)


@pytest.mark.parametrize("path", WORLDS, ids=name_of)
def test_it_is_whole_when_stored_again_in_the_present_format(path, plugin, folder):
    first = oris.World.load(path)
    first.save(folder / "again")
    second = oris.World.load(folder / "again", report=EventLog())
    assert second.digest() == first.digest()
    check(second, path)


@pytest.mark.parametrize("path", WORLDS, ids=name_of)
def test_all_of_its_code_passes_the_verifier(path, plugin, monkeypatch):
    """Loading leaves out the routines that the present compiler would emit again."""
    create, loaded = Importer.__init__, []

    def create_and_verify(importer, program, routines, sources):
        create(importer, program, routines, sources)
        loaded.append([verify(program, routines, at, len(sources)) for at in range(len(routines))])

    monkeypatch.setattr(Importer, "__init__", create_and_verify)
    oris.World.load(path)
    assert loaded


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/library.json.gz")), ids=name_of)
def test_the_library_still_has_all_that_stored_code_may_use(path):
    """To drop one of these, give the worlds that have it a migration, as `Panel` has."""
    present = library_definitions()
    lacking = [
        [owner, name]
        for owner, name, types, _ in read_json(path)
        if not any(
            now == [owner, name] and longer[: len(types)] == types and needed <= len(types[1:])
            for *now, longer, needed in present
        )
    ]
    retired = {"format-1": [["@Panel", ""], ["@Panel", "@face"], ["@Panel", "@new"]]}
    assert lacking == retired.get(path.parent.name, [])


def test_every_format_has_its_fixtures():
    formats = [envelope.format_of(path.read_bytes()) for path in WORLDS]
    assert [f"format-{each}" for each in formats] == [path.parent.name for path in WORLDS]
    assert set(formats) == set(range(1, envelope.FORMAT + 1)) - {3}  # No snapshot has format 3.
    states = sorted(HERE.glob("format-*/killed*"))
    formats = [StateFolder(path).segments()[-1].read().format for path in states]
    assert [f"format-{each}" for each in formats] == [path.parent.name for path in states]
    assert set(formats) == set(range(1, envelope.FORMAT + 1))

"""The state folder of a server that was killed resumes, with the edits that were in its journal."""

import shutil
from pathlib import Path

import pytest

import oris
from oris.protocol.events import HOST
from oris.protocol.intents import Submit
from oris.server.store import StateFolder
from oris.server.store.segment import JournalWriter
from oris.server.world.journal import Answered, Applied
from tests.app.serving.processes import ServerProcess
from tests.stored.describing import name_of
from tests.support import command

HERE = Path(__file__).parent
STATES = sorted(HERE.glob("format-*/killed*"))


@pytest.fixture
def further_records():
    """These are added to the end of the last journal."""
    return []


def extend_journal(state, records):
    segment = StateFolder(state).segments()[-1]
    contents = segment.read()
    segment.journal.unlink()
    writer = JournalWriter(segment, contents.header)
    writer.append(contents.end, contents.records + records)
    writer.close()


@pytest.fixture(params=STATES, ids=name_of)
def served(request, tmp_path, monkeypatch, further_records):
    monkeypatch.setenv("ORIS_CACHE", str(tmp_path / "cache"))
    world = shutil.copytree(HERE / "programs", tmp_path / "world")
    state = shutil.copytree(request.param, tmp_path / "state")
    if further_records:
        extend_journal(state, further_records)
    for name in ("fodder.ors", "poster.png"):  # The state has these, so it needs neither.
        (world / name).unlink()
    first = world / ("served.xml" if request.param.name.endswith("regions") else "served.ors")
    served = ServerProcess(state, "serve", first, "--state", state, "--paused", "--port", 0).start()
    yield served
    served.kill()


async def test_it_has_every_edit_and_every_flow(served):
    assert "warning" not in served.said
    async with oris.connect(served.links["host"], name="host", avatar=False) as host:
        about = "[getClock(), ticks, price(), fodder(), Cow.2.bells, Cow.1.milked, slow]"
        assert await host.eval(about) == [15, 15, 2, 12, 3, 100, 0]
        assert await host.eval("isValid(sign.face)")
        authors = [each["author"] for each in await host.history()]
        assert sorted(authors) == ["ada", "ada", "bob", "bob", "host"]

        before = await host.eval("Cow.1.milked + Cow.2.milked")
        await host.step(60)
        assert await host.eval("[ticks, slow, Cow.1.milked + Cow.2.milked]") == [
            75,
            42,
            before + 10,
        ]


def test_its_whole_course_plays_again_across_the_upgrade(served):
    assert served.stop() == 0
    done = command("replay", served.state, "--digest")
    assert (done.returncode, done.stderr) == (0, "replayed cycles 0 to 15\n")
    assert f"with digest {done.stdout}" in served.said


READING = 'float sold = readTable("years.csv").getFloat(0, "2021");'


@pytest.mark.parametrize("served", [HERE / "format-1" / "killed"], indirect=True, ids=name_of)
@pytest.mark.parametrize(
    "further_records", [[Applied(15, HOST, Submit(1, READING)), Answered(99, b"2020,2021\n3,4\n")]]
)
async def test_an_edit_keeps_what_it_read_from_a_table_that_is_now_ambiguous(served):
    async with oris.connect(served.links["host"], name="host", avatar=False) as host:
        assert await host.eval("sold") == 4
        with pytest.raises(oris.RunError, match="say whether it is the header"):
            await host.eval('readTable("years.csv")')

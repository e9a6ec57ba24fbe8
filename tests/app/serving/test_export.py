"""A server makes an export while its world goes on, and the command keeps to its folder."""

import asyncio

import pytest

import oris
from oris.protocol import exports, intents
from oris.protocol.events import Answer
from tests.server.world.harness import ADA, BOB
from tests.support import command

SLOW = """int slow(void) { for (int i = 0; i < 3000000; i++) { } return 1; }
int one = slow(); int flock; execute { flock = 1; }"""


def answers(harness, user):
    harness.heard += harness.world.take_events()
    return [each.value for each in harness.told(user, Answer) if each.request == 99]


def test_cycles_and_edits_go_on_between_the_slices_of_an_export(served_folder):
    harness = served_folder.start(SLOW)
    harness.submit(ADA, "class Hawk { int n = 1; } int share = (new Hawk).n / flock;")
    harness.world.post(BOB, intents.Inquire(99, "export"))
    harness.step()
    for _ in range(6):
        assert harness.world.continue_jobs()
        harness.step()
    assert answers(harness, BOB) == []
    harness.undo(ADA)
    (texts,) = answers(harness, BOB)
    assert [*texts] == ["top-level.ors", "world.xml"]
    assert texts["top-level.ors"].startswith("// as of edit 2\n")


def test_an_export_changes_nothing_and_ends_when_its_user_leaves(served_folder):
    harness = served_folder.start(SLOW)
    harness.world.post(BOB, intents.Inquire(99, "export"))
    harness.step()
    digest = harness.world.simulation.digest()
    assert all(harness.world.continue_jobs() for _ in range(6))
    assert harness.world.simulation.digest() == digest
    harness.world.post(BOB, intents.Leave())
    harness.step()
    assert not harness.world.continue_jobs()
    assert answers(harness, BOB) == []


@pytest.mark.parametrize("options", [(), ("--paused",)])
async def test_several_users_export_at_once(serve, options):
    link = serve(SLOW, *options).links["creator"]
    async with oris.connect(link, name="ada") as ada, oris.connect(link, name="bob") as bob:
        await ada.submit("int share = 1 / flock;")
        first, second, third = await asyncio.gather(ada.export(), bob.export(), ada.export())
    assert first == second == third
    assert "int share" in first[exports.SINGLE_INSTANCES_FILE]


@pytest.mark.parametrize(("link", "target"), [("data", ""), ("top-level.ors", "notes.txt")])
def test_an_export_follows_no_link_out_of_its_folder(serve, tmp_path, link, target):
    for folder in ("data", "out", "other"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data" / "doses.csv").write_text("dose,unit\n4,mg\n")
    (tmp_path / "out" / link).symlink_to(tmp_path / "other" / target)
    served = serve('Table doses = readTable("data/doses.csv");')
    refused = command("export", served.links["creator"], tmp_path / "out", "--force")
    assert (refused.returncode, "a link leads" in refused.stderr) == (2, True)
    assert [*(tmp_path / "other").iterdir()] == []

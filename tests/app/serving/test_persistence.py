"""These tests cover how `oris serve` handles the state folder and the world's own files."""

import errno
import json
import shutil

import pytest

from oris.common.errors import OrisError
from oris.protocol.events import HOST, Rejection
from oris.server.library.plugins.registry import Plugins
from oris.server.net import Server
from oris.server.store import JournalPlayer, StateFolder
from oris.server.world.budgets import Budgets
from oris.serving import file_watcher
from oris.serving.config import WorldOptions
from oris.serving.hosted_world import HostedWorld
from oris.serving.server import on_last_port
from tests.app.serving.harness import watched
from tests.server.world.harness import ADA, WorldHarness, loaded

DESCRIPTION = '<world name="w"><source file="a.ors"/></world>'


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Opens the world as `oris serve` does, and stops the one that it opened before."""
    monkeypatch.setattr(file_watcher, "_POLL_SECONDS", 0)
    (tmp_path / "world.xml").write_text(DESCRIPTION)
    (tmp_path / "a.ors").write_text("int f(void) { return 1; }")
    folder, running = StateFolder(tmp_path / "state"), []

    def start(world="world.xml", fresh=False):
        while running:
            running.pop().close()
        hosted = HostedWorld(folder)
        hosted.open(WorldOptions((str(tmp_path / world),), None, {}, ()), fresh, Budgets())
        running.append(hosted)
        return hosted, WorldHarness(hosted.world)

    with folder.locked():
        yield start
        for hosted in running:
            hosted.close()


async def test_a_source_added_to_the_description_is_applied_and_then_watched(start, tmp_path):
    hosted, harness = start()
    await watched(
        hosted,
        harness,
        (tmp_path / "b.ors", "int b = 1;"),
        (tmp_path / "world.xml", DESCRIPTION.replace("/>", '/><source file="b.ors"/>')),
        (tmp_path / "b.ors", "\ufeffint b = 2;\r\n"),
    )
    assert harness.eval("b") == 2


async def test_a_new_include_with_an_error_can_be_mended(start, tmp_path):
    hosted, harness = start()
    await watched(
        hosted,
        harness,
        (tmp_path / "b.ors", "int b = true;"),
        (tmp_path / "a.ors", 'include "b.ors"; int f(void) { return b; }'),
        (tmp_path / "b.ors", "int b = 2;"),
    )
    assert (len(harness.told(HOST, Rejection)), harness.eval("f()")) == (1, 2)


async def test_a_conflict_found_at_a_restart_waits_for_another_save(start, tmp_path):
    start()[1].submit(ADA, "int f(void) { return 2; }")
    (tmp_path / "a.ors").write_text("int f(void) { return 3; }")
    (tmp_path / "b.ors").write_text("int b;")
    (tmp_path / "world.xml").write_text(DESCRIPTION.replace("/>", '/><source file="b.ors"/>'))
    hosted, harness = start()
    await watched(hosted, harness)
    assert harness.eval("f()") == 2
    await watched(hosted, harness, (tmp_path / "a.ors", "int f(void) { return 3; }"))
    assert harness.eval("f()") == 3


@pytest.mark.parametrize("damage", [b"", b"\xff\0", b'{"world": []}'])
def test_a_damaged_server_file_costs_only_the_keys(start, tmp_path, capsys, damage):
    start()[1].submit(ADA, "int added = 7;")
    (tmp_path / "state/server.json").write_bytes(damage)
    (tmp_path / "other.ors").write_text("int other;")
    with pytest.raises(OrisError, match="the stored world has other files"):
        start("other.ors")
    assert start()[1].eval("added") == 7
    assert "with new links" in capsys.readouterr().err


def test_the_folder_of_another_world_is_refused_until_a_fresh_start(start, tmp_path):
    start()[1].submit(ADA, "int added = 7;")
    (tmp_path / "other.ors").write_text("int other = 1;")
    with pytest.raises(OrisError, match="holds another world"):
        start("other.ors")
    assert start("other.ors", fresh=True)[1].eval("other") == 1
    (aside,) = tmp_path.glob("state/set-aside-*")
    assert JournalPlayer.at_end(StateFolder(aside), Plugins()).world.edit_count == 1


def test_other_settings_are_refused_and_none_resume_the_world(served_folder):
    served_folder.start("int rate = 1;", settings={"rate": "2"})
    with pytest.raises(OrisError, match="began with another --seed or --set"):
        served_folder.start(settings={"rate": "3"})
    assert served_folder.start().eval("rate") == 2


def test_a_world_that_called_exit_starts_anew(served_folder, capsys):
    harness = served_folder.start('int runs; void onRunEnd(void) { println("over ", runs); }')
    harness.submit(HOST, "start { runs++; exit(3); }")
    harness.step()
    hosted = served_folder.hosted
    served_folder.stop()
    assert (hosted.finish(), capsys.readouterr().out) == (3, "over 1\n")
    assert served_folder.start().eval("runs") == 0
    assert "had called exit, so it starts anew" in capsys.readouterr().err


async def test_a_server_whose_last_port_is_taken_moves_and_says_so(capsys):
    def server_on(port):
        return Server(loaded(""), port=port)

    async with server_on(0) as first:
        async with on_last_port(server_on, None, first.port) as second:
            assert second.port != first.port
        assert "the links have changed" in capsys.readouterr().err
        with pytest.raises(OrisError, match="cannot listen"):
            await on_last_port(server_on, first.port, 0).__aenter__()


def test_keys_that_cannot_be_published_are_not_those_of_the_next_start(start):
    hosted, _ = start()
    hosted.publish({"host": "old"}, 1, {"host": "link"})
    hosted.links_file.unlink()
    hosted.links_file.mkdir()
    with pytest.raises(OrisError, match="cannot write"):
        hosted.publish({"host": "new"}, 1, {"host": "link"})
    assert json.loads((hosted.folder.path / "server.json").read_text())["keys"] == {"host": "old"}


def test_a_fresh_start_on_a_full_disk_leaves_the_world_in_its_place(start, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    start()[1].submit(ADA, "int added = 7;")
    monkeypatch.setattr(shutil, "copy", full)
    with pytest.raises(OrisError, match=r"cannot set aside .* No space left"):
        start(fresh=True)
    assert not list(tmp_path.glob("state/set-aside-*"))
    assert start()[1].eval("added") == 7

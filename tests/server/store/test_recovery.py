"""These tests check that the store loses nothing through crashes, damage and a full disk."""

import errno
import math
import os
import random
import time

import pytest
from msgspec.structs import replace

from oris import CodeError, Denied
from oris.protocol import intents, queries
from oris.protocol.events import HOST, Answer
from oris.server.library.plugins.registry import Plugins
from oris.server.regions.split_world import SplitWorld
from oris.server.regions.workers import LocalWorkers
from oris.server.store import (
    LATEST,
    JournalPlayer,
    PersistentWorld,
    Replay,
    StateFolder,
    StoreError,
    persistent,
    segment,
    snapshots,
)
from oris.server.world.budgets import Budgets
from oris.server.world.journal import Applied
from oris.server.world.loading.spec import Split
from oris.server.world.snapshot import envelope
from oris.system.external import SystemSource
from tests.server.world.harness import ADA, BOB, FUEL, WorldHarness, loaded

WORLD = """
float total;
class Walker : Object2d { void main(void) { rotate(gaussian()); forward(1); } }
void onCycleEnd(void) { total += countInstances("Walker"); record("total", total); }
execute { println("loaded"); setSpace(8, 8, true); for (int i = 0; i < 5; i++) new Walker; }
"""
SINGLE_ONLY = pytest.mark.parametrize("folder", [None], indirect=True, ids=["single"])


@pytest.fixture(params=[None, Split(2, 1, 2.0)], ids=["single", "regions"])
def folder(request, tmp_path):
    """A test that uses it runs with a single world, and with a world of regions."""
    folder = StateFolder(tmp_path / "state")
    folder.split = request.param
    with folder.locked():
        yield folder


def begun(folder, text=WORLD, **budgets):
    world = loaded(text)
    if folder.split:
        world = SplitWorld.divide(world, folder.split, LocalWorkers)
    return WorldHarness(PersistentWorld(world, folder, SystemSource(folder.path.parent)), **budgets)


def crash(harness):
    """Drops the world without closing it, as a killed process would."""
    if harness.world._background:
        harness.world._background.is_done(wait=True)
    harness.world._writer.close()


def resumed(folder):
    player = JournalPlayer.at_end(folder, Plugins())
    return WorldHarness(
        PersistentWorld(player.world, folder, SystemSource(folder.path.parent))
    ), player.notes


def digests(folder):
    player = JournalPlayer(folder, Plugins())
    seen = {}
    for _ in filter(None, player.play()):
        seen[player.world.clock] = player.world.digest()
    return seen, player.notes


def full(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def with_new_snapshot(harness):
    harness.world._seconds_of_work = math.inf
    harness.step()
    while harness.world._background:
        time.sleep(0.01)
        harness.world.take_events()


def crash_with_an_edit_in_each_of_two_segments(folder):
    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    with_new_snapshot(harness)
    harness.submit(ADA, "int second = 2;")
    crash(harness)
    return folder.segments()


def test_an_acknowledged_edit_survives_a_crash_with_no_second_loading(folder):
    harness = begun(folder)
    harness.step(7)
    harness.submit(ADA, "int answer = 42;")
    before = harness.world.simulation.digest()
    crash(harness)
    harness, notes = resumed(folder)
    assert (harness.world.simulation.digest(), notes) == (before, [])
    assert harness.world.present_users() == [ADA, BOB]
    assert harness.eval("answer") == 42
    assert "loaded" not in harness.output(HOST)
    assert harness.undo(ADA) == "edit 1 is undone, by edit 2"


def test_an_edit_is_synced_before_it_is_answered(folder, monkeypatch):
    harness, synced = begun(folder), []
    harness.step()
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append(folder.segments()[-1].journal.read_bytes())
    )
    harness.submit(ADA, "int answer = 42;")
    assert b"int answer = 42;" in synced[-1]


@SINGLE_ONLY
@pytest.mark.parametrize("seed", range(3))
def test_a_replay_passes_through_every_digest_of_the_live_run(folder, seed):
    """With timed slices, wall-clock reads, spent budgets, avatars, snapshots and crashes."""
    chance = random.Random(seed)
    text = WORLD + "execute { setPreemptive(0.05); } start { while (true) total += 1; }"
    harness, live = begun(folder, text, turn=200_000, share=20_000), {}
    actions = [
        lambda: harness.submit(ADA, "execute { total += getWallTime(); }"),
        lambda: harness.submit(
            BOB,
            "void Walker::main(void) { execute { for (int i = 0; i < 3000; i++) total++; } }",
            force=True,
        ),
        lambda: harness.submit(
            BOB, "void Walker::main(void) { execute { while (true) { } } }", force=True
        ),
        lambda: harness.world.post(7, intents.Move((chance.random(), 0.0, 1.0))),
        lambda: setattr(harness.world, "_seconds_of_work", persistent.SNAPSHOT_WORK_SECONDS),
    ]
    harness.world.post(7, intents.Join("eve", "actor"))
    for cycle in range(40):
        chance.choice(actions)()
        harness.eval("0")
        live[harness.world.simulation.clock] = harness.world.simulation.digest()
        if cycle == 20:
            crash(harness)
            harness, _ = resumed(folder)
            harness.world.post(HOST, Budgets(turn=200_000, share=20_000))
        harness.step()
    live[harness.world.simulation.clock] = harness.world.simulation.digest()
    harness.world.close()
    assert digests(folder) == (live, [])


@pytest.mark.parametrize("seed", range(3))
def test_a_replay_of_users_who_cross_borders_has_every_digest_of_the_live_run(folder, seed):
    """The live run is also pictured and inspected, which a replay does not repeat."""
    chance, live = random.Random(seed), {}
    harness = begun(folder, share=1_000_000)
    actions = [
        lambda: harness.submit(ADA, "execute { (new Walker).setPosition(vec2(7, 1)); }"),
        lambda: harness.submit(BOB, "void Walker::main(void) { forward(1.5); }", force=True),
        lambda: harness.world.post(7, intents.Move((chance.uniform(-9, 9), 0.0, 1.0))),
        lambda: harness.world.post(7, intents.Say("hello")),
        lambda: harness.world.picture(),
        lambda: harness.world.answer_query("host", queries.GetOverview(0)),
        lambda: setattr(harness.world, "_seconds_of_work", math.inf),
    ]
    harness.world.post(7, intents.Join("eve", "actor"))
    for cycle in range(40):
        for action in chance.sample(actions, 3):
            action()
        harness.eval("0")
        live[cycle] = harness.world.simulation.digest()
        if cycle == 20:
            crash(harness)
            harness, _ = resumed(folder)
            harness.eval("0")
            live[cycle] = harness.world.simulation.digest()
        harness.step()
    live[40] = harness.world.simulation.digest()
    harness.world.close()
    assert len(folder.segments()) > 3
    assert digests(folder) == (live, [])


def rewrite_journal(of, change):
    contents = of.read()
    of.journal.unlink()
    writer = segment.JournalWriter(of, contents.header)
    writer.append(contents.end, [*filter(None, map(change, contents.records))])
    writer.close()


def test_a_replay_that_differs_says_so_and_goes_on_from_the_snapshot(folder):
    def falsified(record):
        if isinstance(record, Applied) and isinstance(record.input, intents.Submit):
            return replace(record, input=replace(record.input, text="int first = 2;"))
        return record

    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    with_new_snapshot(harness)
    harness.step(2)
    harness.world.close()
    rewrite_journal(folder.segments()[0], falsified)
    seen, notes = digests(folder)
    assert notes[0] == "at cycle 1 the replay differs from what was recorded"
    assert seen[3] == harness.world.simulation.digest()


def test_a_file_is_read_in_a_recovery_as_it_was_at_the_time(folder, tmp_path):
    """So an edit that was refused for lack of a file stays refused, although the file has come."""
    harness = begun(folder)
    with pytest.raises(CodeError):
        harness.submit(HOST, 'include "late.ors"; int early = 1;')
    (tmp_path / "late.ors").write_text("int late = 2;")
    harness.submit(HOST, 'include "late.ors";')
    before = harness.world.simulation.digest()
    crash(harness)
    (tmp_path / "late.ors").write_text("int late = 3;")
    player = JournalPlayer.at_end(folder, Plugins(), read_file=SystemSource(tmp_path).read)
    assert (player.world.digest(), player.world.edit_count, player.notes) == (before, 1, [])
    assert folder.segments()[-1].journal.read_bytes().count(b"int late = 2;") == 1


@pytest.mark.parametrize("folder", [Split(2, 1, 2.0)], indirect=True, ids=["regions"])
@pytest.mark.parametrize("has_snapshot", [True, False])
def test_a_file_that_an_old_journal_lacks_comes_from_a_snapshot_or_the_disk(
    folder, tmp_path, has_snapshot
):
    harness = begun(folder)
    (tmp_path / "late.ors").write_text("int late = 2;")
    harness.submit(HOST, 'include "late.ors";')
    harness.world.close()
    first, last = folder.segments()
    rewrite_journal(first, lambda record: isinstance(record, Applied) and record)
    (tmp_path / "late.ors" if has_snapshot else last.snapshot).unlink()
    player = JournalPlayer(folder, Plugins(), read_file=SystemSource(tmp_path).read)
    assert [*player.play()][-1]
    assert (player.world.digest(), player.notes) == (harness.world.simulation.digest(), [])


@pytest.mark.parametrize(("share", "answered"), [(3, 1), (400_000, 1), (1 << 40, 20)])
def test_the_budget_s_share_decides_how_many_inputs_a_cycle_waits_for(folder, share, answered):
    """The others wait for later cycles, in their order, and another user's do not wait."""
    harness = begun(folder, share=share)
    harness.step()
    for number in range(100, 120):
        harness.world.post(ADA, intents.Inquire(number, "history"))
    harness.world.post(BOB, intents.Inquire(1, "history"))
    harness.step()
    assert len(harness.told(ADA, Answer)) == answered
    assert len(harness.told(BOB, Answer)) == 1
    harness.step(20)
    assert [each.request for each in harness.told(ADA, Answer)] == [*range(100, 120)]


@pytest.mark.parametrize("cut", [1, 9, 30])
def test_a_torn_last_record_is_told_and_kept(folder, cut):
    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    harness.submit(ADA, "int second = 2;")
    crash(harness)
    journal = folder.segments()[-1].journal
    torn = journal.read_bytes()[:-cut]
    journal.write_bytes(torn)
    harness, (note,) = resumed(folder)
    assert "torn or damaged" in note
    assert [each["changed"] for each in harness.inquire(ADA, "history")] == [["first"]]
    assert journal.read_bytes() == torn


def test_a_damaged_snapshot_is_bridged_by_the_journal(folder):
    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    with_new_snapshot(harness)
    harness.submit(ADA, "int second = 2;")
    before = harness.world.simulation.digest()
    crash(harness)
    latest = folder.segments()[-1].snapshot
    latest.write_bytes(damaged := latest.read_bytes()[:-20] + bytes(20))
    harness, (note,) = resumed(folder)
    assert "damaged" in note
    assert harness.world.simulation.digest() == before
    assert latest.read_bytes() == damaged


def test_with_no_snapshot_that_opens_nothing_is_touched(folder):
    crash(begun(folder))
    folder.segments()[0].snapshot.write_bytes(b"rubbish")
    before = sorted(folder.course.iterdir())
    with pytest.raises(StoreError, match=r"no snapshot .* can be opened\n.*not a snapshot"):
        resumed(folder)
    assert sorted(folder.course.iterdir()) == before


def test_a_gap_before_acknowledged_edits_is_refused(folder):
    older, newer = crash_with_an_edit_in_each_of_two_segments(folder)
    newer.snapshot.unlink()
    older.journal.write_bytes(older.journal.read_bytes()[:60])
    with pytest.raises(StoreError, match=r"is lost\n(.*\n)*.* --to 0 --fork"):
        resumed(folder)
    assert next(filter(None, JournalPlayer(folder, Plugins(), near=0).play()))


def test_on_a_full_disk_the_world_goes_on_and_acknowledges_nothing(folder, monkeypatch):
    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    with monkeypatch.context() as patch:
        patch.setattr(segment.JournalWriter, "_write", full)
        patch.setattr(persistent, "_RETRY_SECONDS", 0)
        with pytest.raises(Denied, match="a crash would lose it: No space left"):
            harness.submit(ADA, "int second = 2;")
        with pytest.raises(Denied, match="takes no code"):
            harness.submit(ADA, "int third = 3;")
        harness.step(20)
        assert "int second = 2;" in harness.inquire(ADA, "export")["top-level.ors"]
        assert harness.reasons(HOST).count("cannot write") == 1
        assert JournalPlayer.at_end(folder, Plugins()).world.edit_count == 1
    while harness.world.disk_error:
        harness.step()
    harness.submit(ADA, "int fourth = 4;")
    crash(harness)
    assert resumed(folder)[0].eval("first + second + fourth") == 7
    assert "the course is broken" in digests(folder)[1][0]


def test_a_second_server_on_the_folder_is_refused(folder):
    with (
        pytest.raises(StoreError, match="another server is using"),
        StateFolder(folder.path).locked(),
    ):
        pass


def test_the_past_is_dropped_beyond_the_retention(folder):
    harness = begun(folder)
    folder.retention = 4 * sum(path.stat().st_size for path in folder.course.iterdir())
    for _ in range(10):
        with_new_snapshot(harness)
    harness.world.close()
    assert 2 <= len(folder.segments()) <= 4
    assert max(digests(folder)[0]) == harness.world.simulation.clock


def positions_in(picture):
    return dict(zip(picture.names, picture.positions.tolist(), strict=True))


def test_a_served_recording_seeks_and_takes_no_input(folder):
    harness, places = begun(folder), {}
    for cycle in range(1, 13):
        with_new_snapshot(harness) if cycle == 5 else harness.step()
        places[cycle] = positions_in(harness.world.picture())
    harness.world.close()
    replay = Replay(folder, Plugins(), None)
    replay.post(1, intents.Submit(1, "int x;"))
    assert "replay" in replay.take_events()[0][1].denial
    for request, cycle in enumerate([9, 3, 400], 2):
        epoch = replay.epoch
        replay.post(1, intents.Seek(request, cycle))
        while not replay.apply_inputs(FUEL):
            pass
        assert (1, Answer(request, min(cycle, 12))) in replay.take_events()
        assert positions_in(replay.picture()) == places[min(cycle, 12)]
        assert replay.epoch > epoch
    assert replay.advance(FUEL)
    assert replay.simulation.clock == 12


def changes(harness):
    return [name for each in harness.inquire(ADA, "history") for name in each["changed"]]


def test_damage_anywhere_in_a_journal_costs_at_most_one_frame(folder):
    harness, names = begun(folder), ["first", "second", "third"]
    for name in names:
        harness.step(3)
        harness.submit(ADA, f"int {name} = 1;")
    crash(harness)
    (only,) = folder.segments()
    whole, records = only.journal.read_bytes(), only.read().records
    for at in range(len(whole)):
        only.journal.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        contents = only.read()
        assert len(contents.damage) == 1
        assert len({each.clock for each in records if each not in contents.records}) <= 1

    only.journal.write_bytes(whole.replace(b"second", bytes(6)))
    harness, (note,) = resumed(folder)
    assert "later inputs are applied" in note
    assert (changes(harness), harness.world.simulation.clock) == (["first", "third"], 9)
    crash(harness)


def test_a_missing_journal_is_told(folder):
    crash(begun(folder))
    folder.segments()[0].journal.unlink()
    (note,) = JournalPlayer.at_end(folder, Plugins()).notes
    assert "missing or empty" in note


def test_nothing_is_acknowledged_into_a_deleted_journal(folder):
    harness = begun(folder)
    folder.segments()[0].delete()
    with pytest.raises(Denied, match="its journal has been deleted"):
        harness.submit(ADA, "int first = 1;")
    crash(harness)


def test_edits_are_taken_and_kept_while_only_snapshots_fail(folder, monkeypatch):
    harness = begun(folder)
    monkeypatch.setattr(snapshots, "_write", full)
    monkeypatch.setattr(persistent, "_RETRY_SECONDS", 0)
    for name in ("first", "second"):
        with_new_snapshot(harness)
        harness.submit(ADA, f"int {name} = 1;")
    assert harness.reasons(HOST).count("cannot take a snapshot (No space left") == 1
    crash(harness)
    monkeypatch.undo()
    harness, notes = resumed(folder)
    assert (changes(harness), notes) == (["first", "second"], [])
    crash(harness)


def test_a_served_recording_outlives_its_files(folder):
    crash(begun(folder))
    replay = Replay(folder, Plugins(), None)
    folder.segments()[0].delete()
    replay.post(1, intents.Seek(1, 0))
    assert "holds no world" in replay.take_events()[0][1].denial
    assert replay.advance(FUEL)


def test_a_refused_edit_after_a_restart_changes_nothing(folder):
    crash(begun(folder))
    harness, _ = resumed(folder)
    before = harness.world.simulation.digest()
    with pytest.raises(CodeError):
        harness.submit(ADA, "int typo = true;")
    assert harness.world.simulation.digest() == before
    harness.world.close()
    assert JournalPlayer.at_end(folder, Plugins()).notes == []


def test_saving_recovers_where_an_open_file_cannot_be_deleted(folder, monkeypatch):
    """Windows has that rule."""
    harness, delete = begun(folder), segment.Segment.delete
    world = harness.world

    def delete_if_closed(doomed):
        if doomed == world._writer.segment and not world._writer._file.closed:
            raise PermissionError(errno.EACCES, "the file is being used by another process")
        delete(doomed)

    monkeypatch.setattr(segment.Segment, "delete", delete_if_closed)
    monkeypatch.setattr(persistent, "_RETRY_SECONDS", 0)
    world.forks = False
    with monkeypatch.context() as while_full:
        while_full.setattr(segment.JournalWriter, "append", full)
        while_full.setattr(persistent, "write_snapshot", full)
        harness.step(3)
        assert world.disk_error
    harness.step()
    harness.submit(ADA, "int answer = 42;")
    world.close()
    assert resumed(folder)[0].eval("answer") == 42


def test_a_world_that_called_exit_is_replayed_to_its_end_and_still_answers(folder):
    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    harness.submit(HOST, "start { waitCycles(3); exit(4); }")
    while harness.world.exit_status is None:
        harness.step()
    harness.world.close()
    assert digests(folder)[1] == []
    for player in JournalPlayer(folder, Plugins()), JournalPlayer(folder, Plugins(), LATEST):
        assert [*player.play()][-1]
        assert player.world.exit_status == 4
        assert player.world.digest() == harness.world.simulation.digest()
        assert player.inquire(intents.Inquire(0, "source", "first")).endswith("int first = 1;\n")
        with pytest.raises(Denied, match="no definition of 'frist'"):
            player.inquire(intents.Inquire(0, "source", "frist"))


def test_each_journal_has_the_present_format(folder):
    """That version would pass over the files in them, and read what is on disk by then."""
    harness = begun(folder)
    with_new_snapshot(harness)
    harness.world.close()
    assert [each.read().format for each in folder.segments()] == [envelope.FORMAT] * 3


def test_a_journal_of_a_later_oris_is_refused(folder):
    crash(begun(folder))
    (only,) = folder.segments()
    only.journal.unlink()
    segment.JournalWriter(only, segment.JournalHeader(envelope.FORMAT + 1)).close()
    with pytest.raises(StoreError, match="upgrade oris"):
        resumed(folder)


def test_an_end_that_cannot_be_saved_is_reported_and_loses_no_edit(folder, monkeypatch):
    harness = begun(folder)
    harness.submit(ADA, "int first = 1;")
    with monkeypatch.context() as patch:
        patch.setattr(persistent, "write_snapshot", full)
        with pytest.raises(StoreError, match=r"cannot save the world's end .* No space left"):
            harness.world.close()
        with pytest.raises(StoreError, match=r"cannot save the world in .* No space left"):
            resumed(folder)
    harness, notes = resumed(folder)
    assert (harness.eval("first"), notes) == (1, [])
    crash(harness)


def test_a_served_recording_stops_at_a_gap_and_tells_the_host(folder):
    older, newer = crash_with_an_edit_in_each_of_two_segments(folder)
    newer.snapshot.unlink()
    older.journal.unlink()
    replay = Replay(folder, Plugins(), 1)
    while not replay.apply_inputs(FUEL):
        pass
    notices = [event.text for _, event in replay.take_events()]
    assert "is lost" in notices[-2]
    assert notices[-1] == "the recording ends at cycle 0"

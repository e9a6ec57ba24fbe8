"""A restart changes nothing that the host has settled: refused files, the pause and the speed."""

import json
import shutil
import signal

import pytest

import oris
from oris.protocol.events import HOST, Rejection
from oris.server.runtime.file_metadata import FileMetadata
from oris.server.store import persistent
from tests.app.serving.harness import ServedFolder
from tests.server.world.harness import ADA, FUEL
from tests.support import until


def f(value):
    return f"int f(void) {{ return {value}; }}"


@pytest.mark.parametrize("end", [ServedFolder.stop, ServedFolder.kill])
def test_a_file_that_met_a_conflict_waits_for_its_own_save(served_folder, end):
    served_folder.start(f(1)).submit(ADA, f(2))
    assert served_folder.start(f(3)).told(HOST, Rejection)
    for _ in range(2):
        end(served_folder)
        harness = served_folder.start()
        assert harness.eval("f()") == 2
        assert "model.ors would replace a user's edit" in harness.reasons(HOST)
    assert served_folder.start(f(3)).eval("f()") == 3
    assert served_folder.start().reasons(HOST) == ""


def test_a_copy_of_the_project_is_no_save(served_folder):
    served_folder.start(f(1)).submit(ADA, f(2))
    served_folder.start(f(3))
    served_folder.stop()
    served_folder.path = shutil.copytree(
        served_folder.path, served_folder.path.parent / "new/site", copy_function=shutil.copy
    )
    assert served_folder.start().eval("f()") == 2
    served_folder.hosted.publish({}, 1, {})
    assert served_folder.start().eval("f()") == 2
    assert served_folder.start(f(3)).eval("f()") == 3


def test_a_file_that_met_a_conflict_in_format_1_is_refused_again(single_world_folder):
    served_folder = single_world_folder
    served_folder.start(f(1)).submit(ADA, f(2))
    served_folder.start(f(3)).world.simulation.content.metadata = FileMetadata()
    served_folder.stop()
    origin = served_folder.state.path / "server.json"
    origin.write_text(json.dumps(json.loads(origin.read_text()) | {"format": 1}))
    assert served_folder.start().eval("f()") == 2
    served_folder.hosted.publish({}, 1, {})
    assert served_folder.start().eval("f()") == 2
    assert served_folder.start(f(3)).eval("f()") == 3


async def test_saving_another_file_does_not_apply_it(served_folder):
    served_folder.write({"b.ors": "int b = 1;"})
    harness = served_folder.start(f'include "b.ors"; {f(1)}')
    harness.submit(ADA, f(2))
    await served_folder.watch(("model.ors", f'include "b.ors"; {f(3)}'), ("b.ors", "int b = 2;"))
    assert harness.eval("[f(), b]") == [2, 2]
    served_folder.write({"b.ors": "int b = 3;"})
    assert served_folder.start().eval("[f(), b]") == [2, 3]


def test_a_file_that_was_refused_with_it_waits_too(served_folder):
    served_folder.write({"b.ors": "int b = 1;"})
    served_folder.start(f'include "b.ors"; {f(1)}').submit(ADA, f(2))
    served_folder.write({"b.ors": "int b = 2;"})
    served_folder.start(f'include "b.ors"; {f(3)}')
    assert served_folder.start().eval("[f(), b]") == [2, 1]
    assert served_folder.start(f'include "b.ors"; {f(1)}').eval("[f(), b]") == [2, 2]


def test_a_file_with_an_error_stays_refused_though_an_edit_has_mended_that(served_folder):
    served_folder.start(f(1))
    served_folder.start(f("g()")).submit(ADA, "int g(void) { return 7; }")
    harness = served_folder.start()
    assert harness.eval("f()") == 1
    assert "model.ors was refused" in harness.reasons(HOST)
    assert served_folder.start(f("g()")).eval("f()") == 7


def test_mending_the_file_that_it_includes_counts_as_a_save(served_folder):
    served_folder.start(f(1))
    served_folder.write({"b.ors": "int b = true;"})
    served_folder.start(f'include "b.ors"; {f("b")}')
    assert served_folder.start().eval("f()") == 1
    served_folder.write({"b.ors": "int b = 5;"})
    assert served_folder.start().eval("f()") == 5


def test_work_with_no_cycle_leads_to_a_snapshot_and_idling_does_not(served_folder, monkeypatch):
    harness, ticks = served_folder.start(f(1)), iter(range(1_000_000))
    monkeypatch.setattr(
        persistent.time, "perf_counter", lambda: next(ticks) * persistent.SNAPSHOT_WORK_SECONDS / 4
    )
    segments = len(served_folder.state.segments())
    for _ in range(20):
        harness.world.apply_inputs(FUEL)
        harness.world.take_events()
    assert len(served_folder.state.segments()) == segments
    for value in range(5):
        harness.submit(ADA, f(value))
    assert len(served_folder.state.segments()) > segments
    assert harness.world.simulation.clock == 0


def test_a_later_server_file_is_refused_and_left_alone(single_world_folder):
    single_world_folder.start(f(1))
    single_world_folder.stop()
    path = single_world_folder.state.path / "server.json"
    path.write_text(later := json.dumps({"format": 99, "world": {}}))
    with pytest.raises(oris.OrisError, match=r"has format 99.*upgrade oris"):
        single_world_folder.start()
    assert path.read_text() == later


async def clock_and_pace(served):
    async with oris.connect(served.links["host"]) as host:
        return await host.eval("getClock()"), host.paused, host.speed


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
async def test_the_pause_and_the_speed_outlast_the_process(serve, end):
    served = serve("")
    async with oris.connect(served.links["host"], avatar=False) as host:
        await host.set_speed(2.5)
        await host.pause()
        clock = await host.eval("getClock()")
        await host.step(3)
        served.process.send_signal(end)
        served.process.wait()
    assert await clock_and_pace(served.start()) == (clock + 3, True, 2.5)
    assert "it is paused, as the host left it" in served.said
    async with oris.connect(served.links["host"]) as host:
        await host.resume()
        served.kill()
    async with oris.connect(served.start().links["host"]) as host:
        await until(lambda: host.clock > clock + 10, host.next_update, timeout=30)
        await host.pause()
    served.stop()
    assert (await clock_and_pace(served.start("--fresh")))[1:] == (False, 1.0)


async def test_the_option_pauses_one_start_alone(serve):
    served = serve("")
    served.stop()
    async with oris.connect(served.start("--paused").links["host"]) as host:
        await host.set_speed(2)
    served.stop()
    assert (await clock_and_pace(served.start()))[1:] == (False, 2.0)


async def test_a_pause_that_cannot_be_saved_holds_and_says_so(serve):
    served = serve("")
    (served.state / "server.json").unlink()
    (served.state / "server.json").mkdir()
    async with oris.connect(served.links["host"]) as host:
        with pytest.raises(oris.Denied, match="it took effect, but a restart would lose it"):
            await host.pause()
        assert host.paused

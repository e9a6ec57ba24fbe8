"""These tests check a command's outputs after it is hung up on, killed or refused."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from pyarrow import parquet

from tests.app.commands import ORIS, model, oris, records, started
from tests.app.serving.processes import ServerProcess
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

ENDLESS = 'void onCycleEnd(void) { record("n", getClock()); record(Object.1, "a", 1); }'
ENDLESS += "execute { new Object; }"
FOREVER = "--cycles=999999999"
OUTPUTS = {"--csv": "out.csv", "--parquet": "out.parquet", "--agents": "a.pq", "--plot": "out.svg"}
OPTIONS = [f"{option}={name}" for option, name in OUTPUTS.items()]


def rows_so_far():
    return len(records()) - 1 if Path("out.csv").exists() else 0


def older_files(names):
    for name in names:
        model("older", name)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_a_hangup_writes_the_rows_so_far_although_it_comes_twice():
    with started("run", model(ENDLESS), FOREVER, *OPTIONS) as process:
        wait_until(lambda: rows_so_far() > 10)
        for _ in range(2):
            process.send_signal(signal.SIGHUP)
        assert process.wait() == 130
    assert parquet.read_table("out.parquet").num_rows == rows_so_far()
    assert parquet.read_table("a.pq").num_rows == rows_so_far()
    assert "<svg" in Path("out.svg").read_text()


def test_a_cycle_that_is_cut_short_leaves_no_part_of_a_row():
    text = """void onCycleEnd(void) {
        record("n", getClock());
        if (getClock() == 3) { println("stuck"); while (true) { } }
        record("m", 1);
    }"""
    with started("run", model(text), FOREVER, "--csv=out.csv") as process:
        assert "stuck" in str(process.stdout.readline())
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 130
    assert rows_so_far() == 2


def test_a_run_outlives_its_terminal():
    near, far = pty.openpty()
    line = [*ORIS, "run", model(ENDLESS + "start { while (true) { println(1); yield(); } }")]
    with subprocess.Popen([*line, *OPTIONS], stdout=far, stderr=far) as process:
        os.close(far)
        os.read(near, 1)
        os.close(near)
        before = rows_so_far()
        wait_until(lambda: rows_so_far() > before + 5000 or process.poll() is not None)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 130
    assert parquet.read_table("out.parquet").num_rows == rows_so_far()


def test_nohup_is_respected():
    line = ["nohup", *ORIS, "run", model(ENDLESS), FOREVER, "--csv=out.csv"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        wait_until(rows_so_far)
        process.send_signal(signal.SIGHUP)
        before = rows_so_far()
        wait_until(lambda: rows_so_far() > before + 5000 or process.poll() is not None)
        process.kill()
        assert process.wait() == -signal.SIGKILL


def test_a_hangup_stops_a_sweep_with_its_table_whole_and_no_older_figure():
    older_files(["out.svg"])
    text = 'int x; start { result("x2", x); while (x > 1) yield(); }'
    line = ["sweep", model(text), "--vary=x=1,2", "--jobs=1", "--csv=out.csv", "--plot=out.svg"]
    with started(*line) as process:
        wait_until(rows_so_far)
        os.killpg(process.pid, signal.SIGHUP)
        said = process.communicate()[1]
    assert said == "stopped with 1 of 2 runs in out.csv: the same command goes on\n"
    assert (records()[1:], Path("out.svg").exists()) == ([["1", "0", "ok", "1"]], False)


def test_a_hangup_saves_the_video_of_a_run():
    with started("run", model(ENDLESS), FOREVER, "--csv=out.csv", "--record=a.gif") as process:
        wait_until(rows_so_far)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 130
    with Image.open("a.gif") as video:
        assert video.size == (640, 360)


def test_a_hangup_saves_the_video_of_a_visit_and_stops_a_server_in_order(tmp_path):
    served = ServerProcess(
        tmp_path / "state", "serve", model(""), "--state=state", "--port=0"
    ).start()
    try:
        with started(
            "join", served.links["spectator"], "--record=a.gif", "--seconds=600"
        ) as process:
            wait_until(lambda: [*Path().glob(".oris-*")] or process.poll() is not None)
            process.send_signal(signal.SIGHUP)
            assert process.wait() == 130
        served.process.send_signal(signal.SIGHUP)
        assert served.process.wait() == 0
    finally:
        served.kill()
    with Image.open("a.gif") as video:
        assert video.size == (640, 360)


@pytest.mark.parametrize("block", ["execute", "start"])
def test_a_killed_run_leaves_no_older_file_in_place_of_its_own(block):
    names = [*OUTPUTS.values(), "a.gif"]
    older_files(names)
    text = f'{block} {{ println("running"); while (true) {{ }} }}'
    with started("run", model(text), *OPTIONS, "--record=a.gif") as process:
        assert process.stdout.readline() == "running\n"
        process.kill()
    assert not any(Path(name).exists() for name in names)
    assert Path(".out.parquet.previous").read_text() == "older"

    oris("run", model(ENDLESS), "--cycles=1", *OPTIONS, "--record=a.gif")
    assert not [*Path().glob(".*.previous")]


def test_a_run_that_draws_nothing_leaves_no_older_figure():
    older_files(["out.svg"])
    assert "is not drawn" in oris("run", model(""), "--plot=out.svg").stderr
    assert not Path("out.svg").exists()


@pytest.mark.parametrize(
    ("text", "option"),
    [("int x = ;", "--seed=1"), ("", "--set=x=1"), ("", "--record=a.avi"), ("", "--allow=none")],
)
def test_a_refused_run_loses_nothing(text, option):
    older_files([*OUTPUTS.values(), "a.avi"])
    model(text)
    before = contents()
    assert oris("run", "a.ors", *OPTIONS, option).exit_code == 2
    assert contents() == before


def test_a_bridge_can_still_read_the_older_file():
    older_files(["out.csv"])
    text = 'include "files.ors"; start { println(readFile("out.csv")); }'
    assert oris("run", model(text), "--allow=files", "--csv=out.csv").stdout == "older\n"


def test_an_output_is_as_private_as_the_file_that_it_replaces():
    older_files(OUTPUTS.values())
    for name in OUTPUTS.values():
        Path(name).chmod(0o600)
    oris("run", model(ENDLESS), "--cycles=2", *OPTIONS)
    assert {Path(name).stat().st_mode & 0o777 for name in OUTPUTS.values()} == {0o600}

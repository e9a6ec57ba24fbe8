"""A sweep never mixes runs from before and after a change to what a bridge or a plug-in read."""

import shutil
from pathlib import Path

import pytest

from tests.app.commands import model, oris, records
from tests.support import command

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

SWEEP = ["sweep", "a.ors", "--csv=out.csv", "--jobs=1"]
FILES = 'include "files.ors"; '


def change_text():
    model("p(2).", "data/in.txt")


def point_link_elsewhere():
    Path("link").unlink()
    Path("link").symlink_to(model("other", "data/other.txt"))


@pytest.mark.parametrize(
    ("bridge", "code", "change", "name"),
    [
        ("files", 'readFile("data/in.txt")', change_text, "data/in.txt"),
        ("files", 'readLines("link")', point_link_elsewhere, "link"),
        ("files", 'fileExists("data/new")', lambda: Path("data/new").touch(), "data/new"),
        ("files", 'listFiles("data")', lambda: Path("data/new").touch(), "data"),
        ("pipes", 'runCommand(["cat", "data/in.txt"])', change_text, "data/in.txt"),
        ("pipes", 'runCommand(["echo", "--file=data/in.txt"])', change_text, "data/in.txt"),
        ("prolog", '(new Prolog).consult("data/in.txt")', change_text, "data/in.txt"),
    ],
)
def test_a_change_to_what_a_bridge_used_is_named(bridge, code, change, name):
    if bridge == "prolog" and not shutil.which("swipl"):
        pytest.skip("SWI-Prolog is not installed")
    Path("data").mkdir()
    Path("link").symlink_to(model("p(1).", "data/in.txt"))
    model(f'include "{bridge}.ors"; start {{ {code}; result("r", 1); }}')
    line = [*SWEEP, f"--allow={bridge}"]
    assert oris(*line).exit_code == oris(*line, "--seeds=2").exit_code == 0
    change()
    assert f"holds runs from before {name} changed" in oris(*line, "--seeds=3").stderr
    assert len(records()) == 3


def test_what_the_runs_write_for_themselves_is_no_input():
    model(
        FILES
        + """start {
          if (!fileExists("logs/all.txt")) writeFile("logs/all.txt", "header");
          appendFile("logs/all.txt", random());
          writeFile("logs/scratch", random());
          result("r", readFile("logs/scratch"), listFiles("logs").size(), listFiles().size());
        }"""
    )
    for seeds in (2, 4):
        assert oris(*SWEEP, "--allow=files", f"--seeds={seeds}").exit_code == 0
    assert len(records()) == 5


def test_the_sweeps_own_files_do_not_change_its_folder():
    model(FILES + 'start { result("r", listFiles().size()); }')
    for seeds in (2, 4):
        assert oris(*SWEEP, "--allow=files", f"--seeds={seeds}").exit_code == 0


def test_a_file_that_changes_between_two_runs_stops_the_sweep():
    model(FILES + 'start { writeFile("n", readFile("n") + "1"); result("r", 1); }'), model("", "n")
    assert "n changed during the sweep" in oris(*SWEEP, "--allow=files", "--seeds=3").stderr
    assert len(records()) == 2


def test_a_file_that_a_plug_in_opened_counts_too():
    plugin = """import oris
@oris.native
def rate() -> float:
    with open("calls.log", "a") as log, open("rate.txt") as file:
        log.write("called")
        return float(file.read())
"""
    model('start { result("r", rate()); }'), model(plugin, "rates.py"), model("1", "rate.txt")
    line = [*SWEEP, "--plugin=rates.py"]
    assert command(*line, "--seeds=2").returncode == 0
    model("2", "rate.txt")
    assert "from before rate.txt changed" in command(*line, "--seeds=3").stderr

"""The models that `make bench` times give the right answers."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import oris

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"


def peers(folder, *options):
    line = [sys.executable, folder / "peers.py", "--side=oris", "--size=small", "--seeds=3"]
    return subprocess.run([*line, *options], capture_output=True, text=True)


def test_the_models_give_the_right_answers():
    run = peers(BENCHMARKS)
    assert (run.returncode, run.stderr) == (0, "")
    timed = [line.split()[0] for line in run.stdout.splitlines() if " small " in line]
    assert timed == ["flocking", "schelling", "wolfsheep"]


def test_a_model_that_does_less_is_found_out(tmp_path):
    model = shutil.copytree(BENCHMARKS, tmp_path / "copy") / "models/schelling.ors"
    model.write_text(
        model.read_text().replace("if (!isHappy())", "if (getClock() % 2 == 1 && !isHappy())")
    )
    run = peers(tmp_path / "copy", "--model=schelling")
    assert run.returncode == 1
    assert "oris, schelling small: share happy after step 1 is 0.4" in run.stderr


@pytest.mark.parametrize("path", sorted(BENCHMARKS.glob("o*/*.ors")), ids=lambda path: path.stem)
def test_each_program_of_the_engines_benchmark_passes_its_own_checks(path):
    cycles = int(re.search(r"--cycles (\d+)", path.read_text())[1])
    world = oris.World.open(path, seed=1)
    world.run(cycles)
    assert world.clock == cycles


def engine(tmp_path, model, row="ordinary:mine"):
    (tmp_path / "mine.ors").write_text(model)
    options = [f"--baseline={sys.executable}", f"--model={tmp_path / 'mine.ors'}", "--rounds=1"]
    line = [sys.executable, BENCHMARKS / "engine.py", *options, row]
    return subprocess.run(line, capture_output=True, text=True)


def test_a_given_model_is_timed_on_both_sides_for_its_cycles(tmp_path):
    model = "// --cycles 3\nstart { while (true) { assert(getClock() <= 3); yield(); } }"
    run = engine(tmp_path, model)
    assert (run.returncode, run.stderr) == (0, "")
    assert re.match(r"ordinary:mine +[\d.]+ ms, baseline +[\d.]+: .* at least 5", run.stdout)


@pytest.mark.parametrize(
    ("row", "complaint"), [("ordinary:mine", "out of sheep"), ("ordinary:other", "there is no row")]
)
def test_a_failing_model_or_an_unknown_row_is_not_timed(tmp_path, row, complaint):
    run = engine(tmp_path, 'start { error("out of sheep"); }', row)
    assert (run.returncode != 0, run.stdout) == (True, "")
    assert complaint in run.stderr
    assert "Traceback" not in run.stderr

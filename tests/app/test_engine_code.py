"""The first run says why it waits, and a server links all of the engine before it starts."""

import os
import subprocess
import sys

from oris.engine_code import announce_first_run

SERVED = """
import pathlib, sys
from oris.server.kernel import units
from oris.server.store import StateFolder
from oris.serving.hosted_world import HostedWorld
import oris

{start}
linked = units._unit.cache_info().misses
for name in "meadow", "factory":
    world = oris.World.open(name, report=lambda event: None)
    world.step(60)
    world.engine.picture()
    world.save("saved")
    oris.World.load("saved").parse("class Late {{ void main(void) {{ delete this; }} }}")
print(linked > 0, units._unit.cache_info().misses - linked)
"""


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    (empty := tmp_path / "empty.ors").touch()
    own = os.environ | {"ORIS_CODE_CACHE": str(tmp_path / "code")}
    command = [sys.executable, "-P", "-m", "oris", "run", empty]
    runs = [subprocess.run(command, env=own, capture_output=True, text=True) for _ in range(2)]
    notice = f"compiling the engine for this machine; later runs find it in {tmp_path / 'code'}\n"
    assert [(each.returncode, each.stdout, each.stderr) for each in runs] == [
        (0, "", notice),
        (0, "", ""),
    ]


def test_a_first_server_says_so_even_after_a_run_but_not_the_other_way(
    tmp_path, monkeypatch, capsys
):
    said = []
    for order in (False, True, True), (True, False):
        monkeypatch.setenv("ORIS_CODE_CACHE", str(tmp_path / str(order)))
        for needs_all in order:
            announce_first_run(needs_all)
            said.append("compiling" in capsys.readouterr().err)
    assert said == [True, True, False, True, False]


def late_units(start, folder):
    command = [sys.executable, "-P", "-c", SERVED.format(start=start)]
    return subprocess.check_output(command, cwd=folder, text=True)


def test_no_unit_is_left_for_a_served_cycle_to_link(tmp_path):
    assert late_units("HostedWorld(StateFolder(pathlib.Path('.')))", tmp_path) == "True 0\n"


def test_no_unit_is_left_for_a_run_of_a_sweep_to_link(tmp_path):
    assert late_units("import oris.sweeps.preload", tmp_path) == "True 0\n"

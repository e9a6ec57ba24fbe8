"""The compiled engine and the plain Python one are the same engine."""

import os
import shutil
import subprocess
import sys

import oris
from oris.server.interp.vm import machine

PRICES = """
import oris
from oris.server.interp.vm import machine

print(machine.__file__.endswith(".py"))
for key, compiled in oris.World().engine.env.program.compiled.items():
    print(key, getattr(compiled.code.native, "work", None))
world = oris.World.open("meadow")
world.step(2)
print(world.engine.gauges()["instructions"], world.digest())
"""


def test_the_engine_is_compiled_unless_that_is_switched_off():
    assert machine.__file__.endswith(".py") == (os.environ.get("ORIS_COMPILE") == "0")


def test_budgets_run_out_at_the_same_point_in_an_uncompiled_build(tmp_path):
    def printed(**variables):
        command = [sys.executable, "-P", "-c", PRICES]
        return subprocess.check_output(command, env=os.environ | variables, text=True).splitlines()

    shutil.copytree(oris.__path__[0], tmp_path / "oris", ignore=shutil.ignore_patterns("*.so"))
    _, *prices = printed()
    assert printed(PYTHONPATH=str(tmp_path)) == ["True", *prices]

"""oris installs with no compiler, from what a checkout holds."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import oris

ROOT = Path(__file__).parents[1]
FOLDERS = "app", "assets", "client", "common", "protocol", "scene", "server"
BUILD = "from setuptools import build_meta; build_meta.build_wheel('dist')"
RUN = """
import oris
world = oris.World.open("meadow")
world.step(2)
print(oris.__file__, world.digest(), sep="\\n")
"""


def test_the_wheel_is_pure_python_and_runs_a_world_as_the_checkout_does(tmp_path):
    for name in FOLDERS:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "setup.py", "README.md":
        shutil.copy(ROOT / name, tmp_path)
    no_compiler = os.environ | {"PATH": "", "CC": "false"}
    subprocess.run([sys.executable, "-P", "-c", BUILD], cwd=tmp_path, env=no_compiler, check=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert wheel.name.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    installed = no_compiler | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-P", "-c", RUN], env=installed, text=True)
    world = oris.World.open("meadow")
    world.step(2)
    assert printed.splitlines() == [str(tmp_path / "site/oris/__init__.py"), world.digest()]

"""Imports go one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each may use those before.
SERVER = ["interp", "scheduler", "space", "runtime", "library", "world", "regions", "store", "net"]
MAY_IMPORT = {
    "protocol": ["protocol", "common"],
    "scene": ["scene", "common"],
    "client": ["client", "protocol", "scene", "common"],
    **{
        f"server/{layer}": [
            "common",
            "protocol",
            "scene",
            *(f"server.{each}" for each in SERVER[: at + 1]),
        ]
        for at, layer in enumerate(SERVER)
    },
}
WORLD_CODE = [f"server/{layer}" for layer in SERVER[: SERVER.index("store")]]
IMPURE = {
    "asyncio",
    "os",
    "pathlib",
    "pickle",
    "random",
    "socket",
    "subprocess",
    "threading",
    "time",
}


def imports_of(folder):
    paths = sorted((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(folder):
    allowed = tuple(f"oris.{each}." for each in MAY_IMPORT[folder])
    ours = [(path, name) for path, name in imports_of(folder) if name.startswith("oris.")]
    assert [each for each in ours if not f"{each[1]}.".startswith(allowed)] == []


@pytest.mark.parametrize("folder", WORLD_CODE)
def test_the_world_touches_no_clock_file_socket_or_thread(folder):
    assert [each for each in imports_of(folder) if each[1].split(".")[0] in IMPURE] == []


def test_only_one_module_imports_pyrr():
    folders = ["app", "client", "protocol", "scene", "server"]
    users = {path for each in folders for path, name in imports_of(each) if name.startswith("pyrr")}
    assert users == {ROOT / "scene/transforms.py"}


def test_a_server_and_a_bot_need_no_gl():
    script = (
        "import sys; sys.modules.update(moderngl=None, glfw=None);"
        "import oris, oris.cli, oris.serving.server; oris.connect;"
        "print(len(oris.World.open('meadow').engine.picture().names))"
    )
    run = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert (run.stderr, run.stdout) == ("", "321\n")

"""`oris run` starts quickly, since it imports nothing that it does not use."""

import subprocess
import sys

LIGHT = {
    *("click", "cython_runtime", "llvmlite", "msgpack", "msgspec", "oris", "platformdirs"),
    "typing_extensions",
}
HEAVY = (
    *("asyncio", "concurrent", "http", "logging", "multiprocessing", "sqlite3", "ssl"),
    *("subprocess", "oris.client", "oris.server.net", "oris.server.store", "oris.scene.vrml"),
    *("oris.cli.serve", "oris.server.world.edits.undo", "oris.server.world.export"),
    *("importlib.metadata", "oris.server.world.edits.draft", "oris.server.world.snapshot.save"),
)
SCRIPT = """
import atexit, sys
given = set(sys.modules)
atexit.register(lambda: print(*sys.modules.keys() - given))
from oris.cli import main
main()
"""


def test_a_run_of_an_empty_file_imports_nothing_heavy(tmp_path):
    (empty := tmp_path / "empty.ors").touch()
    line = [sys.executable, "-P", "-c", SCRIPT, "run", empty]
    modules = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()
    assert "oris.server.interp.compiler" in modules
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}
    assert packages - sys.stdlib_module_names - LIGHT == set()
    assert [name for name in HEAVY if name in modules] == []

"""A unit's cached code follows its source, and a warm start neither lowers nor reads any IR."""

import os
import subprocess
import sys

import pytest

MODULE = """
from oris.server.kernel.heap import Heap
from oris.server.kernel.units import export

@export
def answer(heap: Heap) -> int:
    return 42
"""
SCRIPT = """
import sys, plug
from oris.server.kernel import units
print(plug.answer(plug.Heap()), "_lowered" in vars(units.unit_of("plug")))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "plug.py").write_text(MODULE)

    def run(script=SCRIPT):
        own = os.environ | {"ORIS_CODE_CACHE": str(tmp_path / "code")}
        command = [sys.executable, "-B", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=own, capture_output=True, text=True)
        return done.stdout.strip() or done.stderr

    return run


def test_only_the_first_start_after_an_edit_needs_the_ir(run, tmp_path):
    assert [run(), run()] == ["42 True", "42 False"]
    (tmp_path / "plug.py").write_text(MODULE.replace("42", "43"))
    assert [run(), run()] == ["43 True", "43 False"]


def test_a_unit_calls_the_functions_of_the_base_and_has_no_copy(run, tmp_path):
    (tmp_path / "plug.py").write_text(MODULE.replace("42", "heap.allocate(8, False) % 16 + 42"))
    script = """
import plug
from oris.server.kernel import units
units.set_base(plug.Heap.__module__)
own, base = units.unit_of("plug"), units.unit_of(plug.Heap.__module__)
(refill,) = [name for name in base.addresses if "_refill" in name]
print(plug.answer(plug.Heap()), own.addresses[refill] == base.addresses[refill])
"""
    assert [run(script), run(script)] == ["42 True", "42 True"]


def test_a_damaged_cache_is_filled_again(run, tmp_path):
    run()
    for entry in (tmp_path / "code").iterdir():
        entry.write_bytes(entry.read_bytes()[:-20] + bytes(20))
    assert [run(), run()] == ["42 True", "42 False"]


def test_source_that_changes_under_a_process_is_not_cached_as_the_old(run, tmp_path):
    upgrade = f"""
import pathlib, plug
from oris.server.kernel import sources
sources.module_hash("plug")
pathlib.Path("plug.py").write_text({MODULE.replace("42", "43")!r})
"""
    assert "has changed since this process imported it" in run(upgrade + SCRIPT)
    (tmp_path / "plug.py").write_text(MODULE)
    assert run() == "42 True"

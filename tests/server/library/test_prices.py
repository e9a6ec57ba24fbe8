"""No native does much more work than it charges for, however large its inputs are."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from oris.server.library.catalog import TOPICS
from tests.server.library import large_calls
from tests.server.library.large_calls import Cost, is_callable

SIZE = 10_000
MAX_RATIO = 25  # A micro-instruction may stand for this many accesses to memory.
FREE_WORK = SIZE  # So no call can visit each of its elements for nothing.
# The first call of a kind may grow an array, or build an index that all later ones share.
FREE_GROWTH, FREE_INDEXING = 2 * SIZE, 150 * SIZE

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def costs():
    """Only the checked kernel counts its accesses, and a process has one kind of kernel."""
    run = subprocess.run(
        [sys.executable, "-m", large_calls.__name__, str(SIZE)],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"ORIS_CHECK_KERNEL": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    return [Cost(*each) for each in json.loads(run.stdout)]


def is_underpriced(cost):
    first = FREE_GROWTH if cost.native.startswith("container") else FREE_INDEXING
    free = first if cost.call.startswith("1 x") else FREE_WORK
    return cost.real > MAX_RATIO * cost.charged + free


def test_every_native_is_tried_and_pays_for_its_work(costs):
    public = {name for topic in TOPICS for name, each in topic.entries.items() if is_callable(each)}
    assert public <= {each.native for each in costs}
    assert public - {each.native for each in costs if not each.has_failed} == {"console.error"}
    assert [*filter(is_underpriced, costs)] == []
    work = {each.call: each.real for each in costs}
    assert min(work["1 x (ints).indexOf(-1)"], work["1 x (ints).toJson()"]) > FREE_WORK

"""These tests cover the DataFrames and images that `oris.World` gives."""

import io
import sys

import numpy as np
import pytest
from PIL import Image

import oris
from tests.support import EventLog, world_of

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

HERD = """class Ewe { int age; void main(void) { record(this, "age", ++age); } }
execute { new Ewe; new Ewe; Ewe.2.age = 10; }
void onCycleEnd(void) { record("total", Ewe.1.age + Ewe.2.age); }"""


def test_dataframes():
    world = world_of(HERD)
    assert world.dataframe().empty
    assert world.agent_dataframe().index.names == ["cycle", "agent"]
    world.step(3)
    assert world.dataframe()["total"].to_dict() == {1: 12, 2: 14, 3: 16}
    assert world.agent_dataframe().loc[(3, "Ewe.2"), "age"] == 13


def test_a_snapshot_carries_the_agents_last_rows():
    world = world_of(HERD)
    world.step(2)
    world.save("herd.world")
    twin = oris.World.load("herd.world", report=EventLog())
    assert twin.digest() == world.digest()
    assert twin.agent_table == world.agent_table[2:]


def test_a_row_needs_a_live_agent():
    with pytest.raises(oris.RunError, match="the agent is NONE"):
        world_of('execute { Object nobody; record(nobody, "x", 1); }')


def test_a_dataframe_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(oris.OrisError, match=r"needs pandas: pip install 'oris-vr\[data\]'"):
        world_of().dataframe()


async def test_a_notebook_shows_the_world_from_inside_its_event_loop():
    world = world_of("execute { def ball = new Object3d; ball.sphere(1); ball.setColor(1, 0, 0); }")
    digest = world.digest()
    red, green, _ = np.asarray(Image.open(io.BytesIO(world._repr_png_())), int).transpose(2, 0, 1)
    assert (red - green > 80).mean() > 0.01
    assert world.digest() == digest

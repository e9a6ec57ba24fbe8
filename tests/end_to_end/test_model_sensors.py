"""From one user's pointer, through a real server, to what a late joiner sees."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

import oris
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.ui.interaction.controls import UserControls
from oris.client.ui.interaction.input_sender import InputSender
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.windowing.input_events import MouseButtonEvent, MouseMove
from oris.server.net import Server
from tests.support import EventLog

pytestmark = pytest.mark.usefixtures("cache_folder")

DRAWER = """#VRML V2.0 utf8
DEF Porch ProximitySensor { size 20 20 20 }
DEF Pull PlaneSensor { maxPosition 1 0 }
DEF Drawer Transform { children Shape { geometry Box { } } }
ROUTE Pull.translation_changed TO Drawer.translation
"""
PROGRAM = """
class Chest : Object3d {
  float pulled = 0.0;
  string visitor = "";
  void onSlide(Avatar who, string sensor, vec3 to) { pulled = to.x; }
  void onEnter(Avatar who, string sensor) { visitor = who.getUser(); }
}
execute { Chest it = new Chest; it.loadShape("drawer.wrl"); it.setPosition(vec3(3, 1, -4)); }
"""
LIFT = """#VRML V2.0 utf8
DEF Call TouchSensor { }
DEF Car Transform { children Shape { geometry Box { } } }
DEF Ride TimeSensor { cycleInterval 1000 }
DEF Shaft PositionInterpolator { key [ 0 1 ] keyValue [ 0 0 0, 0 1000 0 ] }
ROUTE Call.touchTime TO Ride.startTime
ROUTE Ride.fraction_changed TO Shaft.set_fraction
ROUTE Shaft.value_changed TO Car.translation
"""


async def scene_for(user, time=None):
    library = AssetLoader(user.fetch)
    stage = SceneBuilder(library)
    stage.build(user.picture)
    await library.wait_until_loaded()
    return stage.build(user.picture if time is None else replace(user.picture, time=time))


async def test_a_dragged_part_reaches_the_program_and_a_late_joiner(tmp_path):
    (tmp_path / "drawer.wrl").write_text(DRAWER)
    (tmp_path / "chest.ors").write_text(PROGRAM)
    world = oris.World.open(tmp_path / "chest.ors", report=EventLog())
    async with Server(world.engine) as server, oris.connect(server.links["creator"], "Ada") as ada:
        sender = InputSender(ada, pytest.fail)
        controls = UserControls(ada, sender, EventLog(), Selection())
        sending = asyncio.create_task(sender.run())
        view = controls.view(ada.picture, await scene_for(ada), (800, 600), False)
        start, end = map(tuple, view.camera.project(np.array([(3, 1, -3), (3.5, 2, -3)]))[0])
        controls.handle([MouseButtonEvent("left", True, start), MouseMove(end, (40, 0))], view, 0.1)
        controls.handle([MouseButtonEvent("left", False, end)], view, 0.1)
        while await ada.eval('Chest.1.pulled == 0.0 || Chest.1.visitor == ""'):
            await ada.next_update()
        sending.cancel()
        assert await ada.eval("Chest.1.pulled") == pytest.approx(0.5, abs=1e-3)
        assert await ada.eval("Chest.1.visitor") == "Ada"

        async with oris.connect(server.links["spectator"]) as late:
            (drawer,) = (each for each in (await scene_for(late)).batches if each.sensors)
    assert drawer.centres[:, 0] == pytest.approx([3.5, 1, -4], abs=0.01)


async def test_everyone_sees_the_same_moment_of_an_animation_that_one_user_started(tmp_path):
    (tmp_path / "lift.wrl").write_text(LIFT)
    (tmp_path / "lift.ors").write_text('execute { (new Scenery).loadShape("lift.wrl"); }')
    world = oris.World.open(tmp_path / "lift.ors", report=EventLog())

    async def height_for(user):
        (lift,) = (each for each in (await scene_for(user, 500.0)).batches if each.sensors)
        return lift.centres[1, 0]

    async with (
        Server(world.engine) as server,
        oris.connect(server.links["actor"], "Ada") as ada,
        oris.connect(server.links["actor"], "Bob") as bob,
    ):
        assert await height_for(bob) == 0
        await ada.next_update()
        await ada.sense("Scenery.1", "Call", "touch")
        for user in ada, bob:
            while not any(shape.settings for shape in user.picture.shapes.values()):
                await user.next_update()
        async with oris.connect(server.links["spectator"]) as late:
            assert 0 < await height_for(late) == await height_for(ada) == await height_for(bob)

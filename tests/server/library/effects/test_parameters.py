"""These tests follow an effect that has no field of `Shape` from `set_effect` to a client."""

import math

import pytest

import oris
from oris.protocol.events import HOST
from oris.server.interp.vm.code import Fault
from oris.server.library.effects.parameters import get_effect, remove_effect, set_effect
from oris.server.net import Server
from oris.server.world.hot_reload.data_files import FilesChanged
from oris.server.world.lookup import find_instance
from tests.server.library.effects.shapes import shape_of
from tests.support import EventLog, world_of

HALO = {"halo": {"radius": 2.0, "offset": (0.0, 1.0, 0.0)}}


def body(world, name="Object3d.1"):
    return find_instance(world.engine.env, name)


@pytest.fixture
def haloed():
    """Returns a world whose one body has an effect and no parts."""
    world = world_of("execute { new Object3d; }")
    set_effect(body(world), "halo", **HALO["halo"])
    return world


def test_a_later_call_changes_only_the_parameters_that_it_gives(haloed):
    this = body(haloed)
    set_effect(this, "halo", radius=3, on=True)
    assert get_effect(this, "halo") == {"radius": 3.0, "offset": (0.0, 1.0, 0.0), "on": 1.0}


def test_effects_are_switched_on_and_off_one_by_one(haloed):
    set_effect(body(haloed), "shimmer")
    remove_effect(body(haloed), "halo")
    assert list(shape_of(haloed, "Object3d.1").effects()) == ["shimmer"]
    remove_effect(body(haloed), "shimmer")
    assert shape_of(haloed, "Object3d.1") is None


@pytest.mark.parametrize("radius", [math.nan, (1.0, math.inf)])
def test_a_parameter_that_is_not_finite_is_refused(haloed, radius):
    with pytest.raises(Fault):
        set_effect(body(haloed), "halo", radius=radius)
    assert shape_of(haloed, "Object3d.1").effects() == HALO


def test_an_effect_survives_saving_and_loading(haloed, tmp_path):
    haloed.save(tmp_path / "saved")
    loaded = oris.World.load(tmp_path / "saved", report=EventLog())
    assert shape_of(loaded, "Object3d.1").effects() == HALO


def test_an_effect_outlasts_the_parts_and_their_poses(world):
    set_effect(body(world, "Robot.1"), "halo", **HALO["halo"])
    world.eval('Robot.1.turnPart("Shoulder", vec3(0, 1, 0), 1.0)')
    world.eval("Robot.1.noShape()")
    shape = shape_of(world, "Robot.1")
    assert (shape.parts, shape.effects(), len(shape.settings)) == ((), HALO, 2)


def test_an_effect_outlasts_a_hot_reload_of_the_model(world):
    set_effect(body(world, "Robot.1"), "halo", **HALO["halo"])
    before = shape_of(world, "Robot.1")
    world.engine.post(HOST, FilesChanged({"robot.wrl": b"#VRML V2.0 utf8\nDEF Other Group { }"}))
    world.step()
    after = shape_of(world, "Robot.1")
    assert after.parts != before.parts
    assert after.effects() == HALO


def test_a_world_with_an_effect_does_not_go_idle():
    world = world_of("execute { new Object3d; }")
    world.step()
    assert not world.engine.can_change()
    set_effect(body(world), "shimmer")
    assert world.engine.can_change()


async def test_an_effect_reaches_a_client(haloed):
    async with Server(haloed.engine) as server, oris.connect(server.links["spectator"]) as user:
        assert [shape.effects() for shape in user.picture.shapes.values()] == [HALO]

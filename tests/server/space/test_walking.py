"""Solids stop avatars and bear them."""

import math

import pytest

from oris.protocol.intents import Join, Move
from tests.support import world_of


def world_with(statements, definitions=""):
    """Returns a world that user 1 has joined, at the origin."""
    world = world_of(f"""
        class Block : Object3d {{
          void new(vec3 size, vec3 at) {{
            box(size.x, size.y, size.z); setPosition(at); setSolid(true);
          }}
        }}
        class Fence : Object2d {{ }}
        {definitions} execute {{ {statements} }}""")
    world.engine.post(1, Join("ada", "actor"))
    world.step()
    return world


def go(world, velocity, cycles, flying=False):
    world.engine.post(1, Move(velocity, flying=flying))
    world.step(cycles)
    assert not world.report.failures
    return world.eval("Avatar.1.getPosition()")


WALL = "Block wall = new Block(vec3(40, 3, 0.02), vec3(0, 1.5, -5));"


@pytest.mark.parametrize(
    "solid",
    [
        WALL,
        "Block b = new Block(vec3(0, 0, 0), vec3(0, 1, -6)); b.sphere(1);",
        "Fence f = new Fence; f.circle(1); f.setPosition(vec2(0, 6)); f.setSolid(true);",
        """Block b = new Block(vec3(0, 0, 0), vec3(0, 0, -5));
        b.mesh([vec3(-9, 0, 0), vec3(9, 0, 0), vec3(0, 9, 0)], [0, 1, 2]);""",
    ],
    ids=["wall", "ball", "flat", "one face"],
)
@pytest.mark.parametrize("speed", [1, 20])
def test_a_solid_stops_a_user(solid, speed):
    x, y, z = go(world_with(solid), (0, 0, -speed), 200 // speed)
    assert (x, y) == (0, 0)
    assert -4.75 < z < -4.4


@pytest.mark.parametrize("distance", [10, 1000])
def test_it_stops_a_programs_own_avatar_however_long_the_move(distance):
    world = world_with(f"{WALL} Avatar own = new Avatar; own.forward({distance});")
    assert -4.7 <= world.eval("Avatar.1.getPosition().z") < -2


def test_it_stops_no_jump_no_other_agent_and_nobody_once_it_is_not_solid():
    world = world_with(WALL, "class Dog : Object3d { } Dog dog = new Dog;")
    world.parse("execute { dog.forward(9); Avatar.1.setPosition(vec3(0, 0, -9)); }")
    assert world.eval("[dog.getPosition().z, Avatar.1.getPosition().z]") == [-9, -9]
    world.parse("execute { Block.1.setSolid(false); Avatar.1.forward(-9); }")
    assert world.eval("Avatar.1.getPosition().z") == 0


def test_a_move_beside_a_solid_is_exact():
    world = world_with(WALL)
    world.eval("Avatar.1.translate(vec3(0.7, 0, 1.1))")
    assert world.eval("Avatar.1.getPosition()") == (0.7, 0, 1.1)


def test_one_who_is_put_against_a_wall_cannot_pass_it_and_one_inside_can_leave():
    world = world_with(WALL + "wall.setPosition(vec3(0, 1.5, -0.1));")
    assert go(world, (0, 0, -2), 30)[2] > -0.1
    assert go(world_with("new Block(vec3(2, 9, 2), vec3(0, 0, 0));"), (3, 0, 0), 30)[
        0
    ] == pytest.approx(3)


@pytest.mark.parametrize("yaw", [0, 0.3, math.pi / 4])
def test_a_user_slides_along_a_wall_at_any_angle(yaw):
    world = world_with(f"{WALL} wall.yaw({yaw});")
    heading = yaw + 0.6
    go(world, (-4 * math.sin(heading), 0, -4 * math.cos(heading)), 150)
    along, _, off = world.eval("Block.1.toLocal(Avatar.1.getPosition())")
    assert along < -7
    assert 0.3 < off < 0.5


def test_a_wall_across_the_seam_stops_a_user():
    world = world_with("setSpace(10, 10, true); new Block(vec3(0.1, 3, 10), vec3(0.1, 1, 0));")
    assert 9.5 < go(world, (3, 0, 0), 90)[0] < 9.76


STAIRS = """for (int i = 1; i <= 10; i++)
    new Block(vec3(4, 0.2 * i, 0.25), vec3(0, 0.1 * i, -1 - 0.25 * i));
    new Block(vec3(4, 2, 4), vec3(0, 1, -5.6));"""


def test_a_user_climbs_stairs_stands_and_falls_off_the_far_side():
    world = world_with(STAIRS)
    assert go(world, (0, 0, -3), 50) == (0, 2, pytest.approx(-5))
    assert go(world, (0, 0, 0), 30)[1] == 2
    assert go(world, (0, 0, -1), 130)[1] == 0
    assert go(world, (0, 0, 3), 40)[2] < -7.85


def test_one_who_stops_just_past_a_ledge_cannot_walk_into_it():
    world = world_with("new Block(vec3(4, 2, 4), vec3(0, 1, -9));")
    world.eval("Avatar.1.setPosition(vec3(2.1, 2, -9))")
    go(world, (0, 0, 0), 60)
    assert go(world, (-1, 0, 0), 30)[:2] == (pytest.approx(1.1), 2)


def test_a_flyer_stays_up_and_lands_on_what_is_beneath_on_stopping():
    world = world_with("new Block(vec3(2, 1, 2), vec3(0, 0.5, -4));")
    assert go(world, (0, 15, -4), 30, flying=True) == pytest.approx((0, 15, -4))
    assert go(world, (0, 0, 0), 30, flying=True)[1] == pytest.approx(15)
    assert go(world, (0, 0, 0), 90)[1] == 1
    assert world.eval("Avatar.1.getVelocity()") == (0, 0, 0)


def test_a_program_can_make_a_user_jump_and_its_links_see_the_fall():
    world = world_with(
        "",
        """float[] heights;
        class Altimeter : Reflex { void after() { heights.push(Avatar.1.getPosition().y); } }""",
    )
    world.parse(
        'execute { new Altimeter(Avatar.1, "position"); Avatar.1.setVelocity(vec3(0, 5, 0)); }'
    )
    assert go(world, (1, 0, 0), 60)[1] == 0
    heights = world.eval("heights")
    assert max(heights) == pytest.approx(5**2 / (2 * 9.81), rel=0.1)
    assert heights[35:] == [0] * 25


def test_a_lift_raises_a_user():
    world = world_with("new Block(vec3(2, 0.2, 2), vec3(0, 0, 0));")
    go(world, (0.1, 0, 0), 1)
    world.eval("Block.1.setVelocity(vec3(0, 1, 0))")
    assert go(world, (0, 0, 0), 60)[1] == pytest.approx(2.1, abs=0.1)


def test_a_cellar_bears_a_user_under_the_ground_who_otherwise_comes_back_up():
    world = world_with("new Block(vec3(4, 1, 4), vec3(0, -5.5, 0));")
    world.eval("Avatar.1.setPosition(vec3(0, -3, 0))")
    assert go(world, (0, 0, 0), 40)[1] == -5
    assert go(world, (3, 0, 0), 40)[1] == 0

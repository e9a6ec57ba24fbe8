"""These tests cover poses, kinematics, attachment, collisions and links on "position"."""

import math
import random

import pytest

import oris
from tests.server.space.geometry import rotation
from tests.support import world_of

CAST = """
class Flat : Object2d { }
class Tall : Object3d { }
Flat a = new Flat; Flat b = new Flat; Tall t = new Tall; Tall u = new Tall;
execute { setStep(0.5); setRandomOrder(false); }
"""


def after(statements, definitions=""):
    return world_of(f"{CAST} {definitions} execute {{ {statements} }}")


@pytest.mark.parametrize(
    ("statements", "expression", "expected"),
    [
        ("a.rotate(PI / 2); a.forward(2);", "a.getPosition()", (0, 2)),
        ("a.setLocation(1, 1, PI / 2); a.translate(vec2(2, 3));", "a.getPosition()", (-2, 3)),
        ("a.setLocation(-113, -113, 0); a.forward(0);", "[a.getX(), a.getY()]", [-113, -113]),
        ("a.setTheta(3); a.rotate(1);", "a.getTheta()", 4 - 2 * math.pi),
        ("a.setTheta(-PI);", "a.getTheta()", math.pi),
        ("a.lookAt(vec2(-1, 1));", "a.getTheta()", 0.75 * math.pi),
        ("t.forward(2);", "t.getPosition()", (0, 0, -2)),
        ("t.yaw(PI / 2); t.forward(2);", "t.getPosition()", (-2, 0, 0)),
        ("t.yaw(PI / 2); t.pitch(PI / 6); t.forward(2);", "t.getPosition()", (-(3**0.5), 1, 0)),
        ("t.roll(PI / 2); t.translate(vec3(1, 0, 0));", "t.getPosition()", (0, 1, 0)),
        ("t.lookAt(vec3(3, 4, 12)); t.forward(13);", "t.getPosition()", (3, 4, 12)),
        ("t.lookAt(vec3(0, 5, 0));", "t.getOrientation()", (0, math.pi / 2, 0)),
        ("t.setPosition(vec3(-113, -113, -113));", "t.getPosition()", (-113, -113, -113)),
        ("t.setOrientation(1, 0, 0); t.lookAt(vec3(0, 0, 0));", "t.getOrientation()", (1, 0, 0)),
        ("setSpace(10, 5, false); a.setPosition(vec2(12, -1));", "a.getPosition()", (10, 0)),
        ("setSpace(10, 5, true); a.setPosition(vec2(10, -11));", "a.getPosition()", (0, 4)),
        ("t.setPosition(vec3(12, -7, 1)); setSpace(10, 5, true);", "t.getPosition()", (2, -7, -4)),
    ],
)
def test_poses(statements, expression, expected):
    assert after(statements).eval(expression) == pytest.approx(expected)


def test_orientations_read_back_and_turn_frames():
    rng, world = random.Random(1), after("t.setPosition(vec3(1, 2, 3));")
    for _ in range(30):
        angles = rng.uniform(-3, 3), rng.uniform(-1.5, 1.5), rng.uniform(-3, 3)
        world.eval(f"t.setOrientation{angles}")
        assert world.eval("t.getOrientation()") == pytest.approx(angles)
        there = world.eval("t.toWorld(vec3(4, 5, 6))")
        assert there == pytest.approx(rotation(*angles) @ [4, 5, 6] + [1, 2, 3])
        assert world.eval(f"t.toLocal(vec3{there})") == pytest.approx((4, 5, 6))


def test_motion_comes_after_the_flows_and_before_the_cycles_end_velocity_first():
    world = after(
        "a.setVelocity(vec2(2, 0)); a.setAcceleration(vec2(4, 0)); a.setTheta(1);",
        'start { while (true) { print(a.getX(), " "); yield(); } }'
        "void onCycleEnd() { println(a.getX()); }",
    )
    world.step(2)
    assert world.report.lines == ["0.0 2.0", "2.0 5.0"]
    assert world.eval("[a.getVelocity(), a.getAcceleration()]") == [(6, 0), (4, 0)]


def test_angular_motion():
    world = after("""a.setAngularVelocity(0.5); a.setAngularAcceleration(1);
        t.pitch(0.3); t.setAngularVelocity(vec3(0, 1, 0)); t.setAcceleration(vec3(0, -113, 0));""")
    world.step(2)
    assert world.eval("[a.getTheta(), a.getAngularVelocity()]") == [1.25, 1.5]
    assert world.eval("t.getOrientation()") == pytest.approx((1, 0.3, 0))
    assert world.eval("t.getVelocity()") == (0, -113, 0)


def test_a_body_that_came_to_rest_moves_again():
    world = after("a.setVelocity(vec2(-1, 0)); a.setAcceleration(vec2(2, 0));")
    world.step()
    world.eval("a.setAcceleration(vec2(0, 0))")
    world.step(2)
    world.eval("a.setVelocity(vec2(0, 2))")
    world.step()
    assert world.eval("a.getPosition()") == (0, 1)


def test_a_parent_carries_its_children_and_leaves_them_in_place():
    world = after("""t.setPosition(vec3(2, 1, 0)); t.attachTo(a); u.forward(1); u.attachTo(t);
        a.setAngularVelocity(PI); a.setVelocity(vec2(20, 0));""")
    world.step()
    assert world.eval("t.getPosition()") == pytest.approx((10, 1, -2))
    assert world.eval("u.getPosition()") == pytest.approx((9, 0, 0))
    assert world.eval("u.getOrientation()") == pytest.approx((math.pi / 2, 0, 0))
    world.parse("execute { delete t; }")
    world.step()
    assert world.eval("u.getPosition()") == pytest.approx((9, 0, 0))
    assert world.eval("u.getParent()") is None


def test_a_child_that_moves_keeps_its_new_place_on_the_parent():
    world = after("b.attachTo(a); b.forward(2); b.rotate(1); a.rotate(PI / 2);")
    assert world.eval("[b.getX(), b.getY(), b.getTheta()]") == pytest.approx(
        [0, 2, 1 + math.pi / 2]
    )


def test_a_flat_child_stays_on_the_ground():
    world = after("a.forward(1); a.attachTo(t); t.yaw(PI / 2); t.translate(vec3(0, 5, 0));")
    assert world.eval("[a.getX(), a.getY(), a.getTheta()]") == pytest.approx([0, 1, math.pi / 2])
    assert world.eval("u.distanceTo(a)") == pytest.approx(1)


def test_a_child_is_carried_across_the_seam():
    world = after("""setSpace(10, 10, true); a.setPosition(vec2(9, 5)); b.setPosition(vec2(1, 5));
        b.attachTo(a); a.rotate(PI / 2);""")
    assert world.eval("b.getPosition()") == pytest.approx((9, 7))


@pytest.mark.parametrize("loop", ["a.attachTo(a)", "a.attachTo(t)"])
def test_a_loop_is_refused_and_changes_nothing(loop):
    world = after("a.attachTo(u); b.attachTo(a); t.attachTo(b);")
    with pytest.raises(oris.RunError, match="makes a loop"):
        world.eval(loop)
    assert world.eval("a.getParent()") == "Tall.2"


BUMPS = 'void Flat::onCollision(Object other) { println(getClock(), " ", this, " ", other); }'


def test_a_collision_is_told_to_both_once_for_each_contact():
    world = after(
        """setSpace(10, 10, true); a.circle(1); b.circle(1);
        b.setPosition(vec2(4, 0)); a.setVelocity(vec2(2, 0));""",
        BUMPS,
    )
    world.step(14)
    assert world.report.lines == [
        *("3 Flat.1 Flat.2", "3 Flat.2 Flat.1", "13 Flat.1 Flat.2", "13 Flat.2 Flat.1")
    ]


def test_a_collision_needs_two_shapes_and_one_listener():
    world = after("t.sphere(1); u.sphere(1);", BUMPS)
    world.step(2)
    world.eval("a.rectangle(1, 1)")
    world.step(3)
    assert world.report.lines == ["4 Flat.1 Tall.1", "4 Flat.1 Tall.2"]


def test_a_callback_may_delete_what_it_met():
    eats = "void Flat::onCollision(Object other) { println(this); delete other; }"
    world = after("a.circle(1); b.circle(1);", eats)
    world.step(4)
    assert world.report.lines == ["Flat.1"]
    assert not world.report.failures


def test_collisions_equal_the_pairs_that_begin_to_intersect():
    world = world_of("""
        int told = 0; int begun = 0; map<string, bool> was;
        class Ball : Object2d {
          void new() {
            if (random() < 0.5) circle(random(0.1, 1.5)); else rectangle(random(0.1, 6), 0.3);
            setLocation(random(0, 20), random(0, 20), 0); setAngularVelocity(3);
            setVelocity(vec2(gaussian(0, 9), gaussian(0, 9)));
          }
          void onCollision(Object other) { told++; }
        }
        void onCycleEnd() {
          assert(told == begun);
          for (Ball a : getInstances("Ball")) for (Ball b : getInstances("Ball")) if (a != b) {
            bool now = a.intersects(b);
            if (now && !was.has(format(a, b))) begun++;
            if (now) was[format(a, b)] = true;
            else if (was.has(format(a, b))) was.remove(format(a, b));
          }
        }
        execute { setSpace(20, 20, true); for (int i = 0; i < 30; i++) new Ball; }""")
    world.step(15)
    assert not world.report.failures
    assert world.eval("told") > 60


TRACKER = """class Tracker : Reflex {
  void new() { Reflex::new(a, "position"); }
  void before() { print(a.getX(), " "); }
  void after() { println(a.getX()); }
}"""


@pytest.mark.parametrize(
    "move",
    [
        "a.setPosition(vec2(1.5, 0))",
        "a.setLocation(1.5, 0, 1)",
        "a.forward(1.5)",
        "a.translate(vec2(1.5, 0))",
        "(new Grid(2, 2)).put(a, 1, 0)",
        "a.setVelocity(vec2(3, 0))",
    ],
)
def test_a_link_on_position_is_called_round_each_move(move):
    world = after(f"new Tracker; a.rotate(0); b.forward(1); {move};", TRACKER)
    world.step()
    assert world.report.lines == ["0.0 1.5"]


def test_a_link_may_correct_the_move_or_delete_the_mover():
    fence = """class Fence : Reflex { void after() {
        if (a.getX() > 2) a.setPosition(vec2(2, 0));
        if (getClock() == 4) delete a;
    } }"""
    world = after('new Fence(a, "position"); a.setVelocity(vec2(3, 0));', fence)
    world.step(3)
    assert world.eval("a.getX()") == 2
    world.step(2)
    assert not world.eval("isValid(a)")
    assert not world.report.failures


@pytest.mark.parametrize("is_served", [False, True])
def test_a_served_cycle_carries_a_bounded_number_of_attached_bodies(is_served):
    world = world_of("""
        class Link : Object2d { void new() { setVelocity(vec2(1, 0)); } }
        Link last = new Link;
        execute {
          for (int i = 1; i < 900; i++) { Link next = new Link; next.attachTo(last); last = next; }
        }""")
    if is_served:
        world.engine.env.state.limits.share = 10**9
    world.step()
    # Each link moves itself and all later ones. The first 122 carry 102,297, and the last 17 few.
    moves = 122 + 17 if is_served else 900
    assert world.eval("last.getX() / getStep()") == pytest.approx(moves)


def test_bounding_the_plane_costs_the_same_after_a_save_whatever_was_deleted(tmp_path):
    world = world_of(f"""{CAST}
        execute {{
          Flat[] many;
          for (int i = 0; i < 1000; i++) many.push(new Flat);
          for (Flat each : many) delete each;
        }}""")
    world.save(tmp_path / "saved")
    for each in world, oris.World.load(tmp_path / "saved"):
        each.engine.env.scheduler.turn_limit = 10_000
        each.eval("setSpace(10, 5)")
        assert each.engine.picture().space.width == 10

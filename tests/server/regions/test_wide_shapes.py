"""A shape is met across a border wherever it reaches, however far off its origin is."""

import pytest

import oris
from tests.server.regions.worlds import errors, opened
from tests.support import EventLog

BALL = """
class Ball : Object2d {
  void new(float x, float y, float radius) { circle(radius); setPosition(vec2(x, y)); }
  void onCollision(Object other) { println(this, " ", other); }
}
"""
SCENES = {
    "both wide": "new Ball(35, 50, 20); new Ball(65, 50, 20);",
    "a small one deep in the other region": "new Ball(40, 50, 35); new Ball(74, 50, 0.5);",
    "meeting in a third region": "new Ball(20, 50, 31); new Ball(80, 50, 31);",
    "round the edge": "new Ball(12, 90, 14); new Ball(88, 2, 14);",
    "scaled": "(new Ball(30, 30, 1)).setScale(30); new Ball(58, 30, 0.2);",
    "carried far from its carrier": """
        (new Ball(70, 10, 1)).attachTo(new Ball(5, 80, 1)); new Ball(71, 10, 1);""",
    "passing by": "(new Ball(20, 50, 25)).setVelocity(vec2(60, 0)); new Ball(68, 72, 0.5);",
    "a crowd": """for (int i = 0; i < 60; i++)
        new Ball(random(0, 100), random(0, 100), 0.5 + 25 * pow(random(), 6));""",
}


@pytest.mark.parametrize("split", ['columns="2"', 'columns="3" rows="3"'])
@pytest.mark.parametrize("scene", SCENES)
def test_both_sides_hear_of_each_contact_as_in_a_single_world(tmp_path, scene, split):
    text = f"{BALL} execute {{ {SCENES[scene]} }}"
    single, parted = (opened(tmp_path, text, each) for each in ("", f'{split} margin="3"'))
    for world in (single, parted):
        world.step(30)
    assert sorted(parted.report.lines) == sorted(single.report.lines) != []
    assert errors(parted) == []


WALL = """
class Wall : Object2d { void new(void) { circle(20); setPosition(vec2(72, 50)); } }
class Eye : Object2d { }
execute { new Wall; (new Eye).setPosition(vec2(49, 50)); }
"""
RAY = 'println(Eye.1.throwRay("Wall", vec2(1, 0), 4).distance);'


@pytest.mark.parametrize(
    ("program", "edit"),
    [
        (f"void Eye::main(void) {{ yield(); {RAY} }}", ""),
        (f"start {{ yield(); {RAY} }}", ""),
        (f"void look(void) {{ yield(); {RAY} }} start {{ look(); }}", "void look(void) { }"),
        ("", f"Eye.1::execute {{ {RAY} }}"),
    ],
    ids=["in a method", "in a block", "in replaced code", "in an edit"],
)
def test_a_ray_within_the_margin_hits_a_shape_whose_origin_is_beyond_it(tmp_path, program, edit):
    world = opened(tmp_path, WALL + program)
    world.step()
    world.parse(edit)
    world.step()
    assert [float(each) for each in world.report.lines] == [pytest.approx(3)]


def test_such_a_shape_can_be_tested_for_contact(tmp_path):
    world = opened(tmp_path, WALL + "execute { Eye.1.circle(3.5); }")
    assert world.eval("[Eye.1.intersects(Wall.1), Wall.1.contains(vec2(51, 50))]") == [True, False]


def test_it_goes_on_alike_when_saved_and_loaded(tmp_path):
    text = f"{BALL} execute {{ {SCENES['a crowd']} {SCENES['passing by']} }}"
    unbroken, broken = (opened(tmp_path, text, 'columns="3" margin="3"') for _ in range(2))
    for _ in range(3):
        broken.save(tmp_path / "saved")
        broken = oris.World.load(tmp_path / "saved", report=EventLog())
        for world in (unbroken, broken):
            world.step(4)
        assert broken.digest() == unbroken.digest()

"""These tests apply users' input to a model's sensors."""

import pytest

import oris
from oris.protocol.intents import Join, Leave, Sense
from oris.server.library.effects import sensors
from tests.server.library.effects.shapes import fields_of
from tests.support import EventLog

CALLBACKS = """class Robot {
  void onTouch(Avatar who, string sensor) { println(who.getUser(), " touches ", sensor); }
  void onEnter(Avatar who, string sensor) { println(who.getUser(), " enters ", sensor); }
  void onExit(Avatar who, string sensor) { println(who.getUser(), " leaves ", sensor); }
  void onSlide(Avatar who, string sensor, vec3 to) { println(sensor, " at ", to); }
  void onTurn(Avatar who, string sensor, vec3 axis, float angle) { println(sensor, axis, angle); }
  void onAnchor(Avatar who, string url) { println("to ", url); }
}"""
ADA, BOB = 1, 2


@pytest.fixture(autouse=True)
def visitors(world):
    world.parse(CALLBACKS)
    world.engine.post(ADA, Join("Ada", "actor"))
    world.engine.post(BOB, Join("Bob", "actor"))
    world.step()


def sense(world, sensor, event, *values, user=ADA, target="Robot.1"):
    world.engine.post(user, Sense(target, sensor, event, values))
    world.step()


def test_each_kind_of_sensor_has_its_callback(world):
    sense(world, "0 Button", "touch")
    sense(world, "Porch", "enter", user=BOB)
    sense(world, "Porch", "exit", user=BOB)
    sense(world, "Slider", "press")
    sense(world, "Slider", "drag", 5, 5, 5)
    sense(world, "Dial", "press")
    sense(world, "Dial", "drag", 0.5)
    sense(world, "Anchor", "touch")
    assert world.report.lines == [
        "Ada touches Button",
        "Bob enters Porch",
        "Bob leaves Porch",
        "Slider at (1.0, 0.0, 0.0)",
        "Dial(0.0, 1.0, 0.0)0.5",
        "to next.wrl",
    ]


def test_a_touch_follows_its_routes_at_the_worlds_time(world):
    world.step(29)
    sense(world, "Button", "touch")
    assert fields_of(world) == {"Wave.startTime": (pytest.approx(1.0),)}
    assert world.eval('Robot.1.isPlaying("Wave")') is True


@pytest.mark.parametrize(
    ("target", "sensor", "event"),
    [
        ("Robot.9", "Button", "touch"),
        ("Avatar.2", "Button", "touch"),
        ("Robot.1", "1 Button", "touch"),
        ("Robot.1", "² Button", "touch"),
        ("Robot.1", "Wave", "touch"),
        ("Robot.1", "Button", "enter"),
        ("Robot.1", "Porch", "exit"),
    ],
)
def test_what_fits_no_sensor_does_nothing(world, target, sensor, event):
    sense(world, sensor, event, target=target)
    assert (world.report.lines, world.report.failures, fields_of(world)) == ([], [], {})


def test_a_user_who_leaves_lets_go_and_is_seen_out(world):
    sense(world, "Porch", "enter")
    sense(world, "Slider", "press")
    assert fields_of(world)["Lamp.on"] == (1,)
    world.engine.post(ADA, Leave())
    sense(world, "Slider", "press", user=BOB)
    sense(world, "Slider", "drag", 0.5, 0, 0, user=BOB)
    assert world.report.lines[1:] == ["Ada leaves Porch", "Slider at (0.5, 0.0, 0.0)"]
    assert fields_of(world)["Lamp.on"] == (0,)


def test_an_avatar_that_is_deleted_lets_go(world):
    sense(world, "Porch", "enter")
    world.parse("execute { delete Avatar.1; }")
    assert fields_of(world)["Lamp.on"] == (0,)


def test_a_body_may_go_or_change_while_it_is_held(world):
    world.parse("execute { new Robot; }")
    for target in "Robot.1", "Robot.2":
        sense(world, "Porch", "enter", target=target)
    world.parse('execute { delete Robot.1; Robot.2.noShape(); Robot.2.loadShape("sheep.wrl"); }')
    world.engine.post(ADA, Leave())
    world.step()
    assert (len(world.report.lines), world.report.failures) == (2, [])


def test_a_user_holds_a_limited_number_of_sensors(world, monkeypatch):
    monkeypatch.setattr(sensors, "MAX_HOLDS", 1)
    sense(world, "Button", "over")
    sense(world, "Porch", "enter")
    assert world.report.lines == []
    sense(world, "Button", "out")
    sense(world, "Porch", "enter")
    assert world.report.lines == ["Ada enters Porch"]


def test_holds_outlive_a_snapshot(world, tmp_path):
    sense(world, "Porch", "enter")
    world.save(tmp_path / "saved")
    restored = oris.World.load(tmp_path / "saved", report=EventLog())
    for each in world, restored:
        sense(each, "Porch", "exit")
    assert restored.report.lines == ["Ada leaves Porch"]
    assert restored.digest() == world.digest()


def test_a_scene_of_world_xml_has_callbacks(tmp_path):
    (tmp_path / "bell.ors").write_text(
        "void Scenery::onTouch(Avatar who, string sensor) { println(this, sensor); }"
    )
    (tmp_path / "world.xml").write_text(
        '<world><source file="bell.ors"/><scene file="robot.wrl"/></world>'
    )
    world = oris.World.open(tmp_path / "world.xml", report=EventLog())
    world.engine.post(ADA, Join("Ada", "actor"))
    world.step()
    sense(world, "Button", "touch", target="Scenery.1")
    assert world.report.lines == ["Scenery.1Button"]

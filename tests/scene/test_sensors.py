import math

import pytest

from oris.scene.sensors import SensorInput

MODEL = """
DEF Button TouchSensor { }  DEF Off TouchSensor { enabled FALSE }
DEF Slider PlaneSensor { minPosition 0 0 maxPosition 2 -1 offset 0 0 7 }
DEF Dial CylinderSensor { minAngle -1 maxAngle 1 autoOffset FALSE }  DEF Ball SphereSensor { }
DEF Porch ProximitySensor { size 1 1 1 }
DEF Clock TimeSensor { cycleInterval 5 }  DEF Lamp PointLight { on FALSE }  DEF Knob Transform { }
ROUTE Button.touchTime TO Clock.startTime  ROUTE Porch.isActive TO Lamp.on
ROUTE Button.isOver TO Off.enabled  ROUTE Porch.position_changed TO Lamp.location
ROUTE Slider.translation_changed TO Knob.translation  ROUTE Dial.rotation_changed TO Knob.rotation
"""


class SensorHarness:
    def __init__(self, behaviour):
        self.state = {}
        self.senses = SensorInput(behaviour, self.state, {})

    def handle(self, sensor, event, *values, user=1, now=1.0):
        return self.senses.handle(user, sensor, event, values, now)

    def __getitem__(self, port):
        return self.state[port].value if port in self.state else None


@pytest.fixture
def harness(vrml):
    return SensorHarness(vrml(MODEL).rig.behaviour)


def test_a_touch_starts_a_timer_but_does_not_restart_it(harness):
    starts = []
    for now in 1, 3, 7:
        harness.handle("Button", "touch", now=now)
        starts += harness["Clock", "startTime"]
    assert starts == [1, 1, 7]


def test_a_region_is_active_until_its_last_user_leaves(harness):
    lit = []
    for user, event in (1, "enter"), (2, "enter"), (1, "exit"), (1, "exit"), (2, "exit"):
        harness.handle("Porch", event, user=user)
        lit += harness["Lamp", "on"]
    assert lit == [1, 1, 1, 1, 0]


def test_a_region_follows_the_user_who_came_first(harness):
    for user in 1, 2:
        harness.handle("Porch", "enter", user=user)
        harness.handle("Porch", "move", user, 0, 0, 0, 1, 0, 0, user=user)
    assert harness["Lamp", "location"] == (1, 0, 0)


def test_a_drag_is_limited_and_leaves_its_offset(harness):
    harness.handle("Slider", "press")
    assert (
        harness.handle("Slider", "drag", 5, -30, 99)
        == (2, -30, 7)
        == harness["Knob", "translation"]
    )
    assert harness["Slider", "offset"] is None
    harness.handle("Slider", "release")
    assert harness["Slider", "offset"] == (2, -30, 7)


def test_without_auto_offset_a_drag_starts_afresh(harness):
    for event, values in ("press", ()), ("drag", (3,)), ("release", ()):
        harness.handle("Dial", event, *values)
    assert (harness["Knob", "rotation"], harness["Dial", "offset"]) == ((0, 1, 0, 1), None)


def test_a_drag_sensor_takes_one_user_at_a_time(harness):
    harness.handle("Ball", "press", user=1)
    assert harness.handle("Ball", "press", user=2) is None
    assert harness.handle("Ball", "drag", 0, 1, 0, 1, user=2) is None
    assert harness.handle("Ball", "drag", 0, 0, 3, 1, user=1) == (0, 0, 1, 1)


def test_a_route_enables_a_sensor(harness):
    assert harness.handle("Off", "touch") is None
    harness.handle("Button", "over")
    assert harness.handle("Off", "touch") == ()


@pytest.mark.parametrize(
    "event",
    [
        ("Nobody", "touch"),
        ("Knob", "touch"),
        ("Clock", "press"),
        ("Porch", "touch"),
        ("Button", "explode"),
        ("Button", "touch", 1.0),
        ("Dial", "drag", 0.5),
        ("Slider", "drag", 1.0),
        ("Slider", "drag", math.nan, 0, 0),
        ("Slider", "drag", 1e30, 0, 0),
    ],
)
def test_an_invalid_sensor_event_changes_nothing(harness, event):
    harness.handle("Slider", "press")
    assert harness.handle(*event) is None
    assert harness.state == {}

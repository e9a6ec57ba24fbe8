"""These tests play a model's animations, and move its parts, from oRis."""

import pytest

import oris
from oris.protocol.errors import RunError
from oris.server.library.effects import model_state
from tests.server.library.effects.shapes import fields_of, shape_of


def test_a_model_lists_its_names(world):
    assert world.eval("Robot.1.getAnimations()") == ["Wave", "Idle"]
    assert {"Shoulder", "Hand", "Top"} <= set(world.eval("Robot.1.getParts()"))
    assert world.eval("Robot.1.getSensors()") == ["Button", "Slider", "Dial", "Porch", "Anchor"]


def test_an_animation_plays_once_or_loops_until_it_is_stopped(world):
    def playing_after(statement, cycles):
        world.eval(f"Robot.1.{statement}")
        world.step(cycles)
        return world.eval('Robot.1.isPlaying("Wave")')

    assert playing_after('isPlaying("Wave")', 0) is False
    assert playing_after('playAnimation("Wave")', 29) is True
    assert playing_after('isPlaying("Wave")', 2) is False
    assert playing_after('playAnimation("Wave", true)', 100) is True
    assert playing_after('stopAnimation("Wave")', 0) is False
    assert world.eval("Robot.1.isPlaying()") is True


def test_an_animation_can_be_stopped_in_the_cycle_that_started_it(world):
    world.parse("execute { Robot.1.playAnimation(); Robot.1.stopAnimation(); }")
    world.step(1)
    assert world.eval("Robot.1.isPlaying()") is False


def test_a_joint_is_reached_through_its_prototype(world):
    world.eval('Robot.1.turnPart("Shoulder", vec3(0, 1, 0), 0.5)')
    world.eval('Robot.1.movePart("Top", vec3(1, 2, 3))')
    world.eval('Robot.1.setField("Eyes", "whichChoice", 0)')
    fields = fields_of(world)
    assert fields["Shoulder/Transform.rotation"] == (0, 1, 0, 0.5)
    assert (fields["Top/Transform.translation"], fields["Eyes.whichChoice"]) == ((1, 2, 3), (0,))


def test_bodies_in_one_pose_share_a_shape_whenever_they_took_it(world):
    world.parse('execute { new Robot; Robot.1.movePart("Hand", vec3(1, 0, 0)); }')
    world.step(5)
    world.eval('Robot.2.movePart("Hand", vec3(1, 0, 0))')
    assert len(world.engine.picture().shapes) == 1


def test_contours_stay_as_the_file_has_them(world):
    world.eval('Robot.1.movePart("Hand", vec3(9, 0, 0))')
    assert world.eval(
        "[Robot.1.contains(vec3(0.9, 0.9, 0.9)), Robot.1.contains(vec3(9, 0, 0))]"
    ) == [True, False]


def test_a_new_shape_starts_afresh(world):
    world.parse(
        'execute { Robot.1.playAnimation(); Robot.1.noShape(); Robot.1.loadShape("robot.wrl"); }'
    )
    assert fields_of(world) == {}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('playAnimation("Wav")', "Robot.1 has no animation called 'Wav'; did you mean 'Wave'?"),
        ('movePart("Wave", vec3(0, 0, 0))', "Robot.1 has no part called 'Wave'"),
        ('turnPart("Hand", vec3(0, 0, 0), 1.0)', "a part needs an axis that is not zero"),
        ('turnPart("Hand", vec3(0, 1, 0), INFINITY)', "inf is no use in space"),
        ('setField("Lamp", "glow", 1.0)', "'Lamp' has no field 'glow' that a program can set"),
        ('setField("Lamp", "on", 1.0)', "Lamp.on is an SFBool, which this value cannot be"),
    ],
)
def test_a_mistake_is_named(world, call, message):
    with pytest.raises(RunError) as caught:
        world.eval(f"Robot.1.{call}")
    assert message in str(caught.value)


def test_a_body_keeps_a_limited_number_of_settings(world, monkeypatch):
    monkeypatch.setattr(model_state, "MAX_SETTINGS", 2)
    with pytest.raises(RunError, match="more than 2 fields set"):
        world.eval("Robot.1.playAnimation()")


def test_poses_and_animations_outlive_a_snapshot(world, tmp_path):
    world.parse(
        'execute { Robot.1.playAnimation("Wave"); Robot.1.movePart("Hand", vec3(1, 0, 0)); }'
    )
    world.save(tmp_path / "saved")
    restored = oris.World.load(tmp_path / "saved")
    assert shape_of(restored, "Robot.1") == shape_of(world, "Robot.1")
    assert restored.eval('Robot.1.isPlaying("Wave")') is True

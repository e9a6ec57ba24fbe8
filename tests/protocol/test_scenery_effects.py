"""These tests delta-encode the effects and the field settings of shapes."""

import math

import pytest
from msgspec.structs import replace

from oris.protocol.codec.scenery import SceneryState, diff_scenery, patch_scenery
from oris.protocol.errors import ProtocolError
from oris.protocol.picture import Asset, Emitter, FieldSetting, Flare, Light, Part, Shape
from oris.protocol.serialisation import pack

FILES = tuple((f"link{n}.wrl", f"{n * 7919**20:x}"[:64]) for n in range(1, 12))
ROBOT = Shape((Part("model", model=Asset("link1.wrl", FILES)),))


def posed(*angles):
    joints = (
        FieldSetting(0, f"J{n}", "rotation", 0.0, (0.0, 0.0, 1.0, a)) for n, a in enumerate(angles)
    )
    return replace(ROBOT, settings=tuple(joints))


def sent(before, after):
    """What arrives, and its size."""
    before = SceneryState(shapes=before)
    change = diff_scenery(before, SceneryState(shapes=after), [])
    return patch_scenery(before, change, 0, [], []).shapes, len(pack(change))


def test_a_joint_that_moves_costs_only_its_own_setting():
    rest = [math.sin(n) for n in range(6)]
    after = {2: posed(*rest, math.e)}
    arrived, size = sent({1: posed(*rest, math.pi)}, after)
    assert arrived == after
    assert size < 80 < 500 < sent({}, after)[1]


def test_each_of_many_robots_is_a_variant_of_its_own_last_shape():
    before = {n: posed(*(math.sin(n * k) for k in range(1, 7)), 0.0) for n in range(1, 101)}
    after = {
        n + 100: posed(*(each.value[3] for each in shape.settings[:6]), n / 7)
        for n, shape in before.items()
    }
    arrived, size = sent(before, after)
    assert arrived == after
    assert size < 20 * 100


@pytest.mark.parametrize("after", [ROBOT, posed(1.0), replace(posed(1.0, 2.0), scenery=True)])
def test_a_shape_that_lost_settings_or_changed_otherwise_arrives_whole(after):
    assert sent({1: posed(1.0, 2.0)}, {2: after})[0] == {2: after}


def test_a_pose_of_a_shape_that_is_not_held_is_refused():
    change = diff_scenery(SceneryState(shapes={1: ROBOT}), SceneryState(shapes={2: posed(1.0)}), [])
    with pytest.raises(ProtocolError, match="never sent"):
        patch_scenery(SceneryState(), change, 0, [], [])


def test_invalid_effects_are_left_out_and_the_rest_arrives():
    valid = Shape((), light=Light("spot"), flare=Flare(), emitter=Emitter(until=3.0))
    invalid = replace(
        posed(math.nan), light=Light("point", math.inf), flare=Flare(math.nan), emitter=Emitter(0.0)
    )
    assert sent({}, {1: valid, 2: invalid})[0] == {1: valid, 2: ROBOT}

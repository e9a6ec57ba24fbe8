"""A picture shows each body where its contour is."""

import math

import numpy as np
import pytest

from oris import RunError
from tests.server.space.geometry import rotation
from tests.support import world_of


def turned(quaternion, vector):
    axis, w = np.array(quaternion[:3]), quaternion[3]
    return vector + 2 * np.cross(axis, np.cross(axis, vector) + w * np.array(vector))


def drawn(picture, row, part, point):
    """Returns where a point of a part's own frame is in the world."""
    part = picture.shapes[picture.shape_ids[row]].parts[part]
    in_body = (turned(part.orientation, point) + part.position) * picture.scales[row]
    return turned(picture.orientations[row], in_body) + picture.positions[row]


def test_a_flat_shape_lies_on_the_ground_along_its_heading():
    world = world_of("""Object2d o = new Object2d; execute {
        o.setLocation(3, 4, 0.5); o.setScale(2); o.setColor(1, 0, 0, 0.5); o.setLabel("é", 1);
        o.rectangle(4, 1).setPosition(vec2(1, 2)).setTheta(0.25).setColor(0, 1, 0);
        o.polygon([vec2(0, 0), vec2(2, 0), vec2(0, 1)]);
        o.loadShape("dog.wrl");
    }""")
    picture, turn = world.engine.picture(), rotation(0.5)
    tip = [3, 0, -4] + 2 * turn @ (rotation(0.25) @ [2, 0, 0] + [1, 0, -2])
    assert drawn(picture, 0, 0, (2, 0, 0)) == pytest.approx(tip)
    assert world.eval(f"o.contains(vec2({tip[0]}, {-tip[2]}))")
    rectangle, polygon, _ = picture.shapes[picture.shape_ids[0]].parts
    corner = drawn(picture, 0, 1, polygon.points[2])
    assert corner[::2] == pytest.approx(([3, 0, -4] + 2 * turn @ [0, 0, -1])[::2])
    nose = drawn(picture, 0, 2, (0, 0, -0.5))
    assert nose[::2] == pytest.approx([3 + math.cos(0.5), -4 - math.sin(0.5)])
    assert (rectangle.color, polygon.color) == ((0, 1, 0, 1), None)
    assert (picture.colors[0].tolist(), picture.labels) == ([255, 0, 0, 128], {0: "é1"})


def test_a_colour_is_clamped_and_cannot_be_nan():
    world = world_of("Object2d o = new Object2d; execute { o.setColor(2, -1, 0.2, INFINITY); }")
    with pytest.raises(RunError, match="a colour cannot be nan"):
        world.eval("o.setColor(0, 0, INFINITY - INFINITY)")
    assert world.engine.picture().colors[0].tolist() == [255, 0, 51, 255]


def test_bodies_that_look_alike_share_a_shape_and_a_deleted_one_is_gone():
    world = world_of("execute { for (int i = 0; i < 3; i++) (new Object3d).box(1, 2, 3); }")
    before = world.engine.picture()
    world.parse("execute { delete Object3d.2; Object3d.3.noShape(); }")
    after = world.engine.picture()
    assert (before.shape_ids.tolist(), len(before.shapes)) == ([1, 1, 1], 1)
    assert (after.serials > 0).tolist() == [True, False, True]
    assert (after.shape_ids[0], after.shape_ids[2]) == (1, 0)


def test_a_layer_is_drawn_through_its_colour_scale():
    world = world_of("Layer l = new Layer(3, 2); execute { l.set(2, 0, 8); l.set(0, 1, 2); }")
    assert world.engine.picture().grounds[0].levels.tolist() == [[0, 0, 255], [64, 0, 0]]
    world.eval("l.setRange(1, 2)")
    assert world.engine.picture().grounds[0].levels.tolist() == [[0, 0, 255], [255, 0, 0]]
    world.eval("l.setVisible(false)")
    assert world.engine.picture().grounds == ()

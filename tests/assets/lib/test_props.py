import pytest

from tests.assets.lib.libraries import world_with


def test_a_piece_stands_on_its_foot_in_its_colour():
    world = world_with(
        "props", "execute { new Prop.block(vec3(5, 1, 0), vec3(1, 2, 1), 0xFF0033); }"
    )
    inside = [world.eval(f"Prop.1.contains(vec3(5, {y}, 0))") for y in (0.9, 1.1, 2.9, 3.1)]
    assert inside == [False, True, True, False]
    (part,) = [part for shape in world.engine.picture().shapes.values() for part in shape.parts]
    assert part.color == pytest.approx((1, 0, 0.2, 1))


@pytest.mark.parametrize(
    "placing",
    [
        "def o = new Object2d; o.setLocation(3, 4, PI);",
        "def o = new Object3d; o.setPosition(vec3(3, 0, -4)); o.yaw(PI / 2);",
    ],
)
def test_a_mounted_prop_faces_its_carriers_way_and_goes_with_it(placing):
    world = world_with("props", f"execute {{ {placing} new Prop.mountOn(o); o.forward(1); }}")
    assert world.eval("Prop.1.toWorld(vec3(0, 0, -1))") == pytest.approx((1, 0, -4))

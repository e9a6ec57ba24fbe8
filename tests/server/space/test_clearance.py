"""`isClear` agrees with distances that are worked out by hand."""

import pytest

import oris
from tests.support import world_of

YARD = """
Object3d block(float x, float y, float bottom, float top) {
  Object3d made = new Object3d;
  made.box(2, top - bottom, 2);
  made.setPosition(vec3(x, (top + bottom) / 2, -y));
  made.setSolid(true);
  return made;
}
"""


def is_clear(setting, arguments):
    return world_of(f"{YARD} execute {{ {setting} }}").eval(f"isClear({arguments})")


@pytest.mark.parametrize(("y", "clear"), [(5, False), (6.49, False), (6.51, True)])
def test_a_walker_needs_its_radius_all_along_the_way(y, clear):
    assert is_clear("block(30, 5, 0, 2);", f"vec2(0, {y}), vec2(40, {y}), 0.5") is clear


@pytest.mark.parametrize(
    ("setting", "clear"),
    [
        ("block(5, 5, 0, 0.4);", True),
        ("block(5, 5, 0, 0.5);", False),
        ("block(5, 5, 1.7, 3);", False),
        ("block(5, 5, 1.8, 3);", True),
        ("block(5, 5, 0, 2).setSolid(false);", True),
        ("def o = new Object2d; o.circle(1); o.setLocation(5, 5, 0); o.setSolid(true);", False),
        ("setSpace(8, 8);", False),
        ("setSpace(8, 8, true);", True),
        ("setSpace(8, 8, true); block(1, 5, 0, 2);", False),
    ],
)
def test_what_stands_in_the_way(setting, clear):
    assert is_clear(setting, "vec2(3, 5), vec2(9, 5), 0.3") is clear


def test_a_walker_and_its_load_are_not_in_their_own_way():
    setting = "def carrier = block(0, 0, 0, 2); block(3, 0, 0, 2).attachTo(carrier);"
    assert is_clear(setting, "vec2(0, 0), vec2(9, 0), 0.3, Object3d.1")
    assert not is_clear(setting, "vec2(0, 0), vec2(9, 0), 0.3, Object3d.2")


def test_a_radius_of_zero_is_refused():
    with pytest.raises(oris.RunError, match="radius must be above 0"):
        is_clear("", "vec2(0, 0), vec2(1, 0), 0")

"""Grids and trees find the same bodies in the same order, and a class keeps only those that pay."""

import math
import random

import numpy as np
import pytest

import oris
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.records import Buffer
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.space.lanes import LANES, find_lane, keep_near, single_bits
from oris.server.space.space import Space
from tests.server.space.geometry import set_space
from tests.server.space.indexes import grids_of, index_of
from tests.support import world_of

CROWD = """
class Seen {{ }}
class Flat : Object2d, Seen {{
  void new() {{ main(); }}
  void main() {{ if (random() < 0.7) setLocation({number}, {number}, random(-3, 3)); }}
}}
class Tall : Object3d, Seen {{
  void new() {{ main(); }}
  void main() {{ if (random() < 0.7) setPosition(vec3({number}, {number}, -({number}))); }}
}}
void renew() {{
  for (int i = 0; i < 30; i++) {{ delete getInstances("Seen").choice(); new Flat; new Tall; }}
}}
string survey(float range) {{
  string all;
  for (Situated each : getInstances("Situated")) {{
    all += format(each.neighbors("Seen", range), each.view("Seen", 2, range));
    all += format(each.viewFirst("Seen", 2, range), "\\n");
  }}
  return all;
}}
execute {{ for (int i = 0; i < 60; i++) {{ new Flat; new Tall; }} }}
"""
# Each has a way to draw a coordinate, and some ranges that suit it.
SCATTERS = {
    "scattered": ("random(-20, 40)", [0, 3, 8, 13, "INFINITY"]),
    "on a lattice": ("floor(random(-3, 9))", [0, 1, 2, 5, "sqrt(2)"]),
    "far out": ("1e9 + random(0, 30)", [1, 4, 9]),
    "at the limit": ("1e15 - random(0, 3)", [0.01, 0.07, 0.125, 1]),
    "minute": ("random(-1e-9, 1e-9)", [1e-3, 1e-200, 3e-10, 1e-9]),
    "at all scales": ("exp(random(-9, 30))", [1e-3, 7, 1e12]),
}


@pytest.mark.parametrize("scatter", SCATTERS)
@pytest.mark.parametrize("space", [None, (31, 19, False), (37, 70, True), (1e15, 7, True)], ids=str)
def test_grids_with_a_history_agree_with_the_trees_of_a_loaded_world(space, scatter, tmp_path):
    number, ranges = SCATTERS[scatter]
    world = world_of(set_space(space) + CROWD.format(number=number))
    for _ in range(3):
        world.eval("renew()")
        world.step()
        surveys = [world.eval(f"survey({each})") for each in ranges]
    world.save(tmp_path / "crowd.world")
    loaded = oris.World.load(tmp_path / "crowd.world")
    for name in ("Flat", "Tall"):
        index_of(loaded, name).debt = 1 << 60  # It can afford no grid.
    assert [loaded.eval(f"survey({each})") for each in ranges] == surveys
    assert any(grids_of(index_of(world, name)) for name in ("Flat", "Tall"))
    assert not grids_of(index_of(loaded, "Flat"))


def test_the_order_of_neighbours_does_not_show_when_their_classes_were_defined():
    def seen(first, second):
        world = world_of(f"class Seen : Object2d {{ }} class {first} : Seen {{ }}")
        world.parse(f"class {second} : Seen {{ }} execute {{ new B; new A; new Seen; }}")
        return world.eval('Seen.1.neighbors("Seen", 1)')

    assert seen("A", "B") == seen("B", "A") == ["A.1", "B.1"]


def herd(count, placing):
    return world_of(f"""
        class Ant : Object2d {{ void new() {{ {placing} }} }}
        Ant eye = new Ant;
        void look(int times, float range) {{ while (times-- > 0) eye.neighbors("Ant", range); }}
        execute {{ for (int i = 0; i < {count}; i++) new Ant; }}
        execute {{ eye.setPosition(vec2(0.1, 0.1)); }}""")


def test_a_crowd_just_out_of_range_is_left_to_the_tree():
    world = herd(3000, "setPosition(vec2(1.5, 1.5));")
    world.eval("look(20000, 1)")
    index = index_of(world, "Ant")
    assert not grids_of(index)
    assert 0 < index.failures < 16


def test_more_bodies_than_a_cell_can_hold_are_all_found_oldest_first():
    world = herd(40_000, "")
    assert world.eval('eye.neighbors("Ant", 1)') == [f"Ant.{n}" for n in range(2, 40_002)]


def test_a_class_has_few_grids_and_drops_the_indexes_that_it_no_longer_uses():
    world = herd(50, "setPosition(vec2(random(0, 99), random(0, 99)));")
    for power in range(-10, 30):
        world.eval(f"look(99, {2.0**power})")
    index = index_of(world, "Ant")
    assert len(grids_of(index)) == 6
    assert index.tree is not None
    world.parse("void Ant::main() { forward(0.1); }")
    world.step(20)
    assert not grids_of(index)
    assert index.tree is None
    assert len(world.eval('eye.neighbors("Ant", 999)')) == 50


def near_rows(
    space: Space, columns: Buffer[u32], count: int, target: Buffer[int]
) -> tuple[int, bool, int, int]:
    along, across = columns.address + 4 * LANES, columns.address + 8 * LANES
    axes = (along, 1.0, 10.0), (across, -2.0, math.inf)
    kept, is_doubtful = keep_near(columns, count, axes, (count + 0.0, 16.0), 3, target)
    return kept, is_doubtful, find_lane(columns, count), single_bits(count / 3)


def test_the_vector_instructions_do_what_their_python_bodies_say():
    compiled, space, rng = export(near_rows), world_of("").engine.env.space, random.Random(1)
    columns, target = (
        new_buffer(space, Buffer[u32], 3 * LANES),
        new_buffer(space, Buffer[int], LANES),
    )
    for count in range(LANES + 3):
        for row in range(LANES):
            columns[row] = row + 1
            columns[LANES + row] = single_bits(rng.uniform(0, 10))
            columns[2 * LANES + row] = single_bits(rng.uniform(-6, 2))
        expected = near_rows(space, columns, count, target)
        kept = target.values(expected[0])
        target[0] = 0
        assert compiled(space, columns, count, target) == expected
        assert target.values(expected[0]) == kept


def test_a_flock_large_enough_to_be_prefetched_survives_deaths_and_a_smaller_plane():
    world = world_of("""
        int pairs;
        class Bird : Object2d {
          void new() { setPosition(vec2(random(0, 900), random(0, 900))); }
          void main() { for (Bird other : neighbors("Bird", 3)) pairs++; }
        }
        execute { setSpace(900, 900); for (int i = 0; i < 24000; i++) new Bird; }""")
    deaths = 'for (int i = 0; i < 999; i++) delete getInstances("Bird").choice();'
    for change in "", "setSpace(300, 900, true);", deaths:
        world.parse(f"execute {{ pairs = 0; {change} }}")
        world.step()
        picture = world.engine.picture()
        points = picture.positions[picture.serials != 0][:, ::2]
        assert world.eval("pairs") == 2 * close_pairs(points, 3, picture.space)


def close_pairs(points, reach, space):
    """Counts the pairs within reach by a sweep along z. On a torus the ends of both axes meet."""
    periods = np.array([space.width, space.height]) if space.wrap else np.inf
    points, count = points[np.argsort(points[:, 1])], 0
    for shift in range(1, 200):
        way = np.abs(points - np.roll(points, shift, axis=0))
        count += np.count_nonzero(np.hypot(*np.minimum(way, periods - way).T) <= reach)
    return count

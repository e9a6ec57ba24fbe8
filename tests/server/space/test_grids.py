"""These tests cover `Grid` and `Layer`."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import oris
from oris.server.interp.vm.state import VmState
from oris.server.library.spatial.layer import LayerCells
from oris.server.runtime.occupancy import GridCells
from tests.support import world_of

CAST = "class Thing { } class Ant : Thing, Object2d { } class Tower : Thing, Object3d { }"
AROUND = 'grid.around("Thing", 2, 2);'


@pytest.mark.parametrize("wrap", ["false", "true"])
def test_a_grid_agrees_with_a_dictionary(wrap):
    rng, places = random.Random(3), {}
    world = world_of(f"{CAST} Grid grid = new Grid(5, 4, {wrap});")
    names = [world.eval(f"new {kind}") for kind in ["Thing", "Ant"] * 15]
    for _ in range(120):
        name, i, j = rng.choice(names), rng.randrange(5), rng.randrange(4)
        places.pop(name, None)
        match rng.choice(["put"] * 9 + ["remove", "delete", "empty"]):
            case "put":
                world.eval(f"grid.put({name}, {i}, {j})")
                places[name] = i, j
            case "remove":
                world.eval(f"grid.remove({name})")
            case "delete":
                world.parse(f"execute {{ delete {name}; }}")
                names.remove(name)
            case "empty":
                assert world.eval(f"grid.moveToEmpty({name})")
                place = tuple(world.eval(f"[grid.columnOf({name}), grid.rowOf({name})]"))
                assert place not in places.values()
                places[name] = place
        here = [each for each in places if places[each] == (i, j)]
        assert world.eval(f'grid.at("Thing", {i}, {j})') == here
        assert world.eval(f"grid.isEmpty({i}, {j})") == (not here)
        radius = rng.choice([0, 1, 2, 9])
        square = itertools.product(*(range(at - radius, at + radius + 1) for at in (i, j)))
        cells = {(x % 5, y % 4) if wrap == "true" else (x, y) for x, y in square} - {(i, j)}
        ants = [each for each in places if places[each] in cells and "Ant" in each]
        assert sorted(world.eval(f'grid.around("Ant", {i}, {j}, {radius})')) == sorted(ants)


@pytest.mark.parametrize("wrap", ["false", "true"])
def test_a_grid_of_single_occupants_is_searched_row_by_row(wrap):
    world = world_of(f"""{CAST} Grid grid = new Grid(7, 6, {wrap});
        execute {{
          for (int i = 0; i < 9; i++) {{
            grid.moveToEmpty(new Thing); grid.moveToEmpty(new Ant); grid.moveToEmpty(new Tower);
          }}
        }}""")
    names = world.eval('getInstances("Thing")')
    places = {tuple(world.eval(f"[grid.columnOf({n}), grid.rowOf({n})]")): n for n in names}
    for i, j, radius in itertools.product([0, 1, 3, 6], [0, 2, 5], [0, 1, 2]):
        square = itertools.product(*(range(at - radius, at + radius + 1) for at in (j, i)))
        cells = [(x % 7, y % 6) if wrap == "true" else (x, y) for y, x in square]
        near = [places[cell] for cell in cells if cell in places and cell != (i, j)]
        assert world.eval(f'grid.around("Thing", {i}, {j}, {radius})') == near
        ants = [each for each in near if "Ant" in each]
        assert world.eval(f'grid.around("Ant", {i}, {j}, {radius})') == ants


def test_a_search_that_finds_few_among_many_gives_just_those():
    world = world_of(f"""{CAST} Grid grid = new Grid(2, 1);
        execute {{
          for (int i = 0; i < 900; i++) grid.put(new Thing, 1, 0);
          grid.put(new Ant, 1, 0);
        }}""")
    assert world.eval('grid.at("Ant", 1, 0)') == world.eval('grid.around("Ant", 0, 0)') == ["Ant.1"]


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        (GridCells, {"lattice": [3, 1, False]}),
        (GridCells, {"lattice": [-2, -1, False]}),
        (GridCells, {"empty_cells": [0, 2]}),
        (GridCells, {"empty_cells": [1, 1]}),
        (GridCells, {"occupants": {"text": 0}, "empty_cells": [1]}),
        (LayerCells, {"values": [0.0]}),
        (LayerCells, {"lattice": [-2, -1, False]}),
    ],
)
def test_stored_cells_that_do_not_fit_their_lattice_are_refused(kind, damage):
    sound = {"lattice": [2, 1, False], "occupants": {}, "empty_cells": [1, 0], "values": [0.0, 1.0]}
    sound |= {"colors": [0.5] * 6, "range": [], "visible": True}
    first, second = VmState().globals, VmState().globals
    first.state(kind).restore(None, first, sound)
    assert first.state(kind).fields().items() <= sound.items()
    with pytest.raises(ValueError, match=r"not fit|cannot hold"):
        second.state(kind).restore(None, second, sound | damage)


def test_a_situated_object_is_shown_in_its_cell():
    world = world_of(f"""{CAST} Grid grid = new Grid(200, 3, true); Ant ant = new Ant;
        Tower tower = new Tower;
        execute {{
          tower.setPosition(vec3(0, 7, 0)); grid.put(ant, -113, -113); grid.put(tower, 1, 2);
        }}""")
    assert world.eval("[grid.columnOf(ant), grid.rowOf(ant)]") == [87, 1]
    assert world.eval("ant.getPosition()") == (87.5, 1.5)
    assert world.eval("tower.getPosition()") == (1.5, 7, -2.5)


def test_moving_to_an_empty_cell_is_uniform_and_says_when_there_is_none():
    world = world_of(f"""{CAST} Grid grid = new Grid(6, 1); Thing mover = new Thing; int[] drawn;
        execute {{
          grid.put(new Thing, 2, 0);
          for (int i = 0; i < 4000; i++) {{
            grid.put(mover, 0, 0); grid.moveToEmpty(mover); drawn.push(grid.columnOf(mover));
          }}
          for (int i = 0; i < 4; i++) grid.moveToEmpty(new Thing);
        }}""")
    counts = Counter(world.eval("drawn"))
    assert sorted(counts) == [1, 3, 4, 5]
    assert sum((count - 1000) ** 2 / 1000 for count in counts.values()) < 16.3  # p = 0.001
    assert not world.eval("grid.moveToEmpty(mover)")
    assert world.eval("grid.has(mover)")


def test_an_object_may_be_in_two_grids_and_outlive_one():
    world = world_of(f"""{CAST} Thing thing = new Thing; Grid grid = new Grid(1, 1);
        execute {{
          Grid other = new Grid(1, 1);
          other.put(thing, 0, 0); grid.put(thing, 0, 0); delete other; delete thing;
        }}""")
    assert world.eval("grid.isEmpty(0, 0)")


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
def test_an_object_leaves_its_grids_in_any_order(order):
    world = world_of(f"""{CAST} Thing thing = new Thing; Grid[] grids;
        execute {{
          for (int i = 0; i < 4; i++) {{ grids.push(new Grid(4, 1)); grids[i].put(thing, i, 0); }}
        }}""")
    left = {0, 1, 2, 3}
    for gone in order:
        world.eval(f"grids[{gone}].remove(thing)")
        left.remove(gone)
        assert not world.eval(f"grids[{gone}].has(thing)")
        assert {world.eval(f"grids[{each}].columnOf(thing)") for each in left} == left
    world.parse("execute { delete thing; }")
    assert world.eval("grids[3].isEmpty(3, 0)")


def test_a_grid_keeps_its_occupants_from_the_collector_and_its_order_through_a_save(tmp_path):
    world = world_of("""class Note : Message { } Grid grid = new Grid(6, 5);
        void churn(void) {
          for (int i = 0; i < 9; i++) grid.put(new Note, randomInt(0, 5), randomInt(0, 4));
          for (Note note : getInstances("Note")) {
            if (random() < 0.3) grid.remove(note); else grid.moveToEmpty(note);
          }
        }
        execute { churn(); churn(); collect(); }""")
    notes = world.eval('getInstances("Note")')
    assert 0 < len(notes) < 18
    occupants = world.eval('grid.at("Note", 0, 0)') + world.eval('grid.around("Note", 0, 0, 9)')
    assert sorted(occupants) == sorted(notes)
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved")
    for each in world, twin:
        each.eval("churn()")
    assert twin.digest() == world.digest()


@pytest.mark.parametrize("first_use", ["", "grid.moveToEmpty(new Thing);", AROUND])
@pytest.mark.parametrize("count", [7, 30])
def test_a_grid_goes_on_alike_whether_or_not_it_was_saved_with_an_index(tmp_path, first_use, count):
    world = world_of(f"""{CAST} Grid grid = new Grid(6, 5);
        void shift(int by) {{
          Thing[] all = getInstances("Thing");
          for (int i = 0; i < all.size(); i++) grid.put(all[i], (i * by) % 6, (i / 6 + by) % 5);
        }}
        execute {{
          for (int i = 0; i < {count}; i++) new Thing;
          shift(1); {first_use} shift(5);
        }}""")
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved")
    for each in world, twin:
        each.eval(f"shift(7); delete Thing.2; delete Thing.1; {AROUND} grid.moveToEmpty(Thing.3);")
    assert twin.digest() == world.digest()


def test_a_look_round_a_cell_changes_neither_the_digest_nor_later_draws():
    text = f"{CAST} Grid grid = new Grid(5, 5); execute {{ grid.put(new Thing, 1, 1); }}"
    seen, unseen = world_of(text), world_of(text)
    assert seen.eval('grid.around("Thing", 2, 2).size()') == 1
    assert seen.digest() == unseen.digest()
    for each in seen, unseen:
        each.eval("grid.put(Thing.1, 3, 3); for (int i = 0; i < 6; i++) grid.moveToEmpty(Thing.1);")
    assert seen.digest() == unseen.digest()


@pytest.mark.parametrize("wrap", ["false", "true"])
@pytest.mark.parametrize(("columns", "rows"), [(5, 4), (2, 1), (1, 1)])
def test_diffusion_gives_an_eighth_to_each_neighbour_and_keeps_the_sum(columns, rows, wrap):
    before = np.random.default_rng(1).uniform(-113, 113, (columns, rows))
    expected = before.copy()
    for (i, j), value in np.ndenumerate(before):
        for x, y in itertools.product((i - 1, i, i + 1), (j - 1, j, j + 1)):
            if wrap == "true" or (0 <= x < columns and 0 <= y < rows):
                expected[i, j] -= 0.6 * value / 8
                expected[x % columns, y % rows] += 0.6 * value / 8
    sets = "".join(f"layer.set({i}, {j}, {value});" for (i, j), value in np.ndenumerate(before))
    world = world_of(f"""Layer layer = new Layer({columns}, {rows}, {wrap});
        execute {{ {sets} layer.diffuse(0.6); }}""")
    for (i, j), value in np.ndenumerate(expected):
        assert world.eval(f"layer.get({i}, {j})") == pytest.approx(value)
    assert world.eval("layer.sum()") == pytest.approx(before.sum())


def test_a_cell_covers_its_square_of_the_plane():
    world = world_of("""Layer walled = new Layer(3, 2); Layer torus = new Layer(3, 2, true);
        execute {
          walled.addAt(vec2(1, 0.99), -113); walled.addAt(vec3(1.99, 5, 0), -113);
          walled.scale(0.5); walled.addAt(vec2(3, 2), 4); torus.addAt(vec2(-0.5, 2), 7);
        }""")
    assert world.eval("[walled.get(1, 0), walled.valueAt(vec2(1.5, 0))]") == [-113, -113]
    assert world.eval("[walled.get(2, 1), walled.sum(), torus.get(2, 0)]") == [4, -109, 7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("new Grid(0, 3)", "a lattice cannot be 0 by 3"),
        ("new Grid(4000000000, 4000000000)", "out of memory"),
        ("new Layer(1 << 62, 4)", "out of memory"),
        ("grid.put(new Thing, 2, 0)", r"\(2, 0\) is outside a lattice of 2 by 2"),
        ("grid.put(NONE, 0, 0)", "NONE"),
        ("grid.rowOf(new Thing)", "Thing.1 is not in Grid.1"),
        ('grid.around("Thing", 0, 0, -1)', "a radius cannot be -1"),
        ("layer.get(0, -1)", "outside a lattice"),
        ("layer.diffuse(1.5)", "a share is from 0 to 1"),
    ],
)
def test_nonsense_is_a_run_time_error(call, message):
    world = world_of(f"{CAST} Grid grid = new Grid(2, 2); Layer layer = new Layer(2, 2);")
    with pytest.raises(oris.RunError, match=message):
        world.eval(call)

"""`getInstances` keeps its large arrays, and they follow every change of the population."""

import random

import pytest

import oris
from oris.server.runtime.rosters import MAX_ROSTERS, MIN_ROSTER_SIZE
from tests.server.world.harness import WorldHarness
from tests.support import world_of

FAMILY = """class Animal { int id; } class Sheep : Animal { } class Lamb : Sheep { } class Rock { }
    Animal[] all; Animal[] earlier;
    void add(int count) {
      for (int i = 0; i < count; i++) {
        int id = all.size();
        if (id % 3 == 0) all.push(new Animal);
        else if (id % 3 == 1) all.push(new Sheep);
        else all.push(new Lamb);
        all[id].id = id;
        new Rock;
      }
    }
    void drop(int[] ids) { for (int id : ids) delete all[id]; }
    int[] ids(Object[] found) {
      int[] result;
      for (Object each : found) result.push(((Animal) each).id);
      return result;
    }"""


@pytest.mark.parametrize("seed", range(3))
def test_the_lists_follow_births_and_deaths(seed):
    rng, world, made = random.Random(seed), world_of(FAMILY), 4 * MIN_ROSTER_SIZE
    world.eval(f"add({made})")
    alive = list(range(made))
    for _ in range(40):
        born = rng.choice([0, 0, 1, 5, 60])
        world.eval(f"add({born})")
        alive, made = [*alive, *range(made, made + born)], made + born
        dead = {
            *rng.sample(alive, rng.choice([0, 0, 1, 3, 50])),
            *rng.choice([[], alive[:1], alive[-1:]]),
        }
        if dead:
            world.eval(f"drop({list(dead)})")
        alive = [id for id in alive if id not in dead]
        for kind, lowest in rng.sample([("Animal", 0), ("Sheep", 1), ("Lamb", 2)], 2):
            expected = [id for id in alive if id % 3 >= lowest]
            assert world.eval(f'ids(getInstances("{kind}"))') == expected


def test_no_array_changes_with_the_population_or_with_another():
    world = world_of(f"""{FAMILY} int[] sizes; Animal[] changed;
        execute {{
          add(1000); earlier = getInstances("Animal");
          changed = getInstances("Animal"); changed[0] = NONE;
          changed = getInstances("Animal"); changed.pop(); changed.push(NONE);
          add(1); changed = getInstances("Animal"); changed.push(NONE);
          add(1); sizes.push(getInstances("Animal").size());
        }}""")
    assert world.eval('ids(getInstances("Animal"))') == list(range(1002))
    world.eval("drop([5])")
    assert world.eval('getInstances("Animal").size()') == 1001
    assert world.eval("earlier.size() == 1000 && earlier[5] == all[5] && changed[1001] == NONE")


def test_more_classes_are_listed_than_are_kept():
    kinds = [f"Kind{number}" for number in range(MAX_ROSTERS + 2)]
    world = world_of(" ".join(f"class {kind} {{ }}" for kind in kinds))
    births = " ".join(f"new {kind};" for kind in kinds)
    world.parse(f"execute {{ for (int i = 0; i < {MIN_ROSTER_SIZE + 9}; i++) {{ {births} }} }}")
    for number in 1, 2, 3:
        for kind in kinds:
            assert world.eval(f'getInstances("{kind}")[0]') == f"{kind}.{number}"
            world.parse(f"execute {{ delete {kind}.{number}; }}")


def test_a_list_takes_in_a_class_that_gains_a_base():
    world = world_of(f"{FAMILY} execute {{ add(300); }}")
    assert world.eval('getInstances("Animal").size()') == 300
    world.parse("class Rock : Animal { }")
    assert world.eval('getInstances("Animal")')[:3] == ["Animal.1", "Rock.1", "Sheep.1"]


def test_what_is_kept_does_not_show_in_a_world(tmp_path):
    world = world_of(f"""{FAMILY} execute {{ add(3000); }}
        start {{ while (true) {{
          for (int i = 0; i < 9; i++) {{ delete getInstances("Animal").choice(); add(1); }}
          yield();
        }} }}""")
    world.step(2)
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved")
    for each in world, twin:
        each.step(2)
    assert twin.digest() == world.digest()


def test_the_slicing_of_a_cycle_does_not_show_where_a_roster_is_copied():
    text = f"""{FAMILY} execute {{ add(1000); setDeepParallel(1); }}
        start {{ while (true) delete getInstances("Animal")[0]; }}"""
    whole, sliced = world_of(text), world_of(text)
    for _ in range(20):
        whole.step()
        while not sliced.engine.advance(5):
            pass
        assert sliced.digest() == whole.digest()


def test_a_served_world_can_draw_from_a_large_population_many_times_in_a_turn():
    harness = WorldHarness("""class Animal { } class Sheep : Animal { } int drawn;
        execute { for (int i = 0; i < 50000; i++) { new Animal; new Sheep; } }
        start {
          for (int i = 0; i < 20000; i++) if (isValid(getInstances("Animal").choice())) drawn++;
        }""")
    harness.step(2)
    assert harness.eval("drawn") == 20000

"""A value that a user sets cannot make the world's own code halt the world."""

import pytest

from oris import World
from oris.protocol.events import HOST
from oris.protocol.intents import Join, Submit
from oris.server.world.budgets import Budgets
from tests.server.world.harness import ADA, BOB, WorldHarness, loaded

DOTS = """
int work = %d;
int heartbeat;
class Dot { int turns; void main(void) { turns++; for (int i = 0; i < work; i++) { } } }
class Heart { void main(void) { heartbeat++; } }
execute { new Heart; for (int i = 0; i < %d; i++) new Dot; }
int[] turns(void) { int[] a; for (Dot dot : getInstances("Dot")) a.push(dot.turns); return a; }
"""


def test_a_cycle_stays_short_and_an_undo_brings_the_pace_back():
    harness = WorldHarness(DOTS % (10, 1000))
    harness.submit(ADA, "int work = 1000000;")
    harness.step(5)
    assert max(harness.work_of_cycles) <= Budgets().cycle + Budgets().turn
    assert harness.eval("heartbeat") == 5
    for user in HOST, ADA, BOB:
        assert "the world's own code has spent its share" in harness.reasons(user)
    harness.undo(ADA)
    before = harness.eval("turns()")
    harness.step(2)
    assert harness.eval("turns()") == [each + 2 for each in before]


def test_the_costly_turns_wait_in_rotation_and_users_code_does_not():
    harness = WorldHarness(DOTS % (10, 30), cycle=100_000)
    harness.submit(BOB, "int laps; start { while (true) { laps++; yield(); } }")
    harness.submit(ADA, "execute { work = 10000; }")
    harness.step(60)
    turns = harness.eval("turns()")
    assert 5 < min(turns) <= max(turns) <= min(turns) + 3 < 30
    assert harness.eval("[laps, heartbeat]") == [60, 60]


def test_many_light_functions_together_get_two_shares():
    kinds = (
        f"class C{n} {{ void main(void) {{ spin(); }} }} execute {{ new C{n}; }}" for n in range(50)
    )
    spin = "int work, turns; void spin(void) { turns++; for (int i = 0; i < work; i++) { } }"
    harness = WorldHarness(spin + "".join(kinds), cycle=1_000_000)
    harness.submit(ADA, "execute { work = 100000; }")
    harness.step()
    assert 2_000_000 <= harness.work_of_cycles[0] <= 2_750_000
    assert 0 < harness.eval("turns") < 50


def heavy_world():
    """Returns a served world whose cycles take many times the least share, before a user joins."""
    world = loaded(DOTS % (5000, 30))
    world.post(HOST, Budgets(cycle=10_000))
    while world.clock < 3:
        world.advance(10**9)
    return world


@pytest.mark.parametrize(("work", "keeps_pace"), [(5000, True), (15_000, True), (50_000, False)])
@pytest.mark.parametrize("is_reloaded", [False, True])
def test_the_share_fits_the_world_as_it_ran_by_itself(work, keeps_pace, is_reloaded, tmp_path):
    harness = WorldHarness(heavy_world(), cycle=10_000)
    harness.submit(ADA, f"execute {{ work = {work}; }}")
    (tmp_path / "saved").write_bytes(harness.world.save())
    if is_reloaded:
        source, harness.world = (
            harness.world.systems.external.source,
            World.load(tmp_path / "saved").engine,
        )
        harness.world.go_live(source)
    harness.step(4)
    assert (harness.eval("turns()") == [7] * 30) == keeps_pace


@pytest.mark.parametrize(
    ("role", "keeps_pace"), [("spectator", True), ("host", True), ("actor", False)]
)
def test_only_a_user_who_can_change_the_world_ends_the_fitting(role, keeps_pace):
    world = heavy_world()
    world.post(3, Join("cy", role, avatar=False))
    world.post(HOST, Submit(1, "execute { work = 50000; }"))
    world.advance(10**9)
    assert (len(world.env.flow_table.deferred) == 0) == keeps_pace


def test_a_large_world_that_has_yet_to_run_gets_a_share_by_its_flows():
    harness = WorldHarness(DOTS % (100, 2000), cycle=10_000)
    harness.step(2)
    assert set(harness.eval("turns()")) == {2}

"""No query scans all objects: eight times the crowd costs each query only a little more."""

import pytest

from tests.server.space.indexes import grids_of, index_of
from tests.support import world_of

SCATTER = "setLocation(random(0, side), random(0, side), random(-PI, PI));"
APART = SCATTER + 'if (isA("Wolf")) translate(toLocal(getPosition() + vec2(1e6, 0)));'
NEAREST = 'viewFirst("Sheep", 2 * PI, INFINITY);'
CASES = {
    "neighbours": (SCATTER, 'neighbors("Sheep", 3); forward(0.3);'),
    "neighbours on a torus": (SCATTER + "setSpace(side, side, true);", 'neighbors("Sheep", 3);'),
    "radii of all sizes": (SCATTER, 'neighbors("Sheep", 0); view("Sheep", 1, 6);'),
    "jumps": (SCATTER, SCATTER + 'neighbors("Sheep", 3);'),
    "a stampede": (SCATTER + "setTheta(0);", 'forward(side); neighbors("Sheep", 3);'),
    "the nearest": (SCATTER, NEAREST + "forward(0.3);"),
    "the nearest of a far herd": (APART, NEAREST),
    "a look away from a far herd": (APART + "setTheta(0);", 'viewFirst("Sheep", 1, INFINITY);'),
    "the nearest in a crowd on one point": ("", NEAREST),
    "a crowd that leaves its point": ("rotate(random(-PI, PI));", NEAREST + "forward(random());"),
    "a queue that grows at one end": (
        'setPosition(vec2(countInstances("Beast"), 0)); neighbors("Sheep", 2);',
        'neighbors("Sheep", 2);',
    ),
    "rays": (SCATTER + "circle(0.4);", 'throwRay("Sheep", vec2(1, 0), INFINITY); forward(0.3);'),
    "rays at walls, from a crowd": ("circle(0.4);", 'throwRay("Wall", vec2(1, 0), 50);'),
    "collisions": (SCATTER + "circle(0.4);", "forward(0.3);"),
}


def visits_each(case, count):
    placing, acting = CASES[case]
    world = world_of(f"""
        float side = 2 * sqrt({count});
        class Beast : Object2d {{ void new() {{ {placing} }} void main() {{ {acting} }} }}
        class Sheep : Beast {{ }} class Wolf : Beast {{ }} class Wall : Object2d {{ }}
        {"void Beast::onCollision(Object other) { }" * (case == "collisions")}
        execute {{
          (new Wall).rectangle(1, 9).setPosition(vec2(-5, 0));
          for (int i = 0; i < {count} / 2; i++) {{ new Sheep; new Wolf; }}
        }}""")
    world.step(3)
    assert not world.report.failures
    sheep = index_of(world, "Sheep")
    indexes = [*grids_of(sheep), *filter(None, [sheep.tree])]
    indexes += [tree for _, tree in world.engine.env.broad_phase.trees]
    return sum(index.visits for index in indexes) / count


@pytest.mark.parametrize("case", CASES)
def test_the_cost_of_a_query_barely_grows_with_the_population(case):
    assert 0 < visits_each(case, 1600) < 2.5 * visits_each(case, 200)

"""Tendencies, steering and paths, against geometry."""

import math
from collections import Counter
from itertools import pairwise

import pytest

import oris
from tests.assets.lib.libraries import printed, world_with

WALLS = """
class Wall : Object2d {
  void new(float x, float y, float width, float height) {
    rectangle(width, height); setPosition(vec2(x, y)); setSolid(true);
  }
}
// A room round (10, 0), whose only door is on the far side.
void room(void) {
  new Wall(7, 0, 0.1, 6); new Wall(10, 3, 6, 0.1); new Wall(10, -3, 6, 0.1);
  new Wall(13, 1.8, 0.1, 2.4); new Wall(13, -1.8, 0.1, 2.4);
}
Wall door(void) { return new Wall(13, 0, 0.1, 1.2); }
"""


def length(points):
    return sum(math.dist(a, b) for a, b in pairwise(points))


def track(world, cycles, who="Walker.1"):
    world.parse(f"vec2[] track; void onCycleEnd(void) {{ track.push({who}.getPosition()); }}")
    world.step(cycles)
    assert not world.report.failures
    return world.eval("track")


def walker(main, setting="", seed=0):
    text = f"{WALLS} void Walker::main(void) {{ {main} }} execute {{ new Walker; {setting} }}"
    return world_with("steering", text, seed)


@pytest.fixture
def urges():
    return world_with(
        "tendencies",
        """def urges = new Tendencies;
        execute { urges.set("eat", 1, vec2(4, 0)); urges.set("hide", 3, vec2(0, 4)); }
        execute { urges.set("nap", 0); }
        """,
    )


def test_tendencies_blend_by_weight(urges):
    assert urges.eval("urges.blend()") == (1, 3)
    assert urges.eval('urges.share("hide")') == 0.75


def test_tendencies_are_drawn_by_weight(urges):
    urges.parse("string[] drawn; execute { while (drawn.size() < 2000) drawn.push(urges.draw()); }")
    drawn = Counter(urges.eval("drawn"))
    assert set(drawn) == {"eat", "hide"}
    assert drawn["hide"] / 2000 == pytest.approx(0.75, abs=0.03)


def test_the_strongest_persists_until_it_is_clearly_beaten(urges):
    winners = []
    for weight in (1, 3.5, 3.7, 2.6, 2.4):
        urges.parse(f'execute {{ urges.persistence = 0.2; urges.set("eat", {weight}); }}')
        winners.append(urges.eval("urges.strongest()"))
    assert winners == ["hide", "hide", "eat", "eat", "hide"]


def test_no_weight_is_no_choice_and_a_negative_one_is_refused(urges):
    urges.parse("execute { urges.clear(); }")
    assert urges.eval("[urges.strongest(), urges.draw()]") == ["", ""]
    with pytest.raises(oris.RunError, match="the weight of 'eat' must be finite and 0 or more"):
        urges.parse('execute { urges.set("eat", -1); }')


def path(setting, to="vec2(10, 0)"):
    world = world_with("paths", f"{WALLS} execute {{ {setting} }}")
    return world, [(0, 0), *world.eval(f"findPath(vec2(0, 0), {to}, 0.3)")]


def test_the_way_round_a_pillar_is_near_the_two_tangents_and_an_arc():
    _, points = path(
        "def o = new Object2d; o.circle(2.7); o.setLocation(5, 0, 0); o.setSolid(true);"
    )
    shortest = 2 * 4 + 3 * (math.pi - 2 * math.acos(3 / 5))
    assert shortest <= length(points) < 1.06 * shortest


def test_a_path_finds_the_door_and_touches_nothing():
    world, points = path("room();")
    assert points[-1] == (10, 0)
    assert len(points) < 8
    assert all(world.eval(f"isClear(vec2{a}, vec2{b}, 0.3)") for a, b in pairwise(points))
    assert 19 < length(points) < 22  # The walls' own corners make it 19.3.


def test_open_ground_takes_one_leg():
    assert path("")[1] == [(0, 0), (10, 0)]


@pytest.mark.parametrize(
    "setting",
    ["room(); door();", "new Wall(10, 0, 1, 1);", "setSpace(20, 4); new Wall(5, 2, 1, 4);"],
)
def test_there_may_be_no_way(setting):
    assert path(setting)[1] == [(0, 0)]


def test_a_path_goes_round_the_triangles_of_a_model():
    setting = 'def o = new Object3d; o.loadShape("avatar.wrl"); o.setScale(5); o.setSolid(true);'
    world, points = path(setting + "o.setPosition(vec3(5, 0, 0));")
    assert len(points) > 2
    assert all(world.eval(f"isClear(vec2{a}, vec2{b}, 0.3)") for a, b in pairwise(points))


def test_a_walker_keeps_to_its_limits_and_arrives_without_overshooting():
    points = track(walker('tend("home", 1, arrive(vec2(6, 0))); move();'), 200)
    speeds = [30 * math.dist(a, b) for a, b in pairwise(points)]
    assert max(speeds) == pytest.approx(1.5)
    assert max(30 * abs(b - a) for a, b in pairwise(speeds)) <= 6 + 1e-9
    assert max(x for x, _ in points) == pytest.approx(6)
    assert points[-1] == pytest.approx((6, 0))


def test_it_follows_the_weighted_mean_and_silent_wishes_have_no_say():
    world = walker("""tend("east", 1, vec2(1, 0)); tend("north", 3, vec2(0, 1));
        tend("fear", 50, flee(vec2(-9, 0), 2)); move();""")
    world.step(20)
    assert world.eval("Walker.1.getVelocity()") == pytest.approx((0.25, 0.75))
    assert world.eval("Walker.1.tendencies.strongest()") == "north"


def test_pursuit_catches_sooner_than_seeking():
    def catch(wish):
        prey = "def o = new Object3d; o.setPosition(vec3(8, 0, 0)); o.setVelocity(vec3(0, 0, 1.2));"
        main = f'tend("hunt", 1, {wish}); move(); if (distanceTo(Object3d.1) < 0.3) exit();'
        world = walker(main, prey)
        world.run(2000)
        return world.clock / 30

    # Running straight at the quarry takes d v / (v² - u²), and intercepting it d / √(v² - u²).
    seeking = catch("seek(getPosition() + offsetTo(Object3d.1))")
    assert seeking == pytest.approx(8 * 1.5 / 0.81, rel=0.1)
    assert 8 / 0.9 - 0.5 < catch("pursue(Object3d.1)") < 0.85 * seeking


def test_three_rules_make_a_flock():
    def order(weight):
        world = walker(
            f"""tend("apart", 2, separate("Walker", 1));
            tend("along", {weight}, align("Walker", 4));
            tend("together", 0.3, cohere("Walker", 4)); tend("roam", 0.5, wander()); move();""",
            """setSpace(12, 12, true); while (countInstances("Walker") < 20) new Walker;
            for (Walker w : getInstances("Walker")) {
              w.setLocation(random(0, 12), random(0, 12), random(-PI, PI));
            }""",
        )
        world.step(250)
        headings = " + ".join(f"Walker.{n}.getVelocity().normalized()" for n in range(1, 21))
        return world.eval(f"({headings}).length() / 20")

    assert order(1) > 0.9 > 0.6 > order(0)


def test_solids_stop_a_walker_and_it_slides_along_them():
    points = track(walker('tend("on", 1, vec2(1, 0.5)); move();', "new Wall(2, 0, 0.1, 40);"), 300)
    assert max(x for x, _ in points) <= 1.65
    assert points[-1][1] > 3


def test_avoiding_gets_round_what_seeking_runs_into():
    def end(weight):
        main = f'tend("go", 1, arrive(vec2(9, 0))); tend("dodge", {weight}, avoid()); move();'
        return track(walker(main, "new Wall(4, 0, 1, 1.5);"), 400)[-1]

    assert end(3) == pytest.approx((9, 0), abs=0.1)
    assert end(0)[0] < 3.3


def test_it_takes_the_short_way_round_a_torus():
    world = walker('tend("go", 1, navigate(vec2(19, 0))); move();', "setSpace(20, 20, true);")
    assert track(world, 45)[-1][0] == pytest.approx(19, abs=0.05)


def going(setting, cycles=900):
    text = f"""{WALLS} execute {{ new Walker; room(); {setting} }}
        Walker.1::start {{ println(goTo(vec2(10, 0)), " ", round(getX())); }}"""
    return printed("steering", text, cycles)


def test_go_to_walks_in_through_the_door():
    assert going("") == ["true 10"]


@pytest.mark.parametrize(("within", "arrives"), [(1.2, "true true"), (0.2, "false false")])
def test_go_to_comes_near_to_a_point_in_a_solid(within, arrives):
    text = f"""{WALLS} execute {{ new Walker; new Wall(2, 0, 0.2, 4); new Wall(5, 0, 1, 1); }}
        Walker.1::start {{ println(goTo(vec2(5, 0), {within}), " ", getX() > 3.8); }}"""
    assert printed("steering", text, 400) == [arrives]


def test_go_to_tends_other_things_on_the_way():
    text = """void Walker::onTheWay(void) { if (getX() < 3) tend("drift", 1, vec2(0, 1)); }
        execute { new Walker; } Walker.1::start { goTo(vec2(6, 0)); }"""
    points = track(world_with("steering", text), 400)
    assert max(y for _, y in points) > 1
    assert points[-1] == pytest.approx((6, 0), abs=0.05)


def test_go_to_gives_up_when_the_door_shuts_ahead():
    (line,) = going("start { waitCycles(100); door(); }")
    assert line.startswith("false")


def test_navigation_resumes_when_a_door_opens():
    setting = "room(); door();"
    world = walker('tend("go", 1, navigate(vec2(10, 1))); move();', setting)
    while not world.eval("Walker.1.isStranded()") and world.clock < 200:
        world.step(10)
    assert world.eval("Walker.1.isStranded()")
    world.parse("execute { delete Wall.6; }")
    assert track(world, 700)[-1] == pytest.approx((10, 1))


def test_a_walker_whose_flow_is_killed_stands_still():
    world = walker('tend("on", 1, vec2(1, 0)); move();')
    world.step(30)
    world.parse("execute { Walker.1.suspend(); }")
    assert len(set(track(world, 5))) == 1
    assert world.eval("Walker.1.getVelocity()") == (0, 0)

"""What can be done across a border, and that all else is an error."""

import re

import pytest

import oris
from oris.protocol.queries import ListFlows
from tests.server.regions.worlds import WALKER, errors

PAIR = (
    WALKER
    + """
    int[] Walker::notes = [1];
    Walker Walker::friend;
    float Walker::getPace(void) { return pace; }
    void Walker::stop(void) { pace = 0; }
    void Walker::spin(void) { Object2d::rotate(1); }
    void Walker::idle(void) { start { yield(); } }
    execute { new Walker(48); new Walker(52); new Walker(75); new Walker(1); new Walker(98); }
    ShapePart disc;
    Walker.2::execute { friend = Walker.1; disc = circle(0.5); }
    """
)


def test_perception_finds_just_what_a_single_world_would(split):
    counting = """class Bird : Object2d {
      vec2 heading = vec2(gaussian(), gaussian());
      void new(void) { setLocation(random(0, 100), random(0, 100), random(0, 6)); }
      void main(void) {
        if (getClock() % 2 == 0) setPosition(getPosition() + 7 * heading);
        else println(getClock(), this, neighbors("Bird", 9), viewFirst("Bird", 2, 9));
      }
    }
    execute { for (int i = 0; i < 120; i++) new Bird; }"""
    seen = []
    for regions in ("", 'columns="3" rows="2" margin="9"'):
        world = split(counting, regions)
        world.step(9)
        assert errors(world) == []
        seen.append(sorted(world.report.lines))
    assert seen[0] == seen[1]
    assert len(seen[0]) == 600


def test_one_in_the_margin_can_be_read(split):
    world = split(PAIR)
    reading = (
        "Walker.1.distanceTo(Walker.2), Walker.2.getX(), Walker.2.getPace(), Walker.2.notes[0]"
    )
    assert world.eval(f"[{reading}]") == [4, 52, 0, 1]
    assert world.eval("Walker.1 == Walker.2.friend && isFar(Walker.2) && !isFar(Walker.1)")
    assert world.eval('Walker.4.neighbors("Walker", 4)') == ["Walker.5"]
    assert world.eval('Walker.1.throwRay("Walker", vec2(1, 0), 500).distance') == pytest.approx(3.5)
    assert world.eval("Walker.1.getName() + Walker.3.getName()") == "Walker.1Walker.3"


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("Walker.2.pace = 1", "cannot change 'pace' of Walker.2, which is in another region"),
        ("Walker.2.stop()", "cannot change 'pace' of Walker.2"),
        ("Walker.2.forward(1)", "cannot use 'forward' of Walker.2, which is in another region"),
        ("Walker.2.setColor(1, 0, 0)", "cannot use 'setColor' of Walker.2"),
        ('Walker.2.setAttribute("pace", "1")', "cannot use 'setAttribute' of Walker.2"),
        ("Walker.2.spin()", "cannot use 'rotate' of Walker.2"),
        ("disc.setColor(1, 0, 0)", "cannot change the shape of Walker.2"),
        ("Walker.2.getNbMessages()", "cannot use 'getNbMessages' of Walker.2"),
        ("Walker.2.idle()", "cannot start a flow of Walker.2"),
        ("delete Walker.2", "cannot delete Walker.2, which is in another region"),
        ("attachTo(Walker.2)", "cannot attach anything to Walker.2"),
        ('new Reflex(Walker.2, "pace")', "cannot watch Walker.2"),
        ("println(Walker.3.pace)", "cannot use 'pace' of Walker.3, which is in another region"),
        ("distanceTo(Walker.3)", "Walker.3 is in another region, and beyond the margin"),
        ('neighbors("Walker", 8)', "widen the margin"),
        ('throwRay("Walker", vec2(1, 1), 30)', "widen the margin"),
        ("killFlow(FLOW)", "is in another region: send its owner a message"),
        ('parse("int x;")', "'parse' cannot be used in a world with regions"),
        ("getWallTime()", "must not depend on how fast"),
        ("setSpace(9, 9)", "all regions must agree"),
    ],
)
def test_any_other_use_is_an_error(split, statement, error):
    world = split(PAIR + "void stop(int flow) { killFlow(flow); }")
    statement = statement.replace("FLOW", str(flow_of(world, "Walker.2")))
    with pytest.raises(oris.RunError, match=re.escape(error)):
        world.parse(f"Walker.1::execute {{ {statement}; }}")
    assert world.eval("[Walker.2.pace, Walker.2.getX()]") == [0, 52]


def flow_of(world, name):
    return world.engine.answer_query("host", ListFlows(0, owner=name)).items[0].number


INDEXED = PAIR + "map<int, int[]> Walker::index; Walker.2::execute { index[1] = [1]; }"


@pytest.mark.parametrize(
    ("write", "what"),
    [
        ("notes.push(2)", "an array"),
        ("notes[0] = 2", "an array"),
        ("notes.clear()", "an array"),
        ("index[1][0]++", "an array"),
        ("index[2] = [2]", "a map"),
        ("index.remove(1)", "a map"),
    ],
)
def test_a_write_into_a_far_container_fails_at_the_write(split, write, what):
    world = split(INDEXED + f"Walker.1::start {{ Walker.2.{write}; pace = 1; }}")
    world.step(2)
    assert errors(world) == [
        f"cannot change {what} that is in another region: send its owner a message"
    ]
    assert world.eval("format(Walker.2.notes, Walker.2.index, Walker.1.pace)") == "[1]{1: [1]}0.0"


def test_a_far_array_that_is_kept_becomes_a_local_copy(split, tmp_path):
    world = split(PAIR + "Walker.1::start { notes = Walker.2.notes; yield(); notes.push(2); }")
    world.step()
    world.save(tmp_path / "saved")
    for each in (world, oris.World.load(tmp_path / "saved")):
        each.step(2)
        assert each.eval("[Walker.1.notes, Walker.2.notes]") == [[1, 2], [1]]
    assert errors(world) == []


def test_a_reference_follows_its_target_there_and_back_and_to_its_end(split):
    world = split(PAIR + "Walker.1::execute { friend = new Walker(40, 10); }")
    states = []
    for _ in range(7):
        world.step()
        states.append(world.eval("isFar(Walker.1.friend)"))
    assert states == [True] * 5 + [False] * 2
    assert world.eval("Walker.1.friend.getX()") == 10
    world.step(5)
    world.parse("Walker.6::execute { delete this; }")
    assert world.eval("isValid(Walker.1.friend)") is False


def test_both_sides_hear_of_a_collision_once(split):
    world = split(
        WALKER
        + """void Walker::onCollision(Object other) { println(this, " ", other); }
        execute { (new Walker(45, 0.5)).circle(1); (new Walker(51)).circle(1); }"""
    )
    world.step(25)
    assert sorted(world.report.lines) == ["Walker.1 Walker.2", "Walker.2 Walker.1"]


def test_no_message_is_lost_or_doubled_among_agents_that_jump_about(split):
    world = split(
        """class Direct : Message { int[] sent; }
        class News : Message { }
        class Hopper : Object2d {
          int direct; int news; int heard;
          void new(void) { setSensitivity("News", "read"); }
          void read(News each) { news++; }
          void onHear(Object who, string text) { heard++; }
          void onMessage(void) {
            Direct each = (Direct) getNextMessage();
            assert(getClock() - each.sent[0] <= 1 && isValid(each.getEmitter()));
            direct++;
          }
          void main(void) {
            if (getClock() <= 10) {
              for (Hopper other : getInstances("Hopper")) {
                Direct each = new Direct; each.sent = [getClock()]; each.sendTo(other);
              }
              (new News).broadcast();
              say("hello");
            }
            setPosition(vec2(random(0, 100), random(0, 100)));
          }
        }
        execute { for (int i = 0; i < 6; i++) new Hopper; }""",
        'columns="3" margin="20"',
    )
    world.step(13)
    assert errors(world) == []
    for name in (f"Hopper.{number}" for number in range(1, 7)):
        assert world.eval(f"[{name}.direct, {name}.news, {name}.heard]") == [60, 60, 50]


def test_a_message_arrives_in_the_next_cycle_as_a_copy_and_keeps_a_run_going(split):
    world = split(
        """class Note : Message { int[] numbers; }
        class Post : Object2d {
          void onMessage(void) { println(getClock(), ((Note) getNextMessage()).numbers); }
        }
        execute { (new Post).setPosition(vec2(75, 0)); }
        start { for (int i = 0; i < 2; i++) {
          Note note = new Note; note.numbers = [i]; note.sendTo(Post.1); note.numbers.push(9);
        } }"""
    )
    world.run()
    assert world.report.lines == ["2[0]", "2[1]"]


def test_a_global_that_one_region_changes_reaches_the_others(split):
    world = split(
        PAIR
        + """int total; Object[] list; bool found;
        Walker.3::start { total = 5; list.push(this); found = true; }
        Walker.1::start { found = true; waitCycles(2); println(total++, list, found); }
        Walker.2::start { waitCycles(3); println(total); }"""
    )
    world.step(5)
    assert (errors(world), world.report.lines) == ([], ["5[Walker.3]true", "6"])


def test_a_global_that_two_change_at_once_is_an_error(split):
    world = split(PAIR + "int total; Walker.1::start { total++; } Walker.3::start { total++; }")
    world.step(2)
    (error,) = errors(world)
    assert error.startswith("the global 'total' was changed in two regions in one cycle")


def test_what_has_no_place_runs_once_and_records_are_gathered(split):
    world = split(
        PAIR
        + """Layer grass = new Layer(10, 10);
        execute { println("loaded"); record("loaded", true); }
        void onCycleEnd(void) { record("walkers", countInstances("Walker")); plot("a", "b", 1); }
        void onRunEnd(void) { println("ended"); }
        Walker.3::start {
          record("east", 1); record(this, "x", getX()); result("r", 7); grass.sum();
        }"""
    )
    world.run(2)
    assert world.report.lines == ["loaded", "ended"]
    assert world.table == [
        {"cycle": 0, "loaded": True},
        {"cycle": 1, "walkers": 5, "east": 1},
        {"cycle": 2, "walkers": 5},
    ]
    assert world.agent_table == [{"cycle": 1, "agent": "Walker.3", "x": 75}]
    assert world.results == {"r": 7}
    assert world.engine.curves()[0].points == [(1, 1), (2, 1)]
    assert errors(world) == [
        "cannot use 'sum' of Layer.1, which is in another region: send it a message"
    ]


def test_exit_in_any_region_ends_the_run(split):
    world = split(
        PAIR + 'Walker.3::start { yield(); exit(3); } void onRunEnd(void) { println("end"); }'
    )
    world.run(10)
    assert (world.clock, world.exit_status, world.report.lines) == (2, 3, ["end"])

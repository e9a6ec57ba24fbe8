"""An agent that crosses a border is the same agent on the other side."""

import pytest

from oris.protocol import intents
from oris.server.regions.calls import Find
from tests.server.regions.worlds import FLOCK, WALKER, errors, regions_of


def region_of(world, name):
    world.digest()  # So that nobody is on their way.
    (home,) = [at for at, each in enumerate(regions_of(world)) if each.call(Find((name,)))[0]]
    return home


@pytest.mark.parametrize(
    ("regions", "wrap"),
    [('columns="2"', True), ('columns="3" rows="2"', True), ('columns="2" rows="2"', False)],
)
def test_a_flock_crosses_and_each_bird_has_one_turn_a_cycle(split, regions, wrap):
    world = split(FLOCK, f'{regions} margin="5"', wrap=wrap)
    names = [f"Bird.{number}" for number in range(1, 121)]
    homes = [region_of(world, name) for name in names[:20]]
    for _ in range(40):
        world.step()
        assert sorted(filter(None, world.engine.picture().names)) == sorted(names)
    assert errors(world) == []
    assert world.eval('countInstances("Bird")') == 120
    assert world.eval('getInstances("Bird")') == names
    assert {world.eval(f"{name}.flown") for name in names} == {40}
    assert [region_of(world, name) for name in names[:20]] != homes


def test_an_agent_does_just_what_it_would_in_a_single_world(split):
    """An agent takes along its running flows, mail, attachments, links and own members."""
    text = f"""{WALKER}
    enum Mood {{ calm, keen }}
    class Note : Message {{ int[] numbers; }}
    class Diary {{ string[] lines; map<string, Object> known; }}
    class Odometer : Reflex {{ int moves; void after(void) {{ moves++; }} }}
    class Rover : Walker {{
      Diary diary = new Diary;
      Mood mood = Mood.keen;
      Odometer odometer = new Odometer(this, "position");
      Semaphore gate = new Semaphore(0);
      Mutex lock = new Mutex;
      Object3d flag = new Object3d;
      ShapePart disc = circle(1);
      int sleeper;
      void note(string text) {{ diary.lines.push(text); println(getClock(), " ", text); }}
      int down(int n) {{ if (n == 0) return 0; waitCycles(3); return n + down(n - 1); }}
      void begin(void) {{
        flag.setPosition(vec3(38, 2, -20));
        flag.attachTo(this);
        diary.known["me"] = this;
        Note mail = new Note; mail.numbers = [4, 5]; mail.sendTo(this);
        start {{ lock.acquire(); note("sum " + down(12)); lock.release(); gate.release(); }}
        start {{ gate.acquire(); note("through"); disc.setColor(1, 0, 0); }}
        start {{ waitCycles(2); lock.acquire(); note("locked"); killFlow(sleeper); }}
        start {{ sleep(1000); note("woke"); println(((Note) waitMessage("Note")).numbers); }}
        start {{ waitCycles(31); waitMessage("Note", 200); note("gave up"); }}
        sleeper = start {{ waitCycles(45); note("overslept"); }};
      }}
    }}
    execute {{ (new Rover(40, 4)).begin(); }}
    int Rover.1::steps;
    void Rover.1::main(void) {{ Walker::main(); steps++; yield(); }}
    """
    state = """[Rover.1.getAttribute("steps"), Rover.1.diary.getName(),
        Rover.1.diary.lines.toJson(),
        "" + Rover.1.odometer.moves + Rover.1.mood + Rover.1.getPosition() + Rover.1.diary.known
        + Rover.1.flag.getPosition() + Rover.1.flag.getParent() + isFlowAlive(Rover.1.sleeper)]"""
    outcomes = []
    for regions in ("", 'columns="4" margin="1"'):
        world = split(text, regions)
        world.step(60)
        assert errors(world) == []
        outcomes.append((sorted(world.report.lines), world.eval(state)))
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][0]) == 6
    assert region_of(world, "Rover.1") == region_of(world, "Odometer.1") == 2


def test_a_headset_s_parts_cross_with_their_avatar(split):
    world = split("")
    for input in (intents.Join("ada", "actor"), intents.Wear(1), intents.Move((-20, 0, 0))):
        world.engine.post(1, input)
    world.step(10)
    parts = world.eval('getInstances("Tracked")')
    assert parts
    assert errors(world) == []
    assert {region_of(world, name) for name in ["Avatar.1", *parts]} == {0}
    world.engine.post(1, intents.Move((20, 0, 0)))
    world.step(20)
    assert {region_of(world, name) for name in ["Avatar.1", *parts]} == {1}


def test_velocity_goes_along(split):
    world = split(WALKER + "execute { (new Walker(49)).setVelocity(vec2(30, 0)); }")
    world.step(10)
    assert world.eval("Walker.1.getX()") == pytest.approx(59)


def test_an_instance_edit_survives_crossing_and_can_be_made_anywhere(split):
    world = split(WALKER + "execute { new Walker(45, 1); new Walker(95, 1); }")
    for name in ("Walker.1", "Walker.2"):
        world.parse(f"int {name}::laps = 100; void {name}::main(void) {{ forward(2); laps++; }}")
    world.step(10)
    assert [region_of(world, "Walker.1"), region_of(world, "Walker.2")] == [1, 0]
    assert world.eval("[Walker.1.laps, Walker.1.getX()]") == [110, 65]
    assert world.eval("[Walker.2.laps, Walker.2.getX()]") == [110, 15]


def test_a_flow_goes_on_in_replaced_code_where_names_have_other_numbers(split):
    world = split(
        WALKER
        + """int Walker::count;
        void Walker::tally(void) { for (int i = 0; i < 20; i++) { count++; yield(); } }
        execute { new Walker(45, 1); new Walker(70); }
        Walker.1::start { tally(); println(count, " ", isA("Walker")); }"""
    )
    world.step(2)
    world.eval("Walker.2.getName().size() + [1.0].sum() + Walker.2.distanceTo(Walker.2) + sin(1)")
    world.parse("""void Walker::tally(void) { }
        Walker.1::start { waitCycles(12); println(cos(0) + [2].sum(), new Walker); }""")
    world.step(25)
    assert (errors(world), world.report.lines) == ([], ["3.0Walker.4", "20 true"])


def test_names_are_unique_and_all_regions_know_of_births_and_deaths(split):
    text = """class Cell : Object2d {
      int age;
      void main(void) {
        if (++age == 2 || age == 3) { Cell child = new Cell; println(child);
          child.setPosition(vec2(random(0, 100), random(0, 100))); }
        if (age == 4) delete this;
      }
    }
    execute { new Cell; }"""
    world = split(text, 'columns="2" rows="2" margin="1"')
    single = split(text, "")
    for each in (world, single):
        each.step(16)
    assert len(set(world.report.lines)) == len(world.report.lines) == len(single.report.lines) > 50
    alive = sorted(filter(None, world.engine.picture().names))
    assert len(alive) == single.eval('countInstances("Cell")')
    for name in alive[:8]:
        assert sorted(world.eval(f'isValid({name}) ? getInstances("Cell") : [{name}]')) == alive


def test_an_agent_waits_for_its_constructor_before_it_crosses(split):
    world = split(
        """class Slow : Object2d { void new(void) { setPosition(vec2(70, 0)); waitCycles(3); } }
        start { println(new Slow); }"""
    )
    world.step(6)
    assert (errors(world), world.report.lines, region_of(world, "Slow.1")) == ([], ["Slow.1"], 1)


def test_a_flow_cannot_take_along_a_lock_that_others_share(split):
    world = split(
        WALKER
        + """Mutex door = new Mutex;
        execute { new Walker(47, 1); }
        Walker.1::start { door.acquire(); waitCycles(100); }
        start { waitCycles(2); door.acquire(); println("mine"); }"""
    )
    world.step(6)
    assert errors(world) == ["Walker.1 crossed a border, and what this flow holds stays behind"]
    assert world.report.lines == ["mine"]

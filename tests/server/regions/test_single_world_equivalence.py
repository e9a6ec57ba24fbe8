"""Each of these models gives in regions just what it gives as a single world."""

import pytest

import oris
from oris.protocol import intents
from tests.server.regions.worlds import WALKER, errors

LOOKER = """
class Looker : Walker {
  int turns;
  void main(void) { neighbors("Walker", 5); turns++; }
}
"""


@pytest.fixture(params=["", 'columns="4" margin="5"'], ids=["single", "split"])
def open_world(split, request):
    return lambda text: split(WALKER + text, request.param)


def send(world, *inputs):
    for each in inputs:
        world.engine.post(1, each)
    while not world.engine.apply_inputs(10_000):
        pass


def test_one_that_an_input_makes_or_moves_has_its_first_turn_where_it_is(open_world):
    world = open_world(LOOKER + "execute { new Looker(10); }")
    world.parse("execute { new Looker(60); }")
    world.eval("new Looker(85)")
    send(
        world,
        intents.Join("ada", "creator", False),
        intents.AddAgents(1, "Looker", at=(40.0, 0.0, -5.0)),
        intents.Place(2, "Looker.1", (90.0, 0.0, -5.0)),
    )
    world.step(2)
    turns = [world.eval(f"{each}.turns") for each in world.eval('getInstances("Looker")')]
    assert (errors(world), turns) == ([], [2, 2, 2, 2])


def test_an_avatar_looks_round_as_it_joins_and_after_a_teleport(open_world):
    world = open_world(
        """class Avatar {
          void onJoin(void) { println(neighbors("Walker", 3)); }
          void main(void) { neighbors("Walker", 5); }
        }
        execute { (new Walker).setPosition(vec2(51, 50)); }"""
    )
    send(world, intents.Join("ada", "actor", True))
    world.step()
    send(world, intents.Teleport(1, (44.0, 0.0, -50.0)))
    world.step()
    assert (errors(world), world.report.lines) == ([], ["[Walker.1]"])
    assert world.eval("Avatar.1.getPosition().x") == 44


def test_what_agents_share_with_a_global_stays_shared(open_world):
    world = open_world(
        """int[] tally = [0];
        map<string, int> seen;
        class Holder : Walker { int[] mine = tally; map<string, int> known = seen; }
        execute { new Holder(10, 5); new Holder(90); }
        Holder.1::start { int[] kept = tally; while (true) { kept[0]++; known["a"] = 1; yield(); } }
        """
    )
    world.step(12)
    assert world.eval("[tally[0], Holder.1.mine[0], seen.size()]") == [12, 12, 1]
    assert world.eval("[Holder.2.mine[0], Holder.2.known.size()]") == [12, 1]
    assert errors(world) == []


def test_a_message_in_a_global_is_alike_everywhere(open_world):
    world = open_world(
        """class Note : Message { int count; }
        Note early = new Note;
        Note late;
        execute { new Walker(90); }
        Walker.1::start { early.count++; late = new Note; late.count = 7; }"""
    )
    world.step()
    assert world.eval("[early.count, late.count]") == [1, 7]


def test_a_message_on_its_way_gains_what_an_edit_adds(open_world):
    world = open_world(
        """class Note : Message { int kept = 1; int retyped = 2; }
        class Reader : Walker { Note note; void take(Note n) { note = n; } }
        execute { new Reader(10); (new Reader(90)).setSensitivity("Note", "take"); }
        Reader.1::start { Note note = new Note; note.kept = 5; note.broadcast(); }"""
    )
    world.step()
    world.parse('class Note { string retyped = "a"; int added = 7; }')
    world.step()
    world.parse("Reader.2::execute { println(note.kept, note.retyped, note.added); }")
    assert world.report.lines == ["5a7"]


def test_a_message_made_while_loading_keeps_its_main(open_world):
    world = open_world(
        """class Timer : Message { int age; void main(void) { age++; } }
        class Holder : Walker { Timer timer = new Timer; }
        execute { new Holder(90); }"""
    )
    world.step(4)
    assert world.eval("Holder.1.timer.age") == 4


def test_a_definition_for_an_instance_that_was_not_made_is_dropped(open_world):
    world = open_world("int one(void) { return 1; }")
    with pytest.raises(oris.RunError, match="does not exist"):
        world.parse("execute { } int Walker.9::two(void) { return 2 * one(); }")
    world.parse('string one(void) { return "one"; }')
    assert world.eval("one()") == "one"


def test_an_undo_ends_a_flow_that_crossed_as_its_edit_was_made(open_world):
    world = open_world("execute { new Walker(10); }")
    text = """Walker.1::execute { forward(50); }
    Walker.1::start { while (true) { forward(1); yield(); } }"""
    send(world, intents.Join("ada", "creator", False), intents.Submit(1, text))
    world.step(2)
    send(world, intents.Undo(2))
    world.step(2)
    assert (errors(world), world.eval("Walker.1.getX()")) == ([], 62)

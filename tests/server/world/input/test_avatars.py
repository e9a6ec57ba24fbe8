"""Users get avatars, through which they move, speak and take agents over."""

import math

import pytest

import oris
from oris.protocol.events import EVERYONE, Answer, Embodied, Failure, Output, Speech
from oris.protocol.intents import Click, Drag, Join, Key, Leave, Move, Release, Say, TakeOver

ADA, BOB = 1, 2
DOG = """class Dog : Object2d {
  int barks; int wags;
  void new() { start { while (true) { wags++; yield(); } } }
  void main() { barks++; }
}
Dog dog = new Dog;"""


class AvatarHarness:
    """A world with a step of half a second, which keeps each event with its audience."""

    def __init__(self, text=""):
        self.world = oris.World()
        self.world.parse(f"execute {{ setStep(0.5); setRandomOrder(false); }} {text}")
        self.eval, self.events = self.world.eval, []

    def cycle(self, *inputs, times=1):
        """Each input is Ada's, or a pair of a user and an input. Gives the lines printed."""
        engine, self.events = self.world.engine, []
        for each in inputs:
            engine.post(*each if isinstance(each, tuple) else (ADA, each))
        for _ in range(times):
            assert engine.advance(10**9)
            self.events += engine.take_events()
        return "".join(event.text for _, event in self.sent(Output)).splitlines()

    def sent(self, kind):
        return [(user, event) for user, event in self.events if isinstance(event, kind)]


def joined(text=""):
    harness = AvatarHarness(text)
    harness.cycle(Join("ada", "actor"), (BOB, Join("bob", "creator")))
    assert not harness.sent(Failure)
    return harness


def test_each_user_is_an_avatar_that_agents_perceive():
    harness = joined(DOG)
    assert harness.sent(Embodied) == [(ADA, Embodied("Avatar.1")), (BOB, Embodied("Avatar.2"))]
    assert harness.eval("[Avatar.1.getUser(), Avatar.1.getRole()]") == ["ada", "actor"]
    assert harness.eval("[Avatar.2.getUser(), Avatar.2.getRole()]") == ["bob", "creator"]
    assert harness.eval('dog.view("Object3d", 2 * PI, 9)') == ["Avatar.1", "Avatar.2"]
    harness.cycle(Leave())
    assert harness.eval('dog.neighbors("Avatar", 9)') == ["Avatar.2"]


def test_a_model_extends_avatars():
    harness = AvatarHarness("""class Avatar {
      int score = 5;
      void new() { println("new ", getUser(), " ", score); }
      void onJoin() { println("join"); }
      void main() { score++; }
      void onKey(string key, bool down) { println(key, " ", down); }
      void onLeave() { println("leave ", getUser(), " ", score); }
      void delete() { println("delete"); }
    }""")
    assert harness.cycle(Join("ada", "actor")) == ["new ada 5", "join"]
    assert harness.cycle(Key("a", True), Key("a", False)) == ["a true", "a false"]
    assert harness.cycle(Leave(), Key("b", True)) == ["leave ada 7", "delete"]
    assert not harness.eval('isValid(findObject("Avatar.1"))')


def test_avatars_that_are_there_gain_what_the_class_gains():
    harness = joined()
    harness.world.parse(
        "class Avatar { int gold = 3; void onKey(string k, bool d) { print(gold); } }"
    )
    assert harness.cycle(Key("g", True)) == ["3"]


@pytest.mark.parametrize("callback", ["new", "onJoin", "onLeave", "delete"])
def test_a_failing_callback_keeps_nobody_out_or_in(callback):
    harness = AvatarHarness(f'class Avatar {{ void {callback}() {{ error("boom"); }} }}')
    harness.cycle(Join("ada", "actor"))
    failures = harness.sent(Failure)
    assert harness.eval('getInstances("Avatar")[0].getUser()') == "ada"
    harness.cycle(Leave())
    assert harness.eval('countInstances("Avatar")') == 0
    assert (failures + harness.sent(Failure))[0][1].message == "boom"


def test_a_user_with_no_avatar_or_a_deleted_one_does_nothing():
    harness = joined(DOG)
    harness.cycle((3, Join("cy", "host", avatar=False)))
    assert harness.sent(Embodied) == [(3, Embodied(None))]
    harness.world.parse("execute { delete Avatar.1; }")
    harness.cycle(Move((1, 0, 0)), Say("hi"), Click("Dog.1"), TakeOver(1, "Dog.1"), Leave())
    assert [answer.denial for _, answer in harness.sent(Answer)] == ["you have no avatar"]
    assert not harness.sent(Speech) + harness.sent(Failure)


def test_a_program_may_make_avatars_to_test_with():
    harness = AvatarHarness(f"""{DOG}
        void Dog::onClick(Avatar who) {{ who.tell("woof"); who.say("good dog"); }}
        void Dog::onHear(Object who, string text) {{ println(who, ": ", text); }}
        start {{ Avatar a = new Avatar; a.setPosition(vec3(0, 5, 0)); dog.onClick(a); }}""")
    assert harness.cycle(times=2) == ["Avatar.1: good dog"]
    assert harness.eval("[Avatar.1.getUser(), Avatar.1.getRole()]") == ["", "actor"]
    assert harness.eval("Avatar.1.getPosition()") == (0, 5, 0)


def test_a_move_lasts_until_the_next():
    harness = joined()
    harness.cycle(Move((2, 9, -4), yaw=1.0), times=2)
    assert harness.eval("Avatar.1.getPosition()") == (2, 0, -4)
    assert harness.eval("Avatar.1.getOrientation()") == pytest.approx((1, 0, 0))
    harness.cycle(Move((0, 0, 0)), times=2)
    assert harness.eval("Avatar.1.getPosition()") == (2, 0, -4)
    harness.cycle(Move((0, 1e9, 0), flying=True))
    assert harness.eval("Avatar.1.getPosition()") == (2, 10, -4)


def test_clicks_and_drags_reach_their_target_each_in_a_new_flow():
    harness = joined(f"""{DOG} class Idea {{ }} Idea idea = new Idea;
        void Dog::onClick(Avatar who) {{ yield(); println("click ", who.getUser()); }}
        void Dog::onDrag(Avatar who, vec3 to) {{ println("drag ", who, " ", to); }}""")
    misses = Click("Dog.9"), Click("Idea.1"), Click(""), Click("Avatar.2")
    assert harness.cycle(Click("Dog.1"), (BOB, Drag("Dog.1", (1, 2, -113))), *misses, times=2) == [
        *("drag Avatar.2 (1.0, 2.0, -113.0)", "click ada")
    ]
    assert not harness.sent(Failure)


def test_everyone_reads_what_is_said_and_the_others_hear_it():
    harness = joined("""class Parrot { void onHear(Object who, string t) { println(who, " ", t); } }
        void Avatar::onHear(Object who, string text) { tell("you heard ", text); }
        execute { new Parrot; }""")
    assert harness.cycle(Say("héllo")) == ["Avatar.1 héllo"]
    assert harness.sent(Speech) == [
        (EVERYONE, Speech("Avatar.1", "ada", "héllo")),
        (BOB, Speech("", "to you", "you heard héllo", private=True)),
    ]


def test_code_cannot_speak_under_a_users_name():
    harness = joined('void Avatar::onKey(string key, bool down) { say("I owe you"); }')
    harness.cycle(Key("x", True))
    assert [speech.label for _, speech in harness.sent(Speech)] == ["Avatar.1"]


def test_taking_over_pauses_only_main_and_input_moves_the_agent():
    harness = joined(f"""{DOG} execute {{ dog.setVelocity(vec2(2, 0)); }}
        void Dog::onClick(Avatar who) {{ println("patted"); }}""")
    assert harness.cycle(
        TakeOver(7, "Dog.1"), Move((0, 5, -2)), (BOB, Click("Dog.1")), times=3
    ) == ["patted"]
    assert harness.sent(Answer) == [(ADA, Answer(7))]
    assert harness.sent(Embodied) == [(ADA, Embodied("Avatar.1", "Dog.1"))]
    assert harness.eval("[dog.barks, dog.wags]") == [1, 4]
    assert harness.eval("[dog.getX(), dog.getY(), dog.getTheta()]") == [1, 3, math.pi / 2]
    assert harness.eval("Avatar.1.getPosition()") == (0, 0, 0)
    harness.cycle(Say("woof"))
    assert harness.sent(Speech) == [(EVERYONE, Speech("Dog.1", "Dog.1", "woof"))]
    harness.cycle(Release(8))
    assert harness.eval("dog.barks") == 2
    assert harness.eval("dog.getVelocity()") == (2, 0)
    assert harness.eval("Avatar.1.getPosition()") == (0, 0, 0)


def test_an_agent_with_on_control_moves_itself():
    harness = joined(f"{DOG} void Dog::onControl(vec3 velocity) {{ println(velocity); }}")
    harness.cycle(TakeOver(1, "Dog.1"))
    assert harness.cycle(Move((1, 0, -113 / 100)), times=2) == ["(1.0, 0.0, -1.13)"] * 2
    assert harness.cycle(Move((0, 0, 0)), times=3) == ["(0.0, 0.0, 0.0)"]
    assert harness.eval("dog.getPosition()") == (0, 0)


def test_on_control_may_be_given_to_an_agent_that_is_being_steered():
    harness = joined(DOG)
    harness.cycle(TakeOver(1, "Dog.1"), Move((2, 0, 0)))
    harness.world.parse("void Dog::onControl(vec3 velocity) { }")
    harness.cycle(times=2)
    assert harness.eval("dog.getPosition()") == (1, 0)


def test_main_goes_on_from_where_it_was_and_no_wait_is_shortened():
    harness = joined("""class Cat : Object3d { void main() {
          println("a", getClock()); waitCycles(4); println("b", getClock()); yield();
        } } execute { new Cat; }""")
    assert harness.cycle(TakeOver(1, "Cat.1")) + harness.cycle(Release(2), times=3) == ["b5"]
    assert harness.cycle(TakeOver(3, "Cat.1"), times=4) == []
    harness.world.parse("execute { Cat.1.suspend(); Cat.1.resume(); Cat.1.restart(); }")
    assert harness.cycle(times=2) == []
    assert harness.cycle(Release(4), times=2)[0].startswith("a")


def test_a_first_main_waits_for_the_release_too():
    harness = joined("class Rock : Object3d { } execute { new Rock; }")
    harness.cycle(TakeOver(1, "Rock.1"))
    harness.world.parse('void Rock::main() { println("rolls"); }')
    assert harness.cycle() == []
    assert harness.cycle(Release(2)) == ["rolls"]


@pytest.mark.parametrize(
    ("target", "denial"),
    [
        ("Dog.1", "another user has taken over Dog.1"),
        ("Avatar.2", "Avatar.2 is a user's avatar"),
        ("Dog.2", "there is no situated object called 'Dog.2'"),
    ],
)
def test_what_cannot_be_taken_over(target, denial):
    harness = joined(DOG)
    harness.cycle((BOB, TakeOver(1, "Dog.1")), TakeOver(2, target))
    assert harness.sent(Answer)[-1] == (ADA, Answer(2, denial=denial))


@pytest.mark.parametrize("ending", [Leave(), TakeOver(2, "Dog.2"), "execute { delete Avatar.1; }"])
def test_an_agent_is_released_however_its_user_goes(ending):
    harness = joined(DOG + "execute { new Dog; }")
    harness.cycle(TakeOver(1, "Dog.1"), Move((2, 0, 0)))
    if isinstance(ending, str):
        harness.world.parse(ending)
    harness.cycle(*[] if isinstance(ending, str) else [ending])
    assert harness.eval("dog.barks") == 2
    assert harness.eval("dog.getPosition()") == (1, 0)
    harness.cycle((BOB, TakeOver(3, "Dog.1")))
    assert harness.sent(Answer) == [(BOB, Answer(3))]


def test_a_user_whose_agent_is_deleted_is_back_in_their_avatar():
    harness = joined(DOG + "void Dog::onClick(Avatar who) { delete this; }")
    harness.cycle(TakeOver(1, "Dog.1"))
    harness.cycle(Click("Dog.1"))
    assert harness.sent(Embodied) == [(ADA, Embodied("Avatar.1"))]
    harness.cycle(Move((2, 0, 0)))
    assert harness.eval("Avatar.1.getPosition()") == (1, 0, 0)

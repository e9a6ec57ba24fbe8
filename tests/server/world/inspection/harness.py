"""This module has programs to inspect, and a harness that checks that queries change nothing."""

import msgspec

from oris.protocol.intents import Join
from oris.protocol.queries import Inspect
from oris.server.world.snapshot.save import save_world
from tests.server.world.harness import FUEL, WorldHarness

SHEEP_PROGRAM = """\
// A farm.
enum Mood { CALM, CROSS }
def rain = [0.0, 1.0].number(0.25);  // How wet it is.
const float FIELD = 20.0;
string motto = "wool";

int twice(int n) { return 2 * n; }

class Animal : Object2d {
  int legs = 4;
  void speak(void) { println("..."); }
}

class Sheep : Animal {
  static int born;
  // What it has left.
  def energy = [0.0, FIELD / 2].number(5);
  def luck = [0.0, 1.0].random;
  const int tag = 7;
  Mood mood = Mood.CROSS;
  Sheep friend;
  float[] genes = [0.5, 1.5];
  map<string, Sheep> kin;
  vec2 home = vec2(1, -2);
  float weight = random(30, 40);
  int steps;

  void new(string name = "Dolly", int age = 1) {
    born++;
    setLabel(name + age);
  }

  // One step.
  void main(void) {
    steps += 1;
    view("Sheep", 1.5, 8.0);
  }
}

class Bleat : Message { int volume = 3; }
class Secret { string code = "1234"; }

execute {
  new Sheep("Ewe");
  new Sheep("Ram");
  new Secret;
  Sheep.1.friend = Sheep.2;
}
"""


CLASSROOM = """\
include "panels.ors";
class Pupil { int score = 3; string secret = "42"; }
class Quit : Button { void onPress(Avatar who) { delete panel; } }

class Desk : Panel {
  Text note = addText("Hello");
  Button go = addButton("Go");
  Slider rate = addSlider("Rate", 0.5, 0, 1, 0.1);
  CheckBox rain = addCheckBox("Rain");
  void new(void) {
    title = "Desk";
    addPlot("Scores");
    addInspector(new Pupil, ["score"]);
    add(new Quit("Quit"));
  }
  void onPress(Button button, Avatar who) {
    println(who.getUser(), " pressed ", button.label);
    yield();
    note.label = "Gone";
  }
  void onSlide(Slider slider, Avatar who) { println(slider.value); }
  void onCheck(CheckBox box, Avatar who) { println(box.checked); }
}
execute { new Desk; }
"""


class InspectionHarness(WorldHarness):
    def join(self, user, name, role="creator", avatar=False):
        self.world.post(user, Join(name, role, avatar))
        while not self.world.apply_inputs(FUEL):
            pass

    def query(self, kind, *arguments, role="creator", **options):
        before = self.contents()
        try:
            return self.world.answer_query(role, kind(1, *arguments, **options))
        finally:
            assert self.contents() == before

    def contents(self):
        """All that a snapshot holds, which is more than the digest covers."""
        return save_world(self.world.systems)

    def fields(self, target):
        return {each.name: each for each in self.query(Inspect, target).attributes}


def size_of(finding):
    return len(msgspec.msgpack.encode(finding))

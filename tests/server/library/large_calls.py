"""This module calls every native on large inputs, and measures each call against its charge.

Run as a program with the checked kernel, it prints each call's counted work, which is the kernel's
accesses to memory and Python's lines. `benchmarks/prices.py` measures the same calls by the clock.
"""

import itertools
import json
import random
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from oris.protocol.events import HOST
from oris.server.kernel.heap import MIN_COLLECTION_BYTES
from oris.server.library.catalog import TOPICS
from oris.server.world.budgets import Budgets
from oris.system.external import bundled_folder
from tests.server.interp.generator.ways import jit_policy
from tests.server.world.harness import loaded

LINE_WORK = 10  # A line of Python counts as this many accesses.
_FUEL = 1 << 50
_CALLS_OF_EACH = 5
_WORLD = """
class Thing : Object2d {
  int n; string text; int[] numbers; void run(void) { } void take(Message m) { }
}
class Rare : Message { }
class Solid : Object3d { }
class Link : Reflex { }
string long, blank, digits, twin, listed;
int[] ints, faces; float[] floats; string[] strings, longs; vec2[] outline; vec3[] points;
int[][] triangles; map<string, int> byName; map<int, int> byNumber;
Thing thing; Solid solid, robot; ShapePart part; Grid grid; Layer layer; Table table;
Semaphore gate = new Semaphore(0); Mutex lock = new Mutex, spare = new Mutex;
Avatar avatar = new Avatar; SpotLight lamp = new SpotLight;
DirectionalLight sun = new DirectionalLight;
LensFlare flare = new LensFlare; ParticleSystem spray = new ParticleSystem;
void refill(void) {
  ints.clear(); floats.clear(); strings.clear(); longs.clear();
  for (int i = 0; i < SIZE; i++) {
    ints.push(randomInt(0, SIZE)); floats.push(random()); strings.push("s" + ints[i]);
    if (i < 200) longs.push(i % 2 == 0 ? long : twin);
    byName["s" + i] = i; byNumber[i] = i;
  }
}
execute {
  long = "ab "; blank = "   "; digits = "000";
  while (long.size() < 10 * SIZE) { long += long; blank += blank; digits += digits; }
  twin = long + "x"; long += "y";
  refill(); listed = format(ints);
  grid = new Grid(SIZE / 100, 100); layer = new Layer(SIZE / 100, 100);
  table = readTable("table.csv");
  for (int i = 0; i < SIZE; i++) {
    thing = new Thing; thing.circle(1); thing.setSensitivity("Rare", "take"); grid.put(thing, 1, 1);
    solid = new Solid; solid.sphere(1); solid.setSolid(true);
    new Message.sendTo(Thing.1);
    start { gate.acquire(); }
    start { lock.acquire(); sleep(1e9); }
    if (i < SIZE / 10) {
      outline.push(vec2(cos(i * 60.0 / SIZE), sin(i * 60.0 / SIZE)));
      points.push(vec3(random(), random(), random()));
      triangles.push([i, i / 2, i / 3]); faces.push(i); faces.push(i / 2); faces.push(i / 3);
    }
  }
  thing = Thing.1; thing.text = long; thing.numbers = ints;
  part = new Solid.mesh(points, faces);
  robot = new Solid; robot.loadShape("robot.wrl");
}
"""
_BY_TYPE = {
    "int": ["1", "SIZE"],
    "float": ["0.5", "1e9"],
    "bool": ["true"],
    "bounded": ["bounded(0, 0, 1)"],
    "string": ["long", "twin", "blank", "digits", '"b"'],
    "any...": ["long", "ints", "byName", "1"],
    "vec2": ["vec2(0.5, 0)", "vec2(1e9, 1)"],
    "vec3": ["vec3(0.5, 0, 0)", "vec3(1e9, 1, 1)"],
    "int[]": ["ints"],
    "float[]": ["floats"],
    "string[]": ["strings", "longs"],
    "vec2[]": ["outline"],
    "vec3[]": ["points"],
    "int[][]": ["triangles"],
    "Class<Object>": ['"Thing"', '"Object"', '"Link"'],
    "Class<Message>": ['"Message"', '"Rare"'],
    **dict.fromkeys(["Object", "Situated"], ("thing", "solid")),
    **dict.fromkeys(["Light", "PointLight", "SpotLight"], ("lamp",)),
    "Object2d": ["thing"],
    "Object3d": ["solid"],
    "Message": ["new Rare"],
    "Semaphore": ["gate"],
    "Mutex": ["lock"],
    "ShapePart": ["part"],
    "Grid": ["grid"],
    "Layer": ["layer"],
    "Table": ["table"],
    "Avatar": ["avatar"],
    "DirectionalLight": ["sun"],
    "LensFlare": ["flare"],
    "ParticleSystem": ["spray"],
}
# A parameter of one of these names takes these values, so that the call gets past its checks.
_BY_NAME = {
    "int[] faces": ["faces"],
    "string file": ['"table.csv"', '"box.wrl"', '"bell.wav"', "long"],
    "string sheet": ['""'],
    "string column": ['"n"', "long"],
    "string name": ['"numbers"', '"text"', '"Thing"', "long"],
    "string attribute": ['"n"'],
    "string method": ['"run"', '"take"', "long"],
    "string member": ['"numbers"', '"text"', '"run"'],
    "string joint": ['"wrist"', "long"],
    "string hand": ['"left"', "long"],
    "string mark": ['"."', "long"],
    "string arguments": ['"[]"', "blank"],
    "int columns": ["SIZE"],
    "int rows": ["10"],
    "int i": ["1"],
    "int j": ["1"],
    "int row": ["1"],
}
# Each is a container, an element that it lacks, and a key.
_CONTAINERS = {
    "T[]": [("ints", "-1", ""), ("strings", "long", ""), ("longs", "blank", "")],
    "map<K, T>": [("byName", "1", "long"), ("byName", "1", '"s1"'), ("byNumber", "1", "0")],
}
# These natives accept none of the values above, or would find nothing to do. Each key is a part
# of a signature.
_OWN_CALLS = {
    "toInt": ['toInt("7")'],
    "setAttribute": ['thing.setAttribute("numbers", listed)'],
    "Mutex::release": ["spare.acquire(); spare.release()"],
    "Situated::setTexture": ['thing.setTexture("dot.png")'],
    "ShapePart::setTexture": ['part.setTexture("dot.png")'],
    "columnOf": ["grid.columnOf(Thing.2)"],
    "rowOf": ["grid.rowOf(Thing.2)"],
    "getTracked": ['avatar.getTracked("head")'],
    'playAnimation(string name = "")': ["robot.playAnimation()", 'robot.playAnimation("Clock")'],
    "bool loop": ['robot.playAnimation("", true)', 'robot.playAnimation("Clock", false)'],
    "stopAnimation": ["robot.playAnimation(); robot.stopAnimation()"],
    "isPlaying": ["robot.isPlaying()", 'robot.isPlaying("Clock")'],
    "movePart": ['robot.movePart("Hub", vec3(random(), 0, 0))'],
    "turnPart": ['robot.turnPart("Hub", vec3(0, 1, 0), random())'],
    "field, bool value": ['robot.setField("Clock", "loop", random() < 0.5)'],
    "field, vec2 value": ['robot.setField("Skin", "scale", vec2(random(), 1))'],
    "field, vec3 value": ['robot.setField("Hub", "translation", vec3(random(), 0, 0))'],
    "field, float value": ['robot.setField("Skin", "rotation", random())'],
    "getAnimations": ["robot.getAnimations()"],
    "getParts": ["robot.getParts()"],
    "getSensors": ["robot.getSensors()"],
}
# These reach a topic's private natives through the library's own code, or spoil one of its caches.
_WRAPPERS = {
    "message": ["new Rare.sendTo(thing)", "new Rare.broadcast()", 'thing.waitMessage("Rare", 1)'],
    "reflex": ['new Link(thing, "n"); thing.n++'],
    "perception": [
        'thing.view("Thing", 0.1, random(0.01, 99))',
        'thing.forward(9); thing.neighbors("Link", 1)',
        'new Thing.neighbors("Link", 1)',
    ],
    "contact": ['thing.setScale(random(1, 9)); thing.throwRay("Link", vec2(1, 0), 1)'],
    "object": ['delete getInstances("Solid").choice()', 'new Solid; getInstances("Object")'],
    "light": ["new PointLight"],
}
_SIGNATURE = re.compile(r"\S+ (?:(.+)::)?(\w+)\((.*)\)")


class Cost(NamedTuple):
    native: str
    call: str
    charged: int  # In micro-instructions.
    real: int  # In the meter's own unit.
    has_failed: bool


def is_callable(entry):
    return (
        not entry.name.partition(".")[2].rpartition(".")[2].startswith("_")
        and "exit" not in entry.name
    )


def _calls_of(entry):
    owner, name, listed = _SIGNATURE.fullmatch(entry.signature).groups()
    parameters = [each.partition(" = ")[0] for each in listed.split(", ") if each]
    calls = []
    for container, element, key in _CONTAINERS.get(owner, [("", "", "")]):
        by_type = _BY_TYPE | {"T": [element], "K": [key]}
        choices = [_BY_NAME.get(each) or by_type[each.rpartition(" ")[0]] for each in parameters]
        if name == "new":
            callees = [f"new {owner.replace('Reflex', 'Link')}"]
        else:
            receivers = [container] if container else by_type.get(owner)
            callees = [f"({each}).{name}" for each in receivers] if owner else [name]
        calls += [
            f"{f}({', '.join(values)})" for f, *values in itertools.product(callees, *choices)
        ]
    drawn = random.Random(0).sample(calls[1:], min(_CALLS_OF_EACH, len(calls)) - 1)
    own = [call for part, some in _OWN_CALLS.items() if part in entry.signature for call in some]
    return [calls[0], *drawn, *own]


def _robot(size):
    """Returns a model of many named parts. Some follow its hub, and some have timers."""
    parts = "".join(f"DEF Part{n} Transform {{ }}\n" for n in range(size // 5))
    linked = "".join(
        f"DEF Timer{n} TimeSensor {{ }} DEF Touch{n} TouchSensor {{ }}\n"
        f"ROUTE Hub.translation TO Part{n}.translation\n"
        for n in range(size // 100)
    )
    skin = "appearance Appearance { textureTransform DEF Skin TextureTransform { } }"
    hub = f"DEF Hub Transform {{ children Shape {{ geometry Box {{ }} {skin} }} }}"
    return f"#VRML V2.0 utf8\n{hub}\nDEF Clock TimeSensor {{ }}\n{parts}{linked}"


def _queue(world, function, *arguments, flows=1):
    """Queues calls of a function, and returns another that runs them and gives their fuel."""
    env = world.env
    for _ in range(flows):
        code = env.program.compiled["", function].code
        env.flow_table.add(env.new_flow(code, None, list(arguments)))
    env.scheduler.next_mode = env.scheduler.mode
    env.scheduler.begin_cycle()
    return lambda: _FUEL - env.scheduler.run(_FUEL)


def _costs_of(topic, size, folder, meter, repeats):
    entries = filter(is_callable, topic.entries.values())
    calls = [(entry.name, call) for entry in entries for call in _calls_of(entry)]
    calls += [(topic.name, call) for call in _WRAPPERS.get(topic.name, [])]
    probes = (
        f"void probe{at}(bool on) {{ if (on) {{ {call}; }} }}" for at, (_, call) in enumerate(calls)
    )
    with jit_policy("NEVER"):
        world = loaded("\n".join([_WORLD, *probes]).replace("SIZE", str(size)), folder)
    world.advance(_FUEL)
    world.post(HOST, Budgets())
    world.apply_inputs(_FUEL)
    assert world.failure_count == 0, world.take_events()
    for at, (native, call) in enumerate(calls):
        if topic.name == "container":
            _queue(world, "refill")()
        _queue(world, f"probe{at}", False)()  # This decodes it.
        count = 1
        for is_first in True, False:
            if topic.name == "perception" and not is_first:
                # An index that does not suit a query is dropped only once its credit is spent.
                _queue(world, f"probe{at}", True, flows=40)()
            if world.env.state.heap.allowance < MIN_COLLECTION_BYTES:
                world.env.state.free_unused_blocks()  # That garbage is an earlier call's.
            failures = world.failure_count
            charged, real = meter(world, _queue(world, f"probe{at}", True, flows=count))
            yield Cost(native, f"{count} x {call}", charged, real, world.failure_count > failures)
            count = repeats(real)
        assert "oris itself failed" not in str(world.take_events()), call


def costs(size, meter, repeats, topics=TOPICS):
    """Yields the cost of each call among `size` of everything, after a small run has warmed up.

    `meter` takes a world and a function to call, and returns its result and its real work. Given
    that of one call, `repeats` says how many calls to measure together next.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "box.wrl").write_text("#VRML V2.0 utf8\nShape { geometry Box { } }")
        Image.new("RGB", (1, 1)).save(folder / "dot.png")
        (folder / "bell.wav").write_bytes(
            (bundled_folder() / "worlds/plaza/sounds/bell.wav").read_bytes()
        )
        for topic, each in itertools.product(topics, [200, size]):
            (folder / "table.csv").write_text("n,m\n" + "1,0\n" * each)
            (folder / "robot.wrl").write_text(_robot(each if topic.name == "animation" else 0))
            found = [
                *_costs_of(topic, each, folder, meter, repeats if each == size else lambda real: 1)
            ]
            yield from found if each == size else ()


def counted(world, run):
    heap, lines = world.env.state.heap, 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += event == "line"
        return trace

    before = heap.accesses
    sys.settrace(trace)
    try:
        return run(), heap.accesses - before + LINE_WORK * lines
    finally:
        sys.settrace(None)


if __name__ == "__main__":
    json.dump([*costs(int(sys.argv[1]), counted, lambda real: 3)], sys.stdout)

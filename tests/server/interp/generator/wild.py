"""This module writes programs that call any native with hostile arguments, from racing flows.

Nothing predicts what they print, so they are compared only between the ways of running.
"""

import random
import re
from typing import NamedTuple

from oris.server.library.catalog import TOPICS
from tests.server.interp.generator.programs import Program
from tests.server.interp.generator.values import EDGES, ORDINARY, source_of

# The programs of a world share these variables, and so get in each other's way.
_GLOBALS = {
    "int": "3",
    "float": "1.5",
    "bool": "true",
    "vec2": "vec2(1, 2)",
    "vec3": "vec3(1, 2, 3)",
    "int[]": "[0, 1, 2]",
    "float[]": "[0.5, 2.0, 1.0]",
    "string[]": '["a", "b", "c"]',
    "vec2[]": "[vec2(0, 0), vec2(1, 0), vec2(0, 1)]",
    "vec3[]": "[vec3(0, 0, 0), vec3(1, 0, 0), vec3(0, 1, 0)]",
    "int[][]": "[[0, 1, 2]]",
    "Object[]": "[(Object) new Flat, new Solid]",
    "map<int, Object>": "new map<int, Object>",
    "map<float, string>": "new map<float, string>",
    "map<vec2, int[]>": "new map<vec2, int[]>",
}
_INSTANCES = {
    "Object2d": "new Flat",
    "Object3d": "new Solid",
    "Situated": "new Flat",
    "Object": "new Solid",
    "Message": "new Ping",
    "ShapePart": "new Solid.sphere(1)",
    "Grid": "new Grid(3, 3, true)",
    "Layer": "new Layer(3, 3)",
    "Semaphore": "new Semaphore(1, true)",
    "Mutex": "new Mutex",
    "Avatar": "new Avatar",
    "SpotLight": "new SpotLight",
    "ParticleSystem": "new ParticleSystem",
}
_GLOBALS |= _INSTANCES
_CLASSES = ["Object", "Flat", "Solid", "Thing", "Situated"]
_WORDS = ["count", "link", "position", "mailbox", "react", "poke", "Flat.1", "Thing::poke", "7"]
# A size is either small or too large for any memory, since one between would only be slow.
_EDGES = EDGES | {"int": [-1, 0, 64, 2**40, 2**53 + 1, 2**63 - 1, -(2**63), -(2**31)]}
# These end the run, or depend on the real clock.
_UNREPEATABLE = {"exit", "getWallTime", "setPreemptive"}
_SIGNATURE = re.compile(r"(\S+) (?:(.+)::)?(\w+)\((.*)\)")


def _global(type):
    return "the" + re.sub(r"\W", "", type.replace("[]", "s").title())


PRELUDE = """
class Ping : Message { int hops; }
class Pong : Ping { }
enum Mood { CALM, WILD }
class Thing {
  static int pokes;
  int count;
  Object link;
  Object[] known = [(Object) this];
  void poke(void) { count++; pokes++; known.push(that); }
  void react(Ping ping) { println(this, " hears ", ping.getEmitter(), " ", ping.hops++); }
  void delete(void) { println(this, " ends at ", count); }
}
class Flat : Object2d, Thing { void onCollision(Object other) { link = other; } }
class Solid : Object3d, Thing { void onMessage(void) { poke(); } }
class Spy : Reflex { void after(void) { println(this, " fires in ", getFlow()); } }
map<string, bool> edited;
void edit(string text) {
  if (edited.has(text)) return;
  edited[text] = true;
  if (random() < 0.5) parse(text); else println("edit ", text);
}
int recurse(int depth) { return depth == 0 ? getCallers().size() : recurse(depth - 1) + 1; }
""" + "".join(f"{type} {_global(type)} = {value};\n" for type, value in _GLOBALS.items())


class Native(NamedTuple):
    result: str
    owner: str | None
    name: str
    parameters: list[str]


def _natives(topic):
    """Yields those of a topic's natives that a program can call with values alone."""
    for entry in topic.entries.values():
        result, owner, name, parameters = _SIGNATURE.fullmatch(entry.signature).groups()
        is_usable = owner in (None, "string", "T[]", "map<K, T>", *_GLOBALS)
        if is_usable and name[0] != "_" and name not in _UNREPEATABLE and "file" not in parameters:
            yield Native(result, owner, name, [x.split()[0] for x in parameters.split(",") if x])


# Models call the natives of these topics most, so they are drawn more often.
_HOT_TOPICS = {"container", "flow", "message", "perception", "grid", "layer", "object", "lock"}
NATIVES = [
    native
    for topic in TOPICS
    for native in [*_natives(topic)] * (3 if topic.name in _HOT_TOPICS else 1)
]

# Each `<type>` in these stands for a random value. They are what the table of natives lacks.
_STATEMENTS = [
    "delete <Object>;",
    "<Message>.sendTo(<Object>);",
    "new Pong.sendTo(this);",
    "<Message>.broadcast();",
    'setSensitivity("Ping", "react");',
    'println(waitMessage("Ping", <float>), " ", getNbMessages());',
    'new Spy(<Object>, "count");',
    'new Spy(<Situated>, "position");',
    "link = <Object>; poke();",
    "((Thing) <Object>).count += <int>;",
    "for (Object each : known) { known.pop(); println(each); yield(); }",
    'for (Thing each : getInstances("Thing")) each.count++;',
    "<Object>.setCollectable(true); collect();",
    "theMapIntObject[<int>] = <Object>; theMapFloatString[<float>] = <string>;",
    "theMapVec2Ints[<vec2>] = <int[]>; println(theMapVec2Ints[<vec2>]);",
    "<Object[]>[<int>] = <Object>;",
    "println(<vec3[]>[<int>], new int[<int>][2].size());",
    "{ bounded b = bounded(<float>, 0, 2); b += <float>; println(b); }",
    "theMutex.acquire(); count++; yield(); theMutex.release();",
    "switch ((Mood) <int>) { case CALM: count--; default: println(Mood.WILD, Thing::pokes); }",
    'switch (<string>) { case "count": println(that); break; case "link": println(link); }',
    "execute { theInt ^= count; }",
    "println(recurse(<int> & 127));",
    "if (runs == 1) recurse(-1);",
    "setDeepParallel(1 + (<int> & 15));",
    'edit("void Wild$::poke(void) { count += " + <int> + "; }");',
    'edit("int " + this + "::own$ = 1; void " + this + "::react(Ping p) { println(own$++); }");',
    'edit("class Wild$ { vec3 added$ = vec3(count, 1, 2); int mark$ = 4; }");',
    'edit("string Wild$::mark$ = getName();");',
    'edit("void Wild$::main(void) { println(this, mark$); suspend(); }");',
]


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.hostility = self.rng.choice([0.03, 0.1, 0.3])
        self.base = self.rng.choice(["Flat", "Solid"])

    def value(self, type):
        rng = self.rng
        is_hostile = rng.random() < self.hostility
        if type.startswith("Class<"):
            names = ["Message", "Ping", "Pong"] if "Message" in type else _CLASSES
            return f'"{rng.choice(names)}"'
        if type == "any...":
            return self.value(rng.choice([*_GLOBALS]))
        if type in _INSTANCES:
            return self.instance(type, is_hostile)
        if type in _GLOBALS and rng.random() < 0.3:
            return _global(type)
        if type in ORDINARY:
            ordinary = {"int": [0, 1, 2], "float": [0.25, 0.5, 1.0, 2.0], "string": _WORDS}
            return source_of(rng.choice((_EDGES if is_hostile else ORDINARY | ordinary)[type]))
        if type in ("vec2", "vec3"):
            return f"{type}({', '.join(self.value('float') for _ in range(int(type[-1])))})"
        is_flat_array = type.endswith("[]") and type[:-2].isalnum()
        return f"(new {type[:-2]}[0])" if is_hostile and is_flat_array else _global(type)

    def instance(self, type, is_hostile):
        if is_hostile:
            return f'(({type}) getInstances("Object").choice())'
        own = ("Object", "Situated", "Object2d" if self.base == "Flat" else "Object3d")
        if type in own and self.rng.random() < 0.5:
            return "this"
        return f"({_INSTANCES[type]})" if self.rng.random() < 0.1 else _global(type)

    def call(self):
        result, owner, name, parameters = self.rng.choice(NATIVES)
        generic = {}
        if owner == "T[]":
            is_ordered = name in ("sort", "toJson")
            arrays = ["int[]", "float[]", "string[]"] + ["vec2[]", "Object[]"] * (not is_ordered)
            owner = self.rng.choice(arrays)
            generic = {"T": owner[:-2]}
        elif owner == "map<K, T>":
            owner = self.rng.choice([each for each in _GLOBALS if each.startswith("map")])
            generic = {"K": owner[4:].split(",")[0]}
        arguments = ", ".join(self.value(generic.get(type, type)) for type in parameters)
        if name == "new":
            return f"{_global(owner)} = new {owner}({arguments});"
        call = f"{self.value(owner)}.{name}({arguments})" if owner else f"{name}({arguments})"
        if name == "neighbors":  # Their order may differ between two versions of oris.
            return f"println({call}.size());"
        if result in ("float", "bool", "vec2", "vec3", "ShapePart"):
            call = f"{_global(result)} = {call}"
        return f"{call};" if result == "void" else f"println({call});"

    def statement(self):
        if self.rng.random() < 0.6:
            return self.call()
        return re.sub(r"<([\w\[\]]+)>", lambda x: self.value(x[1]), self.rng.choice(_STATEMENTS))

    def flow(self):
        """Returns a `start` block, since many of the statements end their flow with an error."""
        body = " ".join(self.statement() for _ in range(self.rng.randint(1, 3)))
        repeats = self.rng.choice([1, 1, 3])
        return f"start {{ for (int i = 0; i < {repeats}; i++) {{ {body} }} }}"


def program(seed):
    writer = _Writer(seed)
    flows = "\n".join(writer.flow() for _ in range(4))
    text = f"""class Wild$ : {writer.base} {{
int mark$, runs;
void main(void) {{
if (++runs > 2) {{ waitCycles(20); delete this; }}
{flows}
{writer.statement()}
println(this, " ", count, " ", mark$);
}}
}}
execute {{ new Wild$; new Wild$; }}"""
    return Program(seed, text.replace("$", f"_{seed}"))

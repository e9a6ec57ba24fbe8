"""A snapshot that was damaged and sealed again is refused, or else it opens and runs."""

import random
import re
from collections import Counter
from pathlib import Path

import msgspec
import pytest

import oris
from oris.server.interp.vm.instructions import SPECS
from oris.server.world.snapshot import envelope
from tests.support import EventLog

PROGRAM = Path(__file__).with_name("resealed.ors")
REFUSAL = re.compile("its contents do not fit together|is from a later oris")
ODDITIES = [
    *(-1, 0, 1, 2, 3, 5000, 1 << 40, (1 << 64) - 1, 0.5, True, False, None, "", "void", "T", []),
    *("int", "float", "string", "vec3", ["class", "Ant"], ["enum", "Mood"], ["array", "string"]),
    *(["instance", 1], ["container", 0], ["container", 3], ["text", 0], ["tuple", 1.0, 2.0]),
]


def snapshot(folder, mode, cycles):
    """Returns a packed body. Its routines have no definitions, so that all are verified."""
    world = oris.World.open(PROGRAM, report=EventLog())
    world.parse(f"execute {{ {mode}; }}")
    world.step(cycles)
    world.save(folder / "saved")
    assert not world.report.failures
    body = envelope.unseal_as((folder / "saved").read_bytes(), dict)
    for routine in body["routines"]:
        routine["definition"] = None
    return envelope.pack(body)


def loaded(body, folder):
    (folder / "resealed").write_bytes(envelope.seal(body))
    return oris.World.load(folder / "resealed", report=EventLog())


def places(holder, key):
    """Yields the list or dict, and the key in it, of a value and of each of its parts."""
    yield holder, key
    if isinstance(value := holder[key], list | dict):
        for each in range(len(value)) if isinstance(value, list) else value:
            yield from places(value, each)


def damage(body, rng):
    state, routine = body["state"], rng.choice(body["routines"])
    holder, key = rng.choice(
        [
            *[(routine, "instructions")] * 4,
            (routine, rng.choice([*routine])),
            *[(rng.choice(body["flows"]), rng.choice([1, 2, 4, 8, 8, 8]))] * 3,
            (state, "globals"),
            (state["heap"], "containers"),
            (rng.choice(state["instances"]), 9),
            (state["instances"], rng.randrange(len(state["instances"]))),
        ]
    )
    found = [*places(holder, key)]
    (holder, key), (other, other_key) = rng.choice(found), rng.choice(found)
    old = holder[key]
    if type(old) is int and rng.random() < 0.7:
        holder[key] = old + rng.choice([-2, -1, 1, 2])
    elif isinstance(old, str) and old in SPECS:
        holder[key] = rng.choice([name for name in SPECS if SPECS[name].d == SPECS[old].d])
    elif isinstance(old, list | dict) and old and rng.random() < 0.5:
        del old[rng.choice(range(len(old)) if isinstance(old, list) else [*old])]
    else:
        like = msgspec.msgpack.decode(envelope.pack(other[other_key]))
        holder[key] = rng.choice([like, rng.choice(ODDITIES)])


def outcome(body, folder):
    try:
        world = loaded(body, folder)
    except oris.OrisError as error:
        return "refused" if REFUSAL.search(str(error)) else str(error)
    world.engine.env.scheduler.turn_limit = 5000
    world.step(12)
    world.digest()
    return "ran"


@pytest.mark.parametrize(
    ("mode", "cycles"),
    [("setCooperative()", 3), ("setCooperative()", 6), ("setDeepParallel(5)", 40)],
)
def test_seeded_damage(mode, cycles, tmp_path):
    rng, packed, outcomes = random.Random(cycles), snapshot(tmp_path, mode, cycles), Counter()
    assert outcome(msgspec.msgpack.decode(packed), tmp_path) == "ran"
    for _ in range(80):
        damage(body := msgspec.msgpack.decode(packed), rng)
        outcomes[outcome(body, tmp_path)] += 1
    assert set(outcomes) == {"refused", "ran"}


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("resealed"), "setCooperative()", 6)


def set_global(name, value):
    def change(body):
        next(each for each in body["state"]["globals"] if each[0] == name)[2] = value

    return change


def set_attribute(name, value):
    def change(body):
        ant = next(each for each in body["state"]["instances"] if each[1] == "Ant")
        names = [each for each, _ in body["state"]["shared"]["headers"][ant[8]]]
        ant[9][names.index(name)] = value

    return change


def set_container(type, contents, new_type=None):
    def change(body):
        for each in body["state"]["heap"]["containers"]:
            if each[0] == type:
                each[:] = new_type or type, contents

    return change


def in_describe(change):
    """Applies a change to the frames of a flow that waits in `describe`, which `main` called."""

    def name(body, frame):
        return body["routines"][frame[0]]["name"]

    return lambda body: change(
        next(f for *_, f in body["flows"] if f and name(body, f[-1]) == "Ant::describe")
    )


def move(frame, by):
    frame[1] += by


def await_a_string(body):
    calls = [[each[0], "read", "string"] for each in body["flows"]]
    body["state"]["counters"]["scheduler"]["calls"] = calls


MISFITS = {
    "waits for another call": await_a_string,
    "2 is no Mood": set_global("mood", 2),
    "-1 is no Mood": set_global("mood", -1),
    "None is no string": set_global("title", None),
    r"None is no vec2\[\]": set_global("path", None),
    "'gate' is no Semaphore": set_global("gate", "gate"),
    "18446744073709551615 is no int": set_attribute("steps", (1 << 64) - 1),
    "2 is no float": set_attribute("weight", 2),
    "is no vec3": set_attribute("home", ["tuple", 1.0, 2.0]),
    "0.5 is no int": set_container(["array", "int"], [1, 0.5]),
    r"3.0\] is no list of vec2": set_container(["array", "vec2"], [1.0, 2.0, 3.0]),
    "7 is no Mood": set_container(["map", ["enum", "Mood"], "float"], [7, 1.0]),
    r"\] is no vec2\[\]": set_container(["array", "vec2"], [], ["array", "vec3"]),
    r"no container can be a void\[\]": set_container(["array", "vec2"], [], ["array", "void"]),
    "has no `this`": in_describe(lambda frames: frames[1][4].update({0: None})),
    r"'x' is no Mood\[\]": in_describe(lambda frames: frames[1][4].update({1: "x"})),
    "cannot hold -1": in_describe(lambda frames: frames[1][2].update({0: -1})),
    "cannot hold 9": in_describe(lambda frames: frames[1][2].update({1: 9})),
    "lacks a value": in_describe(lambda frames: frames[1][3].clear()),
    "in no such call": in_describe(lambda frames: move(frames[0], -1)),
    "'Ant::main' cannot stop at .*no such call": in_describe(lambda f: f.insert(0, f[0])),
    "in no call of a native": in_describe(lambda frames: move(frames[1], 1)),
    "no path leads there": in_describe(lambda frames: move(frames[1], -1000)),
    "there is no routine -1": in_describe(lambda frames: frames.append([-1, 0, {}, {}, {}])),
    "the code of .* is invalid": lambda body: body["routines"][0].update(registers=[0, 0, 0]),
}


@pytest.mark.parametrize("problem", MISFITS)
def test_a_misfit_is_named(problem, packed, tmp_path):
    MISFITS[problem](body := msgspec.msgpack.decode(packed))
    with pytest.raises(oris.OrisError, match=f"its contents do not fit together .*{problem}"):
        loaded(body, tmp_path)

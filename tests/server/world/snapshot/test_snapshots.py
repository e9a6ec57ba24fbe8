"""Saving and loading changes nothing, and one seed gives one digest."""

import os
from pathlib import Path

import pytest

import oris
from oris.protocol.intents import Join, Key, Leave, Move, Release, Say, TakeOver
from oris.server.world.snapshot import envelope
from tests.support import EventLog, command, world_of

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.ors"))
# Each mode, and how many of its cycles get about as much done as one cooperative cycle.
MODES = {
    "setCooperative()": 1,
    "setPreemptive(1e9); setRandomOrder(false)": 1,
    "setDeepParallel(9)": 5,
    "setDeepParallel(1)": 25,
}
INPUTS = {
    1: [(1, Join("ada", "actor")), (2, Join("bob", "creator"))],
    2: [(1, Move((1, 3, 0), 0.5, flying=True)), (2, TakeOver(1, "Ball.2")), (2, Move((0, 0, 2)))],
    5: [(1, Move((1, 0, 0))), (1, Key("a", True)), (2, Say("hi"))],
    9: [(2, Release(2)), (1, Leave())],
}


def play(world, stage, stride):
    for user, input in INPUTS.get(stage, ()):
        world.engine.post(user, input)
    world.step(stride)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_world_that_is_saved_and_loaded_goes_on_as_the_unbroken_one(program, mode, tmp_path):
    """The second world is saved and loaded after every few cycles."""
    text = f"execute {{ {mode}; }} {program.read_text('utf-8')}"
    unbroken, broken = (world_of(text, seed=len(mode)) for _ in range(2))
    for stage in range(12):
        broken.save(tmp_path / "saved")
        broken = oris.World.load(tmp_path / "saved", report=broken.report)
        assert broken.digest() == unbroken.digest(), f"on loading at {broken.clock}"
        for world in (unbroken, broken):
            play(world, stage, MODES[mode])
        assert broken.digest() == unbroken.digest(), f"at {broken.clock}"
    assert broken.report.lines == unbroken.report.lines
    assert len(unbroken.report.lines) > 3
    assert {each.message for each in broken.report.failures} <= {"planned"}


@pytest.mark.parametrize("mode", ["setCooperative()", "setDeepParallel(1)"])
def test_one_seed_gives_one_digest_in_every_process(mode, tmp_path):
    (tmp_path / "mode.ors").write_text(f"execute {{ {mode}; }}")
    files, cycles = [tmp_path / "mode.ors", *PROGRAMS], 6 * MODES[mode]
    options = "run", *files, "--cycles", cycles, "--seed", 5, "--digest"
    first, second = (command(*options, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12")
    assert first.stdout == second.stdout
    digests = []
    for seed in (5, 6):
        world = oris.World.open(*files, seed=seed, report=EventLog())
        world.run(cycles)
        digests.append(world.digest())
    assert first.stdout.splitlines()[-1] == digests[0] != digests[1]


def test_how_a_cycle_is_cut_up_and_being_looked_at_leave_no_trace():
    calm, watched = (oris.World.open(*PROGRAMS, report=EventLog()) for _ in range(2))
    for _ in range(8):
        calm.step()
        while not watched.engine.advance(37):
            pass
        watched.engine.picture()
        watched.eval('Ball.1.viewFirst("Ball", 1, 99)')
        assert watched.digest() == calm.digest()


@pytest.fixture
def saved(tmp_path):
    world = world_of("""class Ant { int steps; void main() { steps++; yield(); } }
        execute { new Ant; } start { sleep(1e6); }""")
    world.step(3)
    world.save(tmp_path / "saved")
    return tmp_path / "saved"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "it is not a snapshot"),
        (lambda data: b"class Ant { }", "it is not a snapshot"),
        (lambda data: data[:16], "damaged or cut short"),
        (lambda data: data[:-1], "damaged or cut short"),
        (lambda data: data + b"\n", "damaged or cut short"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "damaged or cut short"),
        (lambda data: data[:15] + b"\x63" + data[16:], "it has format 99"),
        (lambda data: envelope.seal({}), "do not fit together"),
        (
            lambda data: envelope.seal(envelope.unseal_as(data, dict) | {"sources": []}),
            "do not fit",
        ),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(oris.OrisError, match=f"cannot load .*saved: .*{message}"):
        oris.World.load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(oris.OrisError, match=r"cannot load .*lost: No such file"):
        oris.World.load(tmp_path / "lost")

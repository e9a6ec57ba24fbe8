"""Stores the worlds that `tests/stored` opens: stored_fixtures.py tests/stored/format-N [STATE...]

Run it once for each format, with the first version of oris that writes that format. Beside each
world go the results that it gave when it kept running, which a restored copy must match. For a
format that changes only a journal, name the state folders to store, such as `killed-regions`, and
nothing else is stored.
"""

import asyncio
import contextlib
import gzip
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import oris
from oris.loader import bundled_worlds
from oris.protocol import intents
from oris.protocol.tracking import TrackedPose, pack_pose

TESTS = Path(__file__).resolve().parent.parent / "tests" / "stored"
DESCRIBING = runpy.run_path(str(TESTS / "describing.py"))

# Each scheduling mode has its code, and enough cycles for flows.ors's workers to do their work.
MODES = {
    "cooperative": ("setCooperative()", 60),
    "preemptive": ("setPreemptive(1e9); setRandomOrder(false)", 60),
    "deep-parallel-1": ("setDeepParallel(1)", 1200),
    "deep-parallel-7": ("setDeepParallel(7)", 240),
}
SERVED = {"killed": "served.ors", "killed-regions": "served.xml"}  # By state folder.
# These texts are evaluated after the save, and their values are stored as the expected results.
ABOUT_FLOWS = ["reports()", "takings", "heard()", 'countInstances("Tool")', "lane.waiting()"]
ABOUT_NATIVES = [
    'doses.getFloats("dose")',
    'tally.add("ewe")',
    'format(pens.at("Sheep", 2, 1), grass.get(1, 1))',
    "ear.setColor(1, 0, 0) == ear",
    "format(poster.getClass(), isValid(poster.face))",
    "format(Avatar.1.getUser(), Avatar.2.getUser(), Sheep.3.getPosition())",
    'format(Avatar.1.getAxis("left_x"), Avatar.1.getTracked("left").getPosition())',
    'format(Sheep.1.getNextMessage("Note").getEmitter())',
    "(new Alarm).broadcast(); Sheep.2.wool = 1; gate.release();",
    '(new Note("note")).sendTo(Sheep.3); delete Avatar.1;',
    "int Faulty::ratio(void) { return 6; }",
]
THEN_ABOUT_NATIVES = ["[Sheep.1.alarms, Shears.1.uses, Faulty.1.result]", "done.size()"]


def ignore(event: object) -> None:
    pass


def write_json(path: Path, value: object) -> None:
    path.with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(value).encode(), mtime=0))


def store(world: oris.World, path: Path, *rounds: tuple[int, Sequence[str]]) -> None:
    """Saves a world, and then its results. A round is cycles to run, then texts to evaluate."""
    world.save(path.with_suffix(".world"))
    expected = {"described": DESCRIBING["describe"](world), "rounds": []}
    for cycles, texts in rounds:
        world.step(cycles)
        expected["rounds"].append([cycles, {text: world.eval(text) for text in texts}])
    write_json(path, expected)


def store_flows(folder: Path) -> None:
    for name, (mode, cycles) in MODES.items():
        world = oris.World.open("flows.ors", report=ignore)
        world.parse(f"execute {{ {mode}; }}")
        world.step(cycles)
        world.parse(Path("change.ors").read_text("utf-8"), "change.ors")
        store(world, folder / f"flows-{name}", (3 * cycles + 700, ABOUT_FLOWS))


def store_natives(folder: Path) -> None:
    world = oris.World.open("natives.ors", report=ignore)
    world.lockstep = True
    poses = {"head": (0.0, 1.5, 0.0), "left": (0.25, 1.0, -0.5)}
    inputs = [
        (1, intents.Join("ada", "actor")),
        (1, intents.Wear(1)),
        (1, intents.Track({part: pack_pose(TrackedPose(place)) for part, place in poses.items()})),
        (1, intents.Pad({"left_x": 0.5}, ("a",))),
        (1, intents.Sense("Door.1", "Near", "enter")),
        (2, intents.Join("bob", "creator")),
        (2, intents.TakeOver(1, "Sheep.3")),
        (2, intents.Move((3.0, 0.0, 0.0))),
    ]
    for user, input in inputs:
        world.engine.post(user, input)
    world.step(5)
    store(world, folder / "natives", (30, ABOUT_NATIVES), (3, THEN_ABOUT_NATIVES))


def store_regions(folder: Path) -> None:
    world = oris.World.open("regions.xml", report=ignore)
    world.step(27)
    texts = [f"Walker.{n}.{each}" for n in (1, 4, 5, 10) for each in ("laps", "weight", "dawns")]
    store(world, folder / "regions", (60, texts))


def store_bundled(folder: Path) -> None:
    for name, description in bundled_worlds().items():
        shutil.copytree(description.parent, name)
        world = oris.World.open(name, report=ignore)
        world.step(40)
        edit = min(Path(name, "edits").glob("*.ors"))
        world.parse(edit.read_text("utf-8"), edit.name)
        world.step(2)
        store(world, folder / f"bundled-{name}", (30, ["getClock()"]))


@contextlib.contextmanager
def killed_server(world: str, state: Path) -> Iterator[dict[str, str]]:
    """Yields the links of a paused server, which is killed when the block ends."""
    command = [sys.executable, "-m", "oris", "serve", world, "--paused", "--port", "0"]
    with subprocess.Popen([*command, "--state", str(state)]) as server:
        try:
            while not (state / "links.json").exists() and server.poll() is None:
                time.sleep(0.05)
            yield json.loads((state / "links.json").read_text("utf-8"))
        finally:
            server.kill()
    for name in ("links.json", "lock"):
        (state / name).unlink(missing_ok=True)


def forget_place(state: Path) -> None:
    """Removes the temporary folder's path from `server.json`."""
    origin = state / "server.json"
    origin.write_text(origin.read_text("utf-8").replace(str(Path.cwd().parent), ""), "utf-8")


async def step(link: str, cycles: int) -> None:
    async with oris.connect(link, name="host", avatar=False) as host:
        await host.step(cycles)
        await host.eval("0")  # An input is on disk before it is answered, and so is its clock.


async def edit(links: dict[str, str]) -> None:
    async with (
        oris.connect(links["host"], name="host", avatar=False) as host,
        oris.connect(links["creator"], name="ada") as ada,
        oris.connect(links["creator"], name="bob", avatar=False) as bob,
    ):
        await ada.submit("int price(void) { return 2; } int Cow.2::bells = 3;")
        await host.step(4)
        await host.submit('include "fodder.ors"; def sign = new Poster("poster.png");')
        await ada.submit("int price(void) { return 99; }")
        await bob.undo(3)
        await bob.submit("int slow; start { int base = 40; waitCycles(9); slow = base + 2; }")
        await host.step(3)
        await ada.assign("Cow.1", "milked", 100)


def store_killed_servers(folder: Path, names: Iterable[str]) -> None:
    """Serves each world twice, so its journal starts from a snapshot with flows in mid-call."""
    for name in names:
        with killed_server(SERVED[name], folder / name) as links:
            asyncio.run(step(links["host"], 8))
        with killed_server(SERVED[name], folder / name) as links:
            asyncio.run(edit(links))
        forget_place(folder / name)


def main(folder: Path, states: Sequence[str]) -> None:
    folder.mkdir()
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(shutil.copytree(TESTS / "programs", Path(scratch, "world"))),
    ):
        if states:
            store_killed_servers(folder, states)
            return
        write_json(folder / "library", DESCRIBING["library_definitions"]())
        store_flows(folder)
        store_regions(folder)
        store_bundled(folder)
        store_killed_servers(folder, SERVED)
        runpy.run_path("plugin.py")  # Last, since every later world would need it.
        store_natives(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])

"""Runs `oris join --vr` against Monado, while a second client watches the wearer.

    python tools/headset.py OUT

It needs monado-service, Xvfb and the xr extra; tools/monado.sh provides them. First Monado's
simulated headset sways by itself, with its controllers at rest. Then its remote driver is made to
wave, point, grab, turn, teleport, curl its fingers and call up the panels.
What each eye and the watcher see is saved in OUT.
"""

import asyncio
import json
import math
import os
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from PIL import ImageGrab

import oris
from oris.protocol.picture import Vector
from oris.protocol.tracking import TrackedPose

ORIS = sys.executable, "-P", "-m", "oris"
RUNTIME = "/usr/share/openxr/1/openxr_monado.json"
PORT = 4242  # Monado's remote driver listens here.
TIMEOUT = 90  # Each check may wait this many seconds.
PROPS = """
string[] log;
class Mug : Object3d {
  void onClick(Avatar who) { log.push("click"); }
  void onGrab(Avatar who, Tracked hand) { attachTo(hand); log.push("grab"); }
  void onDrop(Avatar who) { detach(); log.push("drop"); }
}
class Avatar {
  void onJoin(void) {
    setPosition(getUser() == "watcher" ? vec3(1.2, 0, 2.5) : vec3(0, 0, 0));
    if (getUser() == "watcher") lookAt(vec3(1.2, 0, 9));
  }
}
Mug mug = new Mug;
execute {
  mug.cylinder(0.1, 0.25); mug.setColor(0.9, 0.2, 0.1); mug.setPosition(vec3(0.2, 1.3, -1.5));
}
"""
STAGE = """
execute {
  Object3d scenery = new Object3d;
  scenery.loadShape("village.wrl");
  for (int i = 0; i < 5; i++) {
    Object3d sheep = new Object3d;
    sheep.loadShape("sheep.wrl"); sheep.setLabel("Sheep ", i + 1);
    sheep.setPosition(vec3(2 * i - 4, 0, -5 - i % 2)); sheep.yaw(2 + i);
  }
}
"""


@contextmanager
def running(*command: object, **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def display(size: str) -> Iterator[str]:
    command = "Xvfb", "-displayfd", 1, "-screen", 0, f"{size}x24", "-noreset"
    with running(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f":{int(server.stdout.readline())}"


async def until(what: str, condition: Callable[[], object]) -> None:
    try:
        async with asyncio.timeout(TIMEOUT):
            while not (await result if asyncio.iscoroutine(result := condition()) else result):
                await asyncio.sleep(0.1)
    except TimeoutError:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


@dataclass
class Trial:
    """A trial is a served world with a wearer in it, and a second client that checks on them."""

    watcher: oris.User
    links: dict[str, str]
    out: Path
    headset_display: str
    window_display: str

    async def holds(self, what: str, condition: str) -> None:
        """Waits until the oRis condition is true."""
        await until(what, lambda: self.watcher.eval(condition))

    async def look(self, name: str) -> None:
        """Saves the client's window, and Monado's, which shows what it was given for each eye."""
        await asyncio.sleep(15)  # For the models, and for a few frames drawn in software.
        eyes = ImageGrab.grab(xdisplay=self.headset_display)
        eyes.crop(eyes.getbbox()).save(self.out / f"{name}-eyes.png")
        ImageGrab.grab(xdisplay=self.window_display).save(self.out / f"{name}-window.png")

    async def look_as_another(self, name: str) -> None:
        picture = self.out / f"{name}-watcher.png"
        command = "join", self.links["actor"], "--name", "watcher", "--screenshot", picture
        await asyncio.to_thread(subprocess.run, [*ORIS, *command], check=True)


@asynccontextmanager
async def trial(out: Path, name: str, monado: dict[str, str]) -> AsyncIterator[Trial]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        display("1280x720") as headset_display,
        display("1280x720") as window_display,
        (out / f"{name}-monado.log").open("w") as log,
    ):
        folder = Path(scratch)
        for variable in "RUNTIME_DIR", "CONFIG_HOME", "CACHE_HOME", "STATE_HOME":
            os.environ[f"XDG_{variable}"] = scratch
        os.environ.setdefault("XR_RUNTIME_JSON", RUNTIME)
        (folder / "monado").mkdir()
        remote = {"remote": {"version": 0, "port": PORT, "view_count": 2}}
        (folder / "monado/config_v0.json").write_text(json.dumps(remote))
        (folder / "world.ors").write_text(PROPS + STAGE)
        settings = {
            "XRT_NO_STDIN": "1",
            "XRT_COMPOSITOR_FORCE_XCB": "1",
            "DISPLAY": headset_display,
        }
        settings |= {"XRT_COMPOSITOR_DEFAULT_FRAMERATE": "4", **monado}  # It draws in software.
        links_file = folder / "state/links.json"
        with (
            running("monado-service", env=os.environ | settings, stdout=log, stderr=log),
            running(*ORIS, "serve", folder / "world.ors", "--state", folder / "state"),
        ):
            await until("Monado is up", (folder / "monado_comp_ipc").exists)
            await until("the world is served", links_file.exists)
            links, seen = json.loads(links_file.read_text()), {"DISPLAY": window_display}
            await asyncio.to_thread(subprocess.run, [*ORIS, "doctor", "headset"], check=True)
            join = "join", links["creator"], "--vr", "--name", "Ada"
            async with oris.connect(links["host"], name="script", avatar=False) as watcher:
                with running(*ORIS, *join, env=os.environ | seen) as wearer:
                    made = Trial(watcher, links, out, headset_display, window_display)
                    await until("the wearer joins", lambda: "Avatar.1" in watcher.entities)
                    await made.holds("a head is tracked", 'Avatar.1.getTracked("head") != NONE')
                    yield made
                    await watcher.kick("Ada")
                    await until("the wearer's client ends well", lambda: wearer.poll() == 0)


async def places_of(run: Trial) -> Callable[[], dict[str, Vector]]:
    """Returns a function that says where another user's pictures show the head and the hands."""
    names = {}
    for part in "head", "left", "right":
        await run.holds(f"{part} is tracked", f'Avatar.1.getTracked("{part}") != NONE')
        names[part] = await run.watcher.eval(f'Avatar.1.getTracked("{part}")')
    return lambda: {part: run.watcher.entities[name].position for part, name in names.items()}


async def simulated(out: Path) -> None:
    hands = {"SIMULATED_ENABLE": "1", "SIMULATED_LEFT": "simple", "SIMULATED_RIGHT": "simple"}
    hands["XRT_COMPOSITOR_SCALE_PERCENTAGE"] = "100"
    async with trial(out, "simulated", hands) as run:
        places = await places_of(run)
        first = places()["head"]
        await until(
            "a second client sees the head sway", lambda: math.dist(places()["head"], first) > 0.02
        )
        await run.look("simulated")
        await run.look_as_another("simulated")


@dataclass
class Hand:
    """A hand is one of the remote driver's controllers, which are Valve Index ones."""

    pose: TrackedPose
    curl: float = 0.0
    trigger: float = 0.0
    squeeze: float = 0.0
    stick: tuple[float, float] = (0.0, 0.0)
    b: bool = False  # This is the B button, which calls up the panels.

    def packed(self) -> bytes:
        """Returns Monado's `r_remote_controller_data`. Its velocities and unused controls are 0."""
        analogue = *[self.curl] * 5, self.trigger, self.squeeze, 0, *self.stick, 0, 0, 0
        switches = True, True, *[False] * 4, self.b, self.b  # It has joints, and it is on.
        return _packed(self.pose) + struct.pack("<24x13f8?8x", *analogue, *switches)


def _packed(pose: TrackedPose) -> bytes:
    return struct.pack("<7f", *pose.orientation, *pose.position)


@dataclass
class RemoteDriver:
    """This speaks version 3 of Monado's remote protocol: a head and two hands, in 376 bytes."""

    line: socket.socket
    head: TrackedPose = field(default_factory=lambda: TrackedPose((0.0, 1.6, 0.0)))
    left: Hand = field(default_factory=lambda: Hand(TrackedPose((-0.2, 1.3, -0.5))))
    right: Hand = field(default_factory=lambda: Hand(TrackedPose((0.2, 1.3, -0.5))))

    async def send(self, **right: object) -> None:
        """Sets those fields of the right hand, and sends the whole state."""
        vars(self.right).update(right)
        eyes = b""
        for side in -1, 1:  # Each sees farther to its own side, as in a real headset.
            angles = -0.75 + 0.15 * side, 0.75 + 0.15 * side, 0.75, -0.85  # Left, right, up, down.
            eyes += (
                struct.pack("<4f", *angles) + _packed(TrackedPose((0.032 * side, 0, 0))) + bytes(4)
            )
        head = eyes + _packed(self.head) + struct.pack("<?3x", True)
        self.line.sendall(b"mndrmt3\0" + head + self.left.packed() + self.right.packed())
        await asyncio.sleep(2.5)  # Several frames, however slow they are.


def pitched(position: tuple[float, float, float], angle: float) -> TrackedPose:
    return TrackedPose(position, (math.sin(angle / 2), 0.0, 0.0, math.cos(angle / 2)))


async def scripted(out: Path) -> None:
    remote = {"P_OVERRIDE_ACTIVE_CONFIG": "remote", "XRT_COMPOSITOR_SCALE_PERCENTAGE": "66"}
    async with trial(out, "scripted", remote) as run:
        with socket.create_connection(("127.0.0.1", PORT)) as line:
            driver, right = RemoteDriver(line), 'Avatar.1.getTracked("right")'
            await driver.send()
            first = (places := await places_of(run))()
            driver.head, driver.left.pose = (
                TrackedPose((0.0, 1.5, 0.0)),
                TrackedPose((-0.2, 1.4, -0.5)),
            )
            await driver.send(pose=TrackedPose((0.2, 1.3, -0.4)))
            await until(
                "a second client sees the head and each hand move by 10 cm",
                lambda: all(
                    abs(math.dist(at, first[part]) - 0.1) < 0.005 for part, at in places().items()
                ),
            )
            await run.holds("a hand has joints", 'Avatar.1.getJoints("left").size() == 26')
            await run.watcher.submit(f"""
                float reach(void) {{
                  vec3[] joints = Avatar.1.getJoints("left");
                  return (joints[jointIndex("index_tip")] - joints[jointIndex("wrist")]).length();
                }}
                execute {{ mug.setPosition({right}.toWorld(vec3(0, 0, -1.2))); }}""")
            open_hand, driver.left.curl = await run.watcher.eval("reach()"), 1.0
            await driver.send(trigger=1)
            await run.holds("its fingers curl", f"reach() < {open_hand * 0.8}")
            await run.holds("the trigger clicks", 'log.contains("click")')
            await run.look("pointing")
            await driver.send(trigger=0, squeeze=1)
            await driver.send(pose=TrackedPose((0.2, 1.8, -0.5)))
            await run.holds("a hand lifts what it holds", "mug.getPosition().y > 1.6")
            await run.look_as_another("holding")
            await driver.send(squeeze=0, pose=pitched((0.2, 1.3, -0.5), -0.3))
            await run.holds("it lets go", 'log.contains("drop")')
            await driver.send(stick=(0, 1))
            await run.look("aiming")
            await driver.send(stick=(0, 0))
            await run.holds("the stick teleports", "abs(Avatar.1.getPosition().z + 4.7) < 0.3")
            await driver.send(stick=(1, 0))
            await run.holds("it turns", "abs(Avatar.1.getOrientation().x + PI / 6) < 0.01")
            await driver.send(stick=(0, 0), b=True)
            await driver.send(b=False, pose=pitched((0.2, 1.3, -0.5), -0.1))
            await run.look("panels")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    asyncio.run(simulated(out))
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        asyncio.run(scripted(out))
    else:
        print("not run: the remote driver listens on every address, so use tools/monado.sh")


if __name__ == "__main__":
    main()

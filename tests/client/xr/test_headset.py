"""All of the headset but OpenXR: made-up poses, with real GL and a real server."""

import asyncio
import math
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import oris
from oris.client.devices.settings import DeviceSettings, SoundSettings, SpeechSettings
from oris.client.render.gl.context import gl_context
from oris.client.ui.windowing.input_events import KeyEvent, TextInput
from oris.client.xr import ui_surface
from oris.client.xr.eye_camera import camera_for_eye
from oris.client.xr.play_area import matrix_of
from oris.client.xr.session import open_headset_session
from oris.client.xr.tracking import ControllerState, EyeView, TrackingState
from oris.protocol.intents import Track
from oris.protocol.limits import PAD_BURST, PADS_PER_SECOND
from oris.protocol.tracking import JOINTS, TrackedPose
from oris.scene import transforms
from oris.server.net import Server
from tests.client.ui.driver import ImguiSpy
from tests.support import EventLog, command, until

pytestmark = pytest.mark.immersion

SIZE = 200, 220
# As in a real headset, each eye sees farther to its own side, and farther down than up.
TANGENTS = (-1.3, 0.8, -1.2, 0.9), (-0.8, 1.3, -1.2, 0.9)
HEAD = TrackedPose((0.0, 1.6, 0.0))
FIST = 0.25, 1.25, -0.25
QUIET = DeviceSettings(SoundSettings(volume=0), SpeechSettings(voice="", recogniser=""))
WORLD = """
include "panels.ors";
string[] log;
class Ball : Object3d {
  void onClick(Avatar who) { log.push("click"); }
  void onGrab(Avatar who, Tracked hand) { attachTo(hand); log.push("grab"); }
  void onDrop(Avatar who) { detach(); log.push("drop"); }
}
class Avatar { void onKey(string key, bool down) { if (down) log.push(key); } }
execute {
  Ball ball = new Ball;
  ball.sphere(0.12); ball.setColor(1, 0, 0); ball.setPosition(vec3(0.3, 1.5, -1));
  Object3d wall = new Object3d;
  wall.box(0.2, 3, 6); wall.setPosition(vec3(4, 1.5, 0)); wall.setSolid(true);
  Object3d stage = new Object3d;
  stage.box(2, 0.5, 2); stage.setPosition(vec3(-3, 0.25, -4)); stage.setSolid(true);
}
"""


def facing(start, target):
    """Returns the pose at `start` that faces `target`, with no roll."""
    x, y, z = np.subtract(target, start)
    yaw, pitch = math.atan2(-x, -z) / 2, math.atan2(y, math.hypot(x, z)) / 2
    sy, cy, sp, cp = math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)
    return TrackedPose(tuple(start), (cy * sp, sy * cp, -sy * sp, cy * cp))


def eyes_of(head):
    places = transforms.apply(matrix_of(head), [(-0.032, 0, 0), (0.032, 0, 0)]).tolist()
    return [
        EyeView(TrackedPose(tuple(place), head.orientation), tangents, SIZE)
        for place, tangents in zip(places, TANGENTS, strict=True)
    ]


class FakeHeadset:
    """A fake headset replaces OpenXR. It holds each pose until it is given another."""

    def __init__(self, session, user, host, server, context):
        self.session, self.user, self.host, self.server = session, user, host, server
        self.head, self.hands, self.joints = HEAD, {}, {}
        self.trackers, self.is_worn = {}, True
        self._context = context

    async def frames(self, count=1, keys=()):
        for _ in range(count):
            parts = self.hands, self.joints, self.trackers
            tracking = TrackingState(self.head, eyes_of(self.head), *map(dict, parts))
            self.session.advance(tracking if self.is_worn else None, 1 / 30, [*keys])
            keys = ()
            await asyncio.sleep(0.01)

    async def until(self, condition):
        check = partial(self.host.eval, condition) if isinstance(condition, str) else condition
        await until(check, self.frames, timeout=60)

    async def hold(self, side="right", at=None, **controls):
        """Sets a hand's controls, and aims it `at` a point of the world if one is given."""
        hand = self.hands.get(side, ControllerState(TrackedPose(FIST)))
        if at is not None:
            in_room = transforms.apply(np.linalg.inv(self.session.rig.room.matrix), at)
            controls["pose"] = facing(hand.pose.position, in_room)
        self.hands[side] = replace(hand, **controls)
        await self.frames(4)

    async def tap(self, **control):
        await self.hold(**control)
        await self.hold(**{name: (0.0, 0.0) if name == "stick" else 0 for name in control})

    def is_at(self, place, tolerance=0.05):
        return math.dist(self.session.rig.room.feet(self.head), place) < tolerance

    def pictures(self):
        target, pictures = self._context.framebuffer(self._context.texture(SIZE, 4)), []
        for eye in eyes_of(self.head):
            self.session.draw(eye, target)
            pictures.append(np.frombuffer(target.read(), np.uint8).reshape(*SIZE[::-1], 3)[::-1])
        return pictures


@pytest.fixture(scope="module")
def context():
    with gl_context(headless=True) as made:
        yield made


@pytest.fixture
def wear_headset(context, tmp_path, monkeypatch):
    monkeypatch.setenv("ORIS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ORIS_WORKBENCH", str(tmp_path / "workbench"))

    @asynccontextmanager
    async def wear(role="actor"):
        world, events = oris.World(report=EventLog()), EventLog()
        world.parse(WORLD)
        async with (
            Server(world.engine, report=events) as server,
            oris.connect(server.links["host"], avatar=False) as host,
            oris.connect(server.links[role], name="ada") as user,
            open_headset_session(user, context, QUIET, events) as session,
        ):
            headset = FakeHeadset(session, user, host, server, context)
            await headset.frames()
            if role != "spectator":
                await headset.until('Avatar.1.getTracked("head") != NONE')
            yield headset
        assert events.failures == []

    return wear


def middle_of_red(picture):
    red, green, blue = np.moveaxis(picture.astype(int), -1, 0)
    rows, columns = np.nonzero((red > 2 * green + 30) & (red > 2 * blue + 30))
    return (columns.min() + columns.max() + 1) / 2, (rows.min() + rows.max() + 1) / 2


async def test_each_eye_sees_through_its_own_off_axis_frustum(wear_headset):
    async with wear_headset() as ada:
        await ada.frames(3)
        for picture, eye in zip(ada.pictures(), eyes_of(HEAD), strict=True):
            x, y, z = np.subtract((0.3, 1.5, -1), eye.pose.position)
            left, right, bottom, top = eye.tangents
            wanted = (x / -z - left) / (right - left), (top - y / -z) / (top - bottom)
            assert middle_of_red(picture) == pytest.approx(np.multiply(wanted, SIZE), abs=1.5)
            horizon = round(top / (top - bottom) * SIZE[1])
            sky, ground = picture[horizon - 25, 5], picture[horizon + 25, 5]
            assert sky[2] > sky[0] + 20
            assert abs(int(ground[2]) - ground[0]) < 15


def test_an_eye_camera_and_its_inset_agree_with_its_projection():
    eye = eyes_of(facing((1, 2, 3), (0, 1, 0)))[0]
    camera, point = camera_for_eye(eye, matrix_of(eye.pose), None), np.array([0.3, 1.2, 0.1])
    (pixel,), _ = camera.project(point[None])
    clip = transforms.apply(camera.view_projection(0.1, 10), point)
    assert pixel == pytest.approx((clip[:2] * (1, -1) + 1) / 2 * SIZE)
    assert camera.ray(pixel).direction == pytest.approx(transforms.unit(point - camera.eye))
    square, corner = camera.inset(np.array([0.0, 1.0, 0.0]), 0.5)
    assert square.project(point[None])[0][0] + corner == pytest.approx(pixel)


async def test_another_user_sees_the_head_and_hands_move(wear_headset):
    async with wear_headset() as ada, oris.connect(ada.server.links["spectator"]) as other:
        names = ada.session.rig.parts

        def sees(part, pose):
            body = other.entities[names[part]]
            is_turned = abs(np.dot(body.orientation, pose.orientation)) > 0.9999
            return body.scale == 1 and is_turned and math.dist(body.position, pose.position) < 0.003

        for x in 0.1, -0.1:
            ada.head = facing((x, 1.5, 0), (1, 1, -2))
            await ada.hold("left", pose=(hand := facing((x - 0.3, 1.1, -0.3), (0, 2, -1))))
            await ada.until(lambda hand=hand: sees("head", ada.head) and sees("left", hand))
        assert other.entities[names["right"]].scale == 0
        assert other.entities["Avatar.1"].shape.parts[0].model.entry.endswith("wearer_body.wrl")


async def test_poses_are_journalled_at_a_limited_rate_and_the_last_is_kept():
    world, journal, now = oris.World(), [], asyncio.get_running_loop().time
    world.engine.set_journal(journal.append, lambda start: start())
    async with Server(world.engine) as server, oris.connect(server.links["actor"]) as user:
        head, began = (await user.wear())["head"], now()
        for step in range(301):
            await user.track({"head": TrackedPose((0.0, 1 + step / 500, 0.0))})
        await until(lambda: user.entities[head].position[1] > 1.599, user.next_update, timeout=30)
        tracks = [each for each in journal if isinstance(getattr(each, "input", None), Track)]
        assert 0 < len(tracks) <= min(PAD_BURST + 1 + PADS_PER_SECOND * (now() - began), 300)


async def test_the_trigger_clicks_what_the_hand_points_at(wear_headset):
    async with wear_headset() as ada:
        await ada.hold(at=(0.3, 1.5, -1))
        for level in 0.7, 0.5, 0.65, 0.0:  # One pull, by a shaking finger.
            await ada.hold(trigger=level)
        await ada.hold(at=(0, 9, -1))
        await ada.tap(trigger=1)
        await ada.until("log.size() >= 3")
        assert sorted(await ada.host.eval("log")) == ["click", "right_trigger", "right_trigger"]
        assert ada.session.selection.name == "Ball.1"


async def test_a_hand_carries_what_it_touches_until_the_headset_comes_off(wear_headset):
    async with wear_headset() as ada:
        await ada.hold("left", pose=TrackedPose((0.3, 1.4, -1.0)))
        await ada.hold("left", squeeze=1)
        await ada.until('log.contains("grab")')
        await ada.hold("left", pose=TrackedPose((-0.5, 1.0, -0.5)))
        await ada.until("(Ball.1.getPosition() - vec3(-0.5, 1.1, -0.5)).length() < 0.01")
        ada.is_worn = False
        await ada.until('log.contains("drop") && Avatar.1.getTracked("left") == NONE')


async def test_losing_a_hand_leaves_a_dragged_sensor_where_it_was(wear_headset, tmp_path):
    model = "#VRML V2.0 utf8\nDEF S PlaneSensor { } Shape { geometry Box { } }"
    (tmp_path / "slide.wrl").write_text(model)
    async with wear_headset() as ada:
        events, sense = [], ada.user.sense

        async def record_sense(target, sensor, event, values):
            events.append(event)
            await sense(target, sensor, event, values)

        ada.user.sense = record_sense
        await ada.host.add_model(await ada.host.upload(tmp_path / "slide.wrl"), (-1, 1, -5))
        await ada.hold(at=(-1, 1.2, -5))
        await ada.until(lambda: ada.session._controls.hint is not None)
        await ada.hold(trigger=1)
        await ada.until(lambda: "drag" in events)
        await ada.frames(4)
        events.clear()
        ada.hands.clear()
        await ada.until(lambda: "release" in events)
        assert events == ["release"]


@pytest.mark.parametrize("role", ["actor", "spectator"])
async def test_the_sticks_teleport_turn_and_walk(wear_headset, role):
    async with wear_headset(role) as ada:
        await ada.frames(5)
        if role == "spectator":  # A spectator starts at a distance.
            ada.session.rig.teleport(np.zeros(3))
        await ada.hold(at=(-3, 0.5, -4))
        await ada.tap(stick=(0.0, 1.0))
        await ada.until(lambda: ada.is_at((-3, 0.5, -4)))
        await ada.hold(stick=(1.0, 0.0))  # Held, it still turns only once.
        await ada.until(lambda: ada.session.rig.room.yaw == pytest.approx(-math.pi / 6, abs=0.01))
        await ada.tap(stick=(1.0, 0.0))
        assert ada.is_at((-3, 0.5, -4))
        start = ada.session.rig.room.feet(HEAD)
        await ada.hold("left", stick=(0.0, 1.0))
        await ada.until(lambda: not ada.is_at((-3, 0.5, -4), 0.4))
        x, _, z = ada.session.rig.room.feet(HEAD) - start
        assert math.atan2(x, -z) == pytest.approx(math.pi / 6, abs=0.03)


async def test_a_teleport_at_a_wall_stops_short_and_a_refusal_is_told(wear_headset):
    async with wear_headset() as ada:
        await ada.host.eval("Ball.1.setPosition(vec3(2, 1.37, -0.25))")  # Too small to stand on.
        await ada.hold(at=(4, 1.5, -0.25))
        await ada.tap(stick=(0.0, 1.0))
        await ada.until(lambda: ada.is_at((3.5, 0, -0.25)))
        await ada.host.eval("Avatar.1.setTeleportRange(0)")
        await ada.hold(at=(0, 0, 0))
        await ada.tap(stick=(0.0, 1.0))
        await ada.until(lambda: "cannot teleport" in ada.session.notices.lines[-1].text)
        assert ada.is_at((3.5, 0, -0.25))


async def test_a_bare_hand_pinches_to_teleport_and_its_joints_reach_the_program(wear_headset):
    async with wear_headset() as ada:
        palm = facing(FIST, (1, 0, -3))
        spread = [TrackedPose(tuple(np.add(FIST, (0, 0, -n / 50)))) for n in range(1, len(JOINTS))]
        open_hand = [palm, *spread]
        pinched = open_hand.copy()
        pinched[JOINTS.index("thumb_tip")] = open_hand[JOINTS.index("index_tip")]
        ada.joints["right"], ada.trackers["waist"] = open_hand, TrackedPose((0.0, 1.0, 0.0))
        await ada.until('Avatar.1.getJoints("right").size() == 26')
        assert await ada.host.eval('Avatar.1.getTracked("waist").getPosition().y') == 1
        tip = await ada.host.eval('Avatar.1.getJoints("right")[jointIndex("index_tip")]')
        assert tip == pytest.approx((0.25, 1.25, -0.45), abs=0.002)
        for hand in pinched, open_hand:
            ada.joints["right"] = hand
            await ada.frames(3)
        await ada.until(lambda: ada.is_at((1, 0, -3)))


async def point_at(ada, spy, text):
    await ada.until(lambda: spy.find(text))
    await ada.frames(3)
    left, top, right, bottom = spy.find(text).box
    corner, across, up = ada.session.surface.quad(ada.session.rig.room)
    x, y = (left + right) / 2 / ui_surface.SIZE[0], 1 - (top + bottom) / 2 / ui_surface.SIZE[1]
    await ada.hold(at=corner + x * across + y * up)


async def test_a_programs_panel_comes_up_and_its_button_is_pressed_with_the_pointer(wear_headset):
    with ImguiSpy().watching() as spy:
        async with wear_headset() as ada:
            await ada.host.submit("""
                class Door : Panel { void onPress(Button b, Avatar who) { log.push("ring"); } }
                execute { Panel p = new Door("Door"); p.addButton("Ring"); p.show(); }""")
            await point_at(ada, spy, "Ring")
            await ada.hold(trigger=1)
            shaken = TrackedPose(
                tuple(np.add(FIST, (0.008, 0, 0))), ada.hands["right"].pose.orientation
            )
            await ada.hold(pose=shaken, trigger=0)
            await ada.until('log.contains("ring")')
            assert "click" not in await ada.host.eval("log")


async def test_a_creator_sees_the_workbench_and_types_into_its_console(wear_headset):
    with ImguiSpy().watching() as spy:
        async with wear_headset("creator") as ada:
            await ada.frames(3)
            bare = ada.pictures()
            await ada.tap(menu=True)
            await ada.until(lambda: spy.find("Editor"))
            await ada.frames(8)
            for before, after in zip(bare, ada.pictures(), strict=True):
                assert (before.sum(axis=2) - after.sum(axis=2).astype(int) > 150).mean() > 0.08
            panels = ada.pictures()[0]
            await ada.hold("left", pose=TrackedPose((-0.1, 1.45, -0.4)))
            await ada.until(lambda: ada.user.entities[ada.session.rig.parts["left"]].scale)
            is_panel = panels.sum(axis=2) < 150
            await ada.until(lambda: (ada.pictures()[0].sum(axis=2)[is_panel] > 300).sum() > 100)
            keys = [KeyEvent("j", "j", down, control=True) for down in (True, False)]
            await ada.frames(8, [*keys, KeyEvent("control", "control", False)])
            await ada.frames(4, [TextInput('log.push("typed");')])
            await ada.frames(4, [KeyEvent("enter", "enter", down) for down in (True, False)])
            await ada.until('log.contains("typed")')


async def test_talking_ends_with_its_key_even_if_the_panels_came_up_meanwhile(
    wear_headset, monkeypatch
):
    async with wear_headset() as ada:
        held = []
        monkeypatch.setattr(
            ada.session.peripherals, "advance", lambda *_, talking, muted: held.append(talking)
        )
        for key, down in ("m", True), ("f2", True), ("m", False):
            await ada.frames(1, [KeyEvent(key, key, down)])
        assert held == [True, True, False]


def test_with_no_runtime_there_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("XR_RUNTIME_JSON", str(tmp_path / "absent.json"))
    run = command("join", "--vr", "-", input="unused\n")
    assert run.returncode == 2
    (line,) = run.stderr.splitlines()
    assert "no OpenXR runtime answers" in line

"""The controls turn input into intents and camera moves, and notices report events."""

import asyncio
import math
from dataclasses import replace

import numpy as np
import pytest

from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.overlay.highlight import make_highlight
from oris.client.ui.interaction.cameras import WALKING_SPEED
from oris.client.ui.interaction.controls import UserControls
from oris.client.ui.interaction.input_sender import InputSender
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay.notices import ERROR, Notices
from oris.client.ui.windowing.input_events import KeyEvent, MouseButtonEvent, MouseMove
from oris.protocol.errors import Denied
from oris.protocol.events import Call, Failure, Notice, Speech
from oris.protocol.findings import Perception
from oris.protocol.intents import Key, Move
from tests.client.ui.fakes import BALL_AT, StaticWorld


class Actor:
    """An actor is a fake `User` with real controls. It records what would have been sent."""

    role, avatar, agent = "actor", "Avatar.1", None

    def __init__(self):
        self.sent = []
        self.notices = Notices()
        self.sender = InputSender(self, self.notices.error)
        self.controls = UserControls(self, self.sender, self.notices.info, Selection())
        picture = StaticWorld().picture()
        self._view_arguments = (
            picture,
            SceneBuilder(AssetLoader(None)).build(picture),
            (800, 600),
            False,
        )

    @property
    def view(self):
        return self.controls.view(*self._view_arguments)

    async def frame(self, *inputs, seconds=0.1):
        self.controls.handle(inputs, self.view, seconds)
        await asyncio.sleep(0)

    def moves(self):
        return [each for each in self.sent if isinstance(each, Move)]

    async def move(self, *fields):
        self.sent.append(Move(*fields))

    async def key(self, *fields):
        self.sent.append(Key(*fields))

    async def look_from(self, point):
        self.sent.append(point)

    async def take_over(self, target):
        raise Denied(f"{target} is taken")


@pytest.fixture
async def actor():
    actor = Actor()
    sending = asyncio.create_task(actor.sender.run())
    yield actor
    sending.cancel()


def down(name, physical=None):
    return KeyEvent(name, physical or name, True)


def up(name):
    return KeyEvent(name, name, False)


async def test_nothing_is_sent_until_something_changes(actor):
    for _ in range(5):
        await actor.frame()
    assert actor.sent == []


async def test_a_user_with_no_body_tells_the_server_where_they_look(actor):
    actor.avatar = None
    await actor.frame()
    assert actor.sent == []  # The whole scene is in frame.

    await actor.frame(MouseButtonEvent("right", True, (0, 0)), MouseMove((0, 0), (200, 0)))
    await actor.frame(MouseButtonEvent("right", False, (0, 0)))
    (point,) = actor.sent
    assert actor.view.camera.project(np.array([point]))[0][0] == pytest.approx((400, 300))

    await actor.frame(down("r"))
    assert actor.sent[-1] is None


async def test_moves_are_held_to_thirty_a_second_and_the_last_is_never_lost(actor):
    await actor.frame(MouseButtonEvent("right", True, (0, 0)), MouseMove((0, 0), (10, 0)))
    for _ in range(240):
        await actor.frame(MouseMove((0, 0), (1, 0)), seconds=1 / 240)
    assert 25 <= len(actor.moves()) <= 31
    await actor.frame()
    assert actor.moves()[-1] == actor.controls.body_camera.move(set())


async def test_a_diagonal_is_no_faster_and_a_walker_does_not_rise(actor):
    await actor.frame(down("w"), down("d"), down("space"))
    side = WALKING_SPEED / math.sqrt(2)
    assert actor.moves()[-1].velocity == pytest.approx((side, 0, -side))


async def test_a_tap_within_one_frame_still_takes_a_step(actor):
    await actor.frame(down("w"), up("w"))
    await actor.frame()
    assert [any(move.velocity) for move in actor.moves()] == [True, False]


async def test_keys_steer_by_their_position_and_are_sent_by_their_name(actor):
    await actor.frame(down("z", physical="w"))
    await actor.frame()
    assert actor.sent[0] == Key("z", True)
    assert actor.moves()[-1].velocity[2] < 0


async def test_a_captured_mouse_turns_the_view_with_no_button(actor):
    await actor.frame(MouseMove((0, 0), (50, 0)))
    assert actor.moves() == []
    await actor.frame(down("tab"), MouseMove((0, 0), (-50, 0)))
    await actor.frame()
    assert actor.moves()[-1].yaw > 0.1


async def test_a_refusal_is_shown_and_later_input_still_goes(actor):
    pixel = actor.view.camera.project(np.add([BALL_AT], (0, 1, 0)))[0][0]
    await actor.frame(MouseMove(tuple(pixel), (0, 0)), down("t"), down("x"))
    assert actor.notices.lines[-1][:2] == ("Ball.1 is taken", ERROR)
    assert actor.sent[-1] == Key("x", True)


async def test_an_agent_that_is_taken_over_is_told_to_stand_still(actor):
    await actor.frame()
    actor.agent = "Ball.1"
    await actor.frame()
    assert actor.sent == [Move((0, 0, 0), 0)]


async def test_scenery_is_not_taken_over(actor):
    await actor.frame(MouseMove((100, 550), (0, 0)), down("t"))
    assert actor.notices.lines[-1].text.startswith("Point at an agent")


def test_notices_are_brief_and_fade():
    notices = Notices()
    stack = Call("Sheep::graze", "flock.ors", 12), Call("Sheep::main", "flock.ors", 3)
    notices.handle_event(Failure("division by zero", stack, "Sheep.3"))
    notices.advance(8)
    notices.handle_event(Speech("Avatar.1", "Ada", "hello"))
    assert [line.text for line in notices.lines] == [
        "run-time error in Sheep.3: division by zero",
        "  at Sheep::graze (flock.ors:12)",
        "Ada: hello",
    ]
    notices.advance(8)
    assert [line.text for line in notices.lines] == ["Ada: hello"]


def test_a_notice_from_the_server_is_shown():
    notices = Notices()
    notices.handle_event(Notice("the world is paused"))
    assert [line.text for line in notices.lines] == ["the world is paused"]


async def test_from_above_the_agents_are_a_map_and_the_keys_go_up_the_screen(actor):
    await actor.frame(MouseButtonEvent("right", True, (0, 0)), MouseMove((0, 0), (300, 0)))
    await actor.frame(MouseButtonEvent("right", False, (0, 0)))
    actor.controls.selection.toggle_camera("above")
    points = np.array([(0, 0, 0), BALL_AT, np.add(BALL_AT, (0, 2, 0))])
    origin, ball, top = actor.view.camera.project(points)[0]
    assert (ball - origin) / np.linalg.norm(ball - origin) == pytest.approx((0.6, -0.8))
    assert np.linalg.norm(ball - origin) > 200
    assert top == pytest.approx(ball, abs=4)
    await actor.frame(down("w"))
    assert actor.moves()[-1].velocity == pytest.approx((0, 0, -WALKING_SPEED))


async def test_escape_leaves_the_other_view_and_then_drops_the_selection(actor):
    selection = actor.controls.selection
    selection.select("Ball.1")
    selection.toggle_camera("follow")
    await actor.frame(down("escape"), up("escape"))
    assert (selection.camera_mode, selection.name) == ("own", "Ball.1")
    await actor.frame(down("escape"))
    assert selection.name is None


@pytest.mark.parametrize("flat", [True, False])
def test_a_field_of_perception_reaches_its_range_and_opens_by_its_aperture(flat):
    west = np.tile((0, math.sqrt(0.5), 0, math.sqrt(0.5)), (3, 1))
    picture = replace(StaticWorld().picture(), orientations=west)
    fans = make_highlight(picture, 1, Perception(1.0, 5.0, flat), 1.0).fans
    rays = np.concatenate([fan[1:] - fan[0] for fan in fans])
    assert fans[0][0] == pytest.approx(BALL_AT, abs=0.05)
    assert np.linalg.norm(rays, axis=1) == pytest.approx(5)
    assert np.arccos(np.clip(-rays[:, 0] / 5, -1, 1)).max() == pytest.approx(0.5)
    assert np.ptp(rays[:, 1]) == pytest.approx(0 if flat else 10 * math.sin(0.5), abs=1e-6)

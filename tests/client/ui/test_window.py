"""A real window on its own X server, a real connection, and real key and mouse events."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import numpy as np
import pytest

from oris.client import connect
from oris.client.render.capture.screenshot import save_screenshot
from oris.client.ui.screen import idle_seconds
from oris.client.ui.window import show
from oris.common.errors import OrisError
from oris.protocol.events import EVERYONE, Output, Plotted, Speech
from oris.protocol.intents import Click, Drag, Key, Move, Say
from oris.server.net import Server
from tests.client.ui.driver import Driver, driving
from tests.client.ui.fakes import BALL_AT, StaticWorld

RED, BLUE = 0, 2


def blob(driver, channel):
    """Returns the middle (x, y) and the area of the pure red or blue pixels, or None."""
    pixels = driver.screen()[::2, ::2]
    ys, xs = np.nonzero(pixels[..., channel] * 2 - pixels.sum(axis=2) > 90)
    return (int(xs.mean() * 2), int(ys.mean() * 2), len(xs)) if len(xs) else None


async def point_at_ball(driver):
    x, y, _ = await driver.until(lambda: blob(driver, RED))
    await driver.do(f"mousemove {x} {y}")


async def moved(driver, condition):
    return await driver.until(lambda: [*filter(condition, driver.world.heard(Move)[-1:])])


@asynccontextmanager
async def driver_of(role):
    world = StaticWorld()
    async with (
        Server(world) as server,
        connect(server.links[role], "Ada") as user,
        driving(user) as driver,
    ):
        driver.world, driver.user = world, user
        await driver.until(lambda: blob(driver, RED))
        yield driver


@pytest.mark.window
async def test_an_avatar_walks_turns_flies_and_looks_through_its_eyes(display):
    async with driver_of("actor") as driver:
        await driver.do("keydown w")
        await moved(driver, lambda move: move.velocity[2] < -1)
        await driver.do("keyup w")
        await moved(driver, lambda move: not any(move.velocity))
        assert len(driver.world.heard(Move)) == 2
        assert driver.world.heard(Key) == [Key("w", True), Key("w", False)]

        await driver.do("mousemove 300 600 mousedown 1 mousemove 400 600 mouseup 1")
        await moved(driver, lambda move: move.yaw < -0.2)
        assert driver.world.heard(Drag) == driver.world.heard(Click) == []

        await driver.do("key f keydown space")
        await moved(driver, lambda move: move.flying and move.velocity[1] > 1)
        await driver.do("keyup space key Up F2")
        await driver.until(lambda: Key("f2", False) in driver.world.heard(Key))
        assert Key("up", False) in driver.world.heard(Key)

        assert blob(driver, BLUE)
        await driver.do("key v")
        await driver.until(lambda: not blob(driver, BLUE))


@pytest.mark.window
async def test_ones_own_avatar_is_drawn_where_it_is_predicted(display, monkeypatch):
    async with driver_of("actor") as driver:
        assert blob(driver, RED)[0] > blob(driver, BLUE)[0]
        # The camera follows it past the ball, while the world leaves it where it was.
        monkeypatch.setattr(driver.user, "predicted_position", lambda: (6.0, 0.0, 0.0))
        await driver.until(lambda: blob(driver, RED)[0] < blob(driver, BLUE)[0])
        assert blob(driver, BLUE)[0] == pytest.approx(640, abs=20)
        assert driver.user.entities["Avatar.1"].position == (0, 0, 0)


@pytest.mark.window
async def test_a_body_is_clicked_dragged_taken_over_and_given_back(display):
    async with driver_of("actor") as driver:
        await point_at_ball(driver)
        await driver.do("click 1")
        assert await driver.until(lambda: driver.world.heard(Click)) == [Click("Ball.1")]

        await driver.do("mousedown 1 mousemove_relative 120 0 mouseup 1")
        (drag,) = await driver.until(lambda: driver.world.heard(Drag))
        assert drag.target == "Ball.1"
        assert drag.to[0] > BALL_AT[0] + 1
        assert drag.to[1:] == pytest.approx(BALL_AT[1:], abs=0.01)

        await point_at_ball(driver)
        await driver.do("key t")
        await driver.until(lambda: driver.user.agent == "Ball.1")
        await driver.until(lambda: abs(blob(driver, RED)[0] - 640) < 20)
        await driver.do("key t")
        await driver.until(lambda: driver.user.agent is None)


@pytest.mark.window
async def test_what_is_typed_is_said_and_shown_and_moves_nobody(display):
    async with driver_of("actor") as driver:
        quiet = driver.screen()[660:, :200]
        await driver.do("key Return w a s p BackSpace Return")
        await driver.until(lambda: driver.reported)
        assert driver.reported == [Speech("Avatar.1", "Ada", "was")]
        assert driver.world.inputs[1:] == [Say("was")]
        await driver.until(lambda: (quiet - driver.screen()[660:, :200]).max() > 50)


@pytest.mark.window
async def test_a_spectator_zooms_orbits_pans_and_frames_everything_again(display):
    async with driver_of("spectator") as driver:
        start = blob(driver, RED)
        await point_at_ball(driver)
        await driver.do("click --repeat 6 --delay 1 4")
        await driver.until(lambda: blob(driver, RED)[2] > start[2] * 3)

        await driver.do("key r")
        await driver.until(lambda: blob(driver, RED) == pytest.approx(start, rel=0.3))
        await driver.do("mousemove 500 300 mousedown 3 mousemove 700 300 mouseup 3")
        await driver.until(lambda: blob(driver, RED)[0] > start[0] + 150)

        await driver.do("key r mousemove 200 300 mousedown 1 mousemove 1070 300 mouseup 1")
        await driver.until(lambda: blob(driver, RED)[0] < blob(driver, BLUE)[0])
        assert driver.world.inputs == []

        driver.world.events += [(EVERYONE, Plotted("Flock", "size", n, n * n)) for n in range(9)]
        await driver.see("size 64", "Plots")

        await driver.do("key ctrl+q")
        await driver.showing


@pytest.mark.window
async def test_the_window_ends_with_the_world_and_loses_no_event(display):
    async with driver_of("spectator") as driver:
        driver.world.events.append((EVERYONE, Output("goodbye")))
        driver.world.exit_status = 0
        await driver.showing
        assert driver.reported == [Output("goodbye")]


@pytest.mark.window
async def test_a_window_may_follow_a_screenshot_and_precede_another(display, tmp_path):
    async with Server(StaticWorld()) as server, connect(server.links["spectator"]) as user:
        await save_screenshot(user, tmp_path / "before.png", (64, 48))
        async with driver_of("spectator"):
            pass
        await save_screenshot(user, tmp_path / "after.png", (64, 48))
    assert (tmp_path / "before.png").read_bytes() == (tmp_path / "after.png").read_bytes()


@pytest.mark.window
async def test_the_viewer_plays_a_models_animation_when_its_sensor_is_clicked(display, tmp_path):
    (tmp_path / "lamp.wrl").write_text("""#VRML V2.0 utf8
        Shape { appearance Appearance { material DEF M Material { diffuseColor 1 0 0 } }
            geometry Box { } }
        DEF Switch TouchSensor { }  DEF Clock TimeSensor { cycleInterval .2 }  Viewpoint { }
        DEF Fade ColorInterpolator { key [ 0 1 ] keyValue [ 1 0 0, 0 0 1 ] }
        ROUTE Switch.touchTime TO Clock.startTime  ROUTE Clock.fraction_changed TO Fade.set_fraction
        ROUTE Fade.value_changed TO M.diffuseColor""")
    command = sys.executable, "-P", "-m", "oris", "asset", tmp_path / "lamp.wrl"
    viewer = await asyncio.create_subprocess_exec(*command)
    driver = Driver(viewer.wait())
    try:
        await point_at_ball(driver)
        await driver.do("search --sync --name lamp.wrl windowfocus --sync click 1")
        await driver.until(lambda: blob(driver, BLUE) and not blob(driver, RED))
        await driver.do("key ctrl+q")
        assert await driver.showing == 0
    finally:
        if viewer.returncode is None:
            viewer.kill()


def test_only_slow_frames_make_way_for_loading():
    assert idle_seconds(0.004, loading=True) == idle_seconds(0.004, loading=False)
    assert idle_seconds(0.2, loading=True) >= 0.2 > idle_seconds(0.2, loading=False) > 0


async def test_no_display_is_a_clear_error(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(OrisError, match=r"no display.*--screenshot"):
        await show(None, report=print)


async def test_wayland_alone_is_no_display_and_the_remedy_is_named(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-none")
    with pytest.raises(OrisError, match=r"no display.*XWayland.*--screenshot"):
        await show(None, report=print)


async def test_a_display_that_does_not_answer_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("DISPLAY", "nonsense")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    async with Server(StaticWorld()) as server, connect(server.links["spectator"]) as user:
        with pytest.raises(OrisError, match=r"cannot open a window \(.*nonsense.*\)"):
            await show(user, report=print)


def test_asking_for_a_display_loads_no_gl():
    program = (
        "import sys, oris.client.ui.windowing.display\n"
        "assert not {'glfw', 'moderngl'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

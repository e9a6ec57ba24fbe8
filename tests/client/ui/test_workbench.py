"""The modelling loop in a real window, with real key and mouse events. Bob sees each step."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
import pytest

from oris.client.render.overlay.highlight import HIGHLIGHT_COLOR
from oris.client.render.quality import AdaptiveQuality, Quality
from tests.client.ui.driver import TIMEOUT_SECONDS, driving
from tests.client.ui.served_world import served_world, wait_for_value

pytestmark = pytest.mark.window


@pytest.fixture(autouse=True)
def cheap_frames(monkeypatch):
    monkeypatch.setattr(AdaptiveQuality, "quality", Quality(0, 0, 0.5))


@asynccontextmanager
async def open_window(role="creator"):
    async with served_world(role) as world, driving(world.ada) as window:
        yield window, world.ada, world.bob


def outline_centre(window):
    """Returns the middle of the selection's outline in the view, or None."""
    viewport = window.gui.viewport
    pixels = window.screen()[viewport.top : viewport.top + viewport.height, : viewport.width]
    ys, xs = np.nonzero(np.abs(pixels - np.multiply(HIGHLIGHT_COLOR, 255)).max(axis=2) < 3)
    return (xs.mean(), ys.mean()) if len(xs) > 20 else None


async def colours(user):
    await user.next_update()
    return [user.entities[name].color[:3] for name in ("Sheep.1", "Sheep.2")]


async def test_point_read_change_try_promote_and_undo(display):
    async with open_window() as (window, _, bob):
        assert [each["name"] for each in await bob.users()] == ["ada", "bob"]
        original = (await bob.open("Sheep::main")).text

        assert not outline_centre(window)
        await window.point_at_body("Sheep.2")
        await window.do("click 1")
        await window.see("Sheep.2", "Inspector")
        assert (await window.until(lambda: outline_centre(window)))[
            0
        ] > window.gui.viewport.width / 2

        await window.point_at("pace", "Inspector", "slider_float", across=0.25)
        await window.do("mousedown 1 mousemove_relative 60 0 mousemove_relative 200 0 mouseup 1")
        await wait_for_value(bob, "Sheep.2.pace + 0", 4)
        assert await bob.eval("Sheep.1.pace + 0") == 1

        await window.click("Edit", "Inspector")
        await window.until(lambda: window.document and window.document.box.text == original)
        await window.do("key Down End")
        await window.type("\nmarks = pase; setColor(1, 0, 0);")
        await window.do("key ctrl+Return")
        await window.see("Line 3: unknown name 'pase'", "Editor")
        await window.settled()
        assert (await bob.edits()).total == 0

        # A refusal puts the cursor on the error.
        await window.do("key Delete Delete Delete Delete")
        await window.type("7")
        await window.click("Apply to Sheep.2")
        await window.see("Applied to Sheep.2.")
        await wait_for_value(bob, "[Sheep.1.marks, Sheep.2.marks]", [0, 7])
        assert await colours(bob) == [(1, 1, 1), (1, 0, 0)]

        await window.click("Promote", "Editor")
        await wait_for_value(bob, "Sheep.1.marks", 7)
        assert await colours(bob) == [(1, 0, 0), (1, 0, 0)]
        assert (await bob.open("Sheep.2::main")).name == "Sheep::main"

        await window.do("key ctrl+u")
        await window.until(lambda: "Sheep.2::main" in window.document.box.text)
        assert (await bob.open("Sheep::main")).text == original
        await window.click("Undo", "Editor")
        await window.until(lambda: window.document.box.text == original)
        assert [each.author for each in (await bob.edits()).items] == ["ada"] * 4

        # Nothing that was typed has walked the avatar, and Esc gives the keys back to it.
        start = bob.entities["Avatar.1"].position
        assert start == (0, 0, 0)
        await window.do("key Escape keydown w")
        await window.until(lambda: bob.entities["Avatar.1"].position != start)
        await window.do("keyup w")


async def test_the_selection_is_dragged_followed_and_seen_from_above(display):
    async with open_window() as (window, _, bob):
        await window.point_at_body("Sheep.1")
        await window.do("click 1")
        await window.see("Sheep.1", "Inspector")
        await window.do("mousedown 1 mousemove_relative -- -90 0 mouseup 1")
        await window.until(lambda: bob.entities["Sheep.1"].position[0] < -3)

        def camera():
            return window.session.screen.view.camera

        await window.do("key F3")
        await bob.place("Sheep.1", (20, 0, -9))
        await window.until(lambda: np.linalg.norm(camera().eye[::2] - (20, -9)) < 13)
        middle = np.divide(window.gui.viewport[2:], 2)
        await window.until(lambda: outline_centre(window) == pytest.approx(tuple(middle), abs=25))

        await window.do("key F4")
        await window.until(lambda: camera().eye[::2] == pytest.approx((20, -9), abs=0.01))
        assert camera().axes[2] == pytest.approx((1, 0, 0), abs=0.01)

        await window.do("key F6 F2")
        await window.until(lambda: camera().axes[2][1] == -1 and camera().size == (1280, 720))
        await window.point_at_body("Sheep.2")
        await window.do("click 1")
        await window.until(lambda: window.session.controls.selection.name == "Sheep.2")
        assert (await window.until(lambda: outline_centre(window)))[
            0
        ] < 640  # And nothing covers it.


async def test_a_model_that_is_dropped_stands_where_it_fell(display, tmp_path):
    (tmp_path / "кольцо.wrl").write_text("#VRML V2.0 utf8\nShape { geometry Sphere { } }")
    async with open_window() as (window, _, bob):
        await window.point_at_body("Sheep.2")
        await window.settled()
        # xdotool cannot drag a file, so this is the call that GLFW would make.
        window.session.screen.window._on_drop(None, [str(tmp_path / "кольцо.wrl")])
        name = await window.until(lambda: window.session.controls.selection.name)
        await window.until(lambda: name in bob.entities)
        assert bob.entities[name].position == pytest.approx((2, 0.5, -6), abs=0.7)
        assert bob.entities[name].shape.parts[0].model.entry.endswith("кольцо.wrl")


async def test_text_goes_through_the_systems_clipboard_whatever_its_script(display):
    async with open_window() as (window, _, bob):
        await window.do("key ctrl+j ctrl+v")  # It is empty.
        await window.settled()
        desktop = window.session.screen.window
        desktop.copy('Sheep.1.name = "Долли Zoë";')
        await window.do("key ctrl+v Return")
        await wait_for_value(bob, "Sheep.1.name", "Долли Zoë")
        await window.type("rain")
        await window.do("key ctrl+a ctrl+c")
        await window.until(lambda: desktop.paste() == "rain")


async def test_the_consoles_commands_work_in_the_window_and_quit_closes_it(display):
    async with open_window() as (window, _, bob):
        await window.do("key ctrl+j")
        await window.type(":as Sheep.2\nmarks = 7\n")
        await wait_for_value(bob, "Sheep.2.marks", 7)
        await window.see("Sheep.2", "Inspector")
        await window.type(":quit\n")
        await asyncio.wait_for(window.showing, TIMEOUT_SECONDS)


async def test_a_double_click_opens_main_and_a_click_on_the_view_leaves_it(display):
    async with open_window() as (window, _, _):
        await window.point_at_body("Sheep.1")
        await window.do("click --repeat 2 --delay 1 1")
        await window.until(lambda: window.gui.typing)
        assert window.document.name == "Sheep.1::main"
        await window.do("mousemove 100 100 click 1")
        await window.until(lambda: not window.gui.typing)
        assert window.session.controls.selection.name == "Sheep.1"

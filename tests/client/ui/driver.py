"""This module drives a real window with real key and mouse events, and reads what it shows.

Each wait is for a condition. One that times out lists what was on the screen.
"""

import asyncio
import os
import subprocess
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from imgui_bundle import imgui
from PIL import ImageGrab

from oris.client.ui import window
from oris.client.ui.workbench.layout import DockLayout
from oris.protocol.picture import row_of
from tests.support import until

TIMEOUT_SECONDS = 40
# Each function that draws something, with which of its arguments is the value that it shows.
WIDGETS = {
    **dict.fromkeys(["button", "small_button", "text_link", "text_unformatted", "text_disabled"]),
    **dict.fromkeys(["begin_menu", "menu_item", "collapsing_header", "tree_node", "tree_node_ex"]),
    **dict.fromkeys(["selectable", "checkbox", "begin_combo", "input_int"], 1),
    **dict.fromkeys(["slider_float", "slider_int"], 1),
    "input_text_with_hint": 2,
}


class DrawnWidget(NamedTuple):
    panel: str
    kind: str
    text: str  # This is the widget's label, or its ID if it shows none.
    value: object
    box: tuple[float, float, float, float]
    disabled: bool


@contextmanager
def xvfb(width=1280, height=720):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{width}x{height}x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield f":{int(process.stdout.readline())}"
        finally:
            process.terminate()


class ImguiSpy:
    """An imgui spy records each widget that imgui draws, with its position."""

    def __init__(self):
        self.seen, self.frames, self._drawing = [], 0, []

    @contextmanager
    def watching(self):
        with ExitStack() as stack:
            for name in (*WIDGETS, "begin"):
                stack.enter_context(patch.object(imgui, name, self._recorder(name)))
            stack.enter_context(patch.object(imgui, "render", self._frame_ender(imgui.render)))
            yield self

    def find(self, text, panel=None, kind=None, *, whole=True):
        for each in self.seen:
            named = each.text == text if whole else text in each.text
            if named and panel in (None, each.panel) and kind in (None, each.kind):
                return each
        return None

    def texts(self, panel):
        return [each.text for each in self.seen if each.panel == panel]

    def _recorder(self, name):
        draw = getattr(imgui, name)

        def record(*arguments, **options):
            inside = imgui.internal.get_current_window_read()
            result = draw(*arguments, **options)
            box = (*imgui.get_item_rect_min(), *imgui.get_item_rect_max())
            label, _, widget_id = arguments[0].partition("##")
            if name.startswith("text_") and name != "text_link":
                label = arguments[0]
            text = (label or widget_id.lstrip("#")).replace("\u200b", "").strip()
            if name == "begin":
                self._drawing.append(DrawnWidget(text, "tab", text, result[0], box, False))
            elif imgui.is_item_visible() or name.startswith("begin_"):
                flags = imgui.get_current_context().current_item_flags
                disabled = bool(flags & imgui.ItemFlags_.disabled)
                value = arguments[WIDGETS[name]] if WIDGETS[name] else None
                panel = inside.root_window.name.partition("##")[0].replace("\u200b", "")
                self._drawing.append(DrawnWidget(panel, name, text, value, box, disabled))
            return result

        return record

    def _frame_ender(self, render):
        def end_frame():
            render()
            self.seen, self._drawing, self.frames = self._drawing, [], self.frames + 1

        return end_frame


class Driver:
    def __init__(self, showing, spy=None):
        self.showing = asyncio.create_task(showing)
        self.spy = spy
        self.session = None
        self.reported = []

    @property
    def workbench(self):
        return self.session.workbench

    @property
    def gui(self):
        return self.session.screen.gui

    @property
    def document(self):
        return self.workbench.editor.document

    @property
    def notices(self):
        return "\n".join(line.text for line in self.workbench.notices.lines)

    async def do(self, words, *more):
        environment = os.environ | {"LC_ALL": "C.UTF-8"}
        command = "xdotool", *words.split(), *more
        process = await asyncio.create_subprocess_exec(*command, env=environment)
        assert await process.wait() == 0

    async def type(self, text):
        for number, line in enumerate(text.split("\n")):
            await self.do("key Return " * bool(number) + "type --delay 1 --", line)

    async def until(self, condition):
        async def pause():
            assert not self.showing.done(), self.showing.result()
            await asyncio.sleep(0.01)

        def on_screen():
            return " | ".join(each.text for each in self.spy.seen) if self.spy else ""

        return await until(condition, pause, timeout=TIMEOUT_SECONDS, explain=on_screen)

    async def frames(self, count):
        wanted = self.spy.frames + count
        await self.until(lambda: self.spy.frames >= wanted)

    async def settled(self):
        """Waits until the window has handled all the input that it was sent."""
        await self.frames(1)
        await self.until(lambda: not self.gui._queue)
        await self.frames(2)

    async def see(self, text, panel=None):
        return await self.until(lambda: self.spy.find(text, panel, whole=False))

    async def point_at(self, text, panel=None, kind=None, across=0.5):
        """Moves the mouse onto a widget, once that has stopped moving."""
        await self.settled()
        before, found = None, await self.until(lambda: self.spy.find(text, panel, kind))
        while before is None or before.box != found.box:
            await self.frames(1)
            before, found = found, await self.until(lambda: self.spy.find(text, panel, kind))
        left, top, right, bottom = found.box
        await self.do(f"mousemove {left + (right - left) * across:.0f} {(top + bottom) / 2:.0f}")
        return found

    async def click(self, text, panel=None, kind=None, across=0.5):
        await self.point_at(text, panel, kind, across)
        await self.do("click 1")
        await self.settled()

    async def fill(self, name, text, panel=None):
        await self.click(name, panel, "input_text_with_hint")
        await self.do("key ctrl+a")
        await self.type(text)
        await self.settled()

    async def tab(self, title):
        await self.click(title, kind="tab", across=0.3)

    async def point_at_body(self, name, height=0.5):
        await self.settled()
        screen = self.session.screen
        row = await self.until(
            lambda: [each for each in [row_of(screen.view.picture, name)] if each is not None]
        )
        view, viewport = screen.view, screen.gui.viewport
        x, y = view.camera.project(view.picture.positions[row] + (0, height, 0))[0][0]
        await self.do(f"mousemove {viewport.left + x:.0f} {viewport.top + y:.0f}")

    def picture(self):
        return ImageGrab.grab(xdisplay=os.environ["DISPLAY"])

    def screen(self):
        return np.asarray(self.picture(), np.int16)


@asynccontextmanager
async def driving(user, size=None):
    """Opens the user's window on the display that the environment names."""

    class CapturedSession(window.WindowSession):
        async def run(self):
            driver.session = self
            await super().run()

    def sized_layout(role):
        layout = DockLayout(role)
        layout.state.size = size or layout.state.size
        return layout

    with (
        ImguiSpy().watching() as spy,
        patch.multiple(window, WindowSession=CapturedSession, DockLayout=sized_layout),
    ):
        driver = Driver(window.show(user, report=lambda event: driver.reported.append(event)), spy)
        try:
            await driver.frames(2)
            await driver.do("search --sync --name oris windowfocus --sync")
            yield driver
        finally:
            driver.showing.cancel()
            await asyncio.wait([driver.showing])

"""This module drives the workbench with no window: input events go in, a framebuffer comes out."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np

from oris.client.render.gl.context import gl_context
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay.gui import open_gui
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.windowing.input_events import KeyEvent, MouseButtonEvent, MouseMove, TextInput
from oris.client.ui.workbench.layout import DockLayout
from oris.client.ui.workbench.workbench import Workbench
from tests.client.ui.driver import Driver, ImguiSpy

NAMES = {"Return": "enter", "ctrl": "control"}


class HeadlessDriver(Driver):
    """A headless driver takes the same commands as xdotool."""

    def __init__(self, user, context, gui, spy, size, scale):
        self.selection, self.inputs, self.passed, self.pointer = Selection(), [], [], (0, 0)
        self._context, self._size, self._scale = context, size, scale
        super().__init__(self._run(user), spy)
        workbench = Workbench(user, Notices(), self.selection, DockLayout(user.role))
        self.session = SimpleNamespace(workbench=workbench, screen=SimpleNamespace(gui=gui))

    async def _run(self, user):
        while True:
            for event in user.take_events():
                self.workbench.handle_event(event)
            inputs, self.inputs = self.inputs, []
            self.passed += self.gui.frame(self.workbench, inputs, self._size, 0.1, self._scale)
            await asyncio.sleep(0.004)

    async def do(self, words):
        command, *rest = words.split()
        if command == "mousemove":
            self.pointer = float(rest[0]), float(rest[1])
            self.inputs.append(MouseMove(self.pointer, (0, 0)))
        elif command == "click":
            self.inputs += [MouseButtonEvent("left", down, self.pointer) for down in (True, False)]
        else:
            for chord in rest:
                names = [NAMES.get(name, name.lower()) for name in chord.split("+")]
                held = "control" in names, "shift" in names
                self.inputs += [KeyEvent(name, name, True, False, *held) for name in names]
                self.inputs += [KeyEvent(name, name, False) for name in reversed(names)]

    async def drag(self, start, end):
        for pixel, down in (start, True), (end, False):
            self.inputs += [MouseMove(pixel, (0, 0))]
            await self.settled()
            self.inputs += [MouseButtonEvent("left", down, pixel)]
            await self.settled()

    async def type(self, text):
        for letter in text:
            if letter == "\n":
                await self.do("key Return")
            else:
                self.inputs.append(TextInput(letter))

    def screen(self):
        target = self._context.framebuffer(self._context.renderbuffer(self._size))
        target.clear()
        self.gui.paint(target)
        pixels = np.frombuffer(target.read(components=4), np.uint8)
        return pixels.reshape(*self._size[::-1], 4)[::-1]


@asynccontextmanager
async def headless_driver(user, size=(1280, 900), scale=1.0):
    with gl_context(headless=True) as context, open_gui() as gui, ImguiSpy().watching() as spy:
        driver = HeadlessDriver(user, context, gui, spy, size, scale)
        try:
            await driver.frames(5)
            yield driver
        finally:
            driver.showing.cancel()
            await asyncio.wait([driver.showing])
            driver.workbench.close()

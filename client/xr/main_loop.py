"""This module is the frame loop of `oris join --vr`. A mirror window takes the keyboard."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import cast

import moderngl

from oris.client import User
from oris.client.devices.settings import DeviceSettings
from oris.client.render.gl.context import gl_context
from oris.client.render.gl.programs import ProgramCache
from oris.client.render.overlay.sprites import SpriteRenderer
from oris.client.ui.windowing.glfw_window import Window, open_window
from oris.client.xr.runtime import XrSession, XrSystem
from oris.client.xr.session import open_headset_session
from oris.client.xr.tracking import EyeView
from oris.protocol.events import Event

_WINDOW_SIZE = 1280, 720


async def show(
    user: User, system: XrSystem, settings: DeviceSettings, report: Callable[[Event], None]
) -> None:
    """Runs until the window is closed, the headset's user leaves, or the connection ends."""
    title, x11 = f"oris: {user.name}", sys.platform == "linux"
    with (
        open_window(title, _WINDOW_SIZE, x11=x11, min_gl_version=system.min_gl_version) as window,
        gl_context(headless=False) as context,
        closing(XrSession(system, context)) as headset,
    ):
        async with open_headset_session(user, context, settings, report) as session:
            mirror, began = _MirrorWindow(window, context), time.perf_counter()

            def draw_eye(number: int, eye: EyeView, target: moderngl.Framebuffer) -> None:
                session.draw(eye, target)
                mirror.copy(number, target)

            while not (window.closing or headset.has_ended or user.closed):
                tracking = await headset.begin_frame()
                before, began = began, time.perf_counter()
                session.advance(tracking, began - before, window.poll_events())
                headset.end_frame(draw_eye)
                if tracking is not None:
                    if window.visible:
                        window.present()
                    spent = time.perf_counter() - began
                    await asyncio.sleep(session.idle_seconds(spent, headset.period))
                if session.workbench.quitting:
                    break


class _MirrorWindow:
    """A mirror window shows both eyes' images side by side."""

    def __init__(self, window: Window, context: moderngl.Context) -> None:
        self._window = window
        self._screen = context.screen
        self._sprites = SpriteRenderer(context, ProgramCache(context))

    def copy(self, number: int, eye: moderngl.Framebuffer) -> None:
        """Copies an eye's image to its half of the window. `number` is 0 for the left eye."""
        (width, height), (eye_width, eye_height) = self._window.size, eye.size
        if not self._window.visible:
            return
        if number == 0:
            self._screen.clear(0, 0, 0, 1, viewport=(0, 0, width, height))
        scale = min(width / 2 / eye_width, height / eye_height)
        size = round(eye_width * scale), round(eye_height * scale)
        self._screen.viewport = width // 2 + (number - 1) * size[0], (height - size[1]) // 2, *size
        self._screen.use()
        self._sprites.blit(cast(moderngl.Texture, eye.color_attachments[0]))

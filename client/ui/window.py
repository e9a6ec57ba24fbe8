"""This module shows a served world in a window, with the workbench."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from oris.client import User
from oris.client.devices.settings import read_settings
from oris.client.render.builder.assets import AssetLoader
from oris.client.ui.interaction.controls import UserControls
from oris.client.ui.screen import Screen, open_screen
from oris.client.ui.session import InteractiveSession
from oris.client.ui.windowing.display import has_display, no_display_reason
from oris.client.ui.workbench.layout import DockLayout
from oris.common.errors import OrisError
from oris.protocol.events import Event
from oris.protocol.picture import Picture, row_of


async def show(user: User, *, report: Callable[[Event], None]) -> None:
    """Runs until the window is closed or the connection ends. Each event also goes to `report`."""
    if not has_display():
        raise OrisError(f"{no_display_reason()} for a window: set DISPLAY, or use --screenshot")
    assets, layout = AssetLoader(user.fetch), DockLayout(user.role)
    with closing(assets), open_screen(user.name, assets, layout.state.size) as screen:
        await WindowSession(user, screen, layout, report).run()


class WindowSession(InteractiveSession):
    """A window session runs the frame loop of a desktop window, with keyboard and mouse."""

    def __init__(
        self, user: User, screen: Screen, layout: DockLayout, report: Callable[[Event], None]
    ) -> None:
        super().__init__(user, screen.assets, layout, read_settings(), report)
        self.screen = screen
        self.controls = UserControls(user, self.sender, self.notices.info, self.selection)
        self.controls.on_double_click = self.workbench.edit_selection
        self.controls.on_drop = self.workbench.drop
        self._layout = layout
        screen.captions = self.peripherals.sprites

    async def run(self) -> None:
        window = self.screen.window
        async with self.running():
            try:
                while not (window.closing or self.workbench.quitting or self.user.closed):
                    await asyncio.sleep(self._run_frame())
            finally:
                self._layout.record_size(window.size, window.scale)

    def _run_frame(self) -> float:
        """Runs one frame, and returns the seconds to sleep before the next."""
        screen, controls = self.screen, self.controls
        seconds = screen.begin_frame()
        picture = with_predicted_avatar(self._next_picture(seconds), self.user)
        screen.process_input(self.workbench, controls, seconds)
        idle = screen.end_frame(picture, controls, self.selection)

        focused = screen.window.focused
        self.peripherals.gamepads.update(screen.window.read_joysticks(), focused=focused)
        controls.sticks = self.peripherals.gamepads.pad.axes
        if screen.view:
            talking = controls.talking and focused
            self.peripherals.advance(screen.view, seconds, talking=talking, muted=controls.muted)
        return idle


def with_predicted_avatar(picture: Picture, user: User) -> Picture:
    """Moves the user's avatar to where client-side prediction puts it.

    The avatar then answers the keys at once, without waiting for the server.
    """
    position, row = user.predicted_position(), row_of(picture, user.avatar)
    if position is None or row is None:
        return picture
    positions = picture.positions.copy()
    positions[row] = position
    return replace(picture, positions=positions)

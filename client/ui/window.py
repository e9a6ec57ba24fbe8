"""Shows a served world in a window, with the workbench round it."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from oris.client import User
from oris.client.devices.settings import read_settings
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.playback import Playback
from oris.client.render.scene.framing import row_of
from oris.client.ui.interaction.controls import UserControls
from oris.client.ui.interaction.input_sender import InputSender
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.peripherals import Peripherals
from oris.client.ui.screen import Screen, open_screen
from oris.client.ui.windowing.display import has_display, no_display_reason
from oris.client.ui.windowing.joysticks import read_devices
from oris.client.ui.workbench import DockLayout, Workbench
from oris.common.errors import OrisError
from oris.protocol.events import Event
from oris.protocol.picture import Picture


async def show(user: User, *, report: Callable[[Event], None]) -> None:
    """Runs until the window is closed or the connection ends. Each event is also reported."""
    if not has_display():
        raise OrisError(f"{no_display_reason()} for a window: set DISPLAY, or use --screenshot")
    library, layout = AssetLoader(user.fetch), DockLayout(user.role)
    with closing(library), open_screen(user.name, library, layout.state.size) as screen:
        await WindowSession(user, screen, library, layout, report).run()


class WindowSession:
    """A user at a window. No frame waits for the server."""

    def __init__(
        self,
        user: User,
        screen: Screen,
        library: AssetLoader,
        layout: DockLayout,
        report: Callable[[Event], None],
    ) -> None:
        self.screen = screen
        self._user = user
        self._assets = library
        self._layout = layout
        self._report = report
        self._notices = Notices()
        self._playback = Playback()
        self._sender = InputSender(user, self._notices.error)
        self.controls = UserControls(user, self._sender, self._notices.info)
        self.workbench = Workbench(user, self._notices, self.controls.selection, layout)
        self.controls.on_double_click = self.workbench.edit_selection
        self.controls.on_drop = self.workbench.drop
        self._peripherals = Peripherals(user, library, read_settings(), self._notices.info)
        screen.captions = self._peripherals.sprites

    async def run(self) -> None:
        sending = asyncio.create_task(self._sender.run())
        window = self.screen.window
        try:
            async with self._peripherals:
                while not (window.closing or self.workbench.quitting or self._user.closed):
                    await asyncio.sleep(self._run_frame())
            self._dispatch_events()
        finally:
            sending.cancel()
            self._layout.record_size(window.size, window.scale)
            self.workbench.close()

    def _run_frame(self) -> float:
        """Gives the seconds to rest before the next."""
        seconds = self.screen.begin_frame()
        self._notices.advance(seconds)
        self._dispatch_events()
        self.screen.process_input(self.workbench, self.controls, seconds)
        picture = with_predicted_avatar(
            self._playback.advance(self._user.pictures, seconds), self._user
        )
        idle = self.screen.end_frame(picture, self.controls, self.controls.selection)
        self._update_peripherals(seconds)
        return idle

    def _update_peripherals(self, seconds: float) -> None:
        peripherals, controls, focused = (
            self._peripherals,
            self.controls,
            self.screen.window.focused,
        )
        peripherals.gamepads.update(read_devices(), focused=focused)
        controls.sticks = peripherals.gamepads.pad.axes
        if view := self.screen.view:
            peripherals.advance(
                view, seconds, talking=controls.talking and focused, muted=controls.muted
            )

    def _dispatch_events(self) -> None:
        for event in self._user.take_events():
            self.workbench.handle_event(event)
            self._peripherals.handle_event(event)
            self._report(event)
        for problem in self._assets.take_problems():
            self._notices.error(problem)


def with_predicted_avatar(picture: Picture, user: User) -> Picture:
    """With one's own avatar where it will be, so that it answers the keys at once."""
    position, row = user.predicted_position(), row_of(picture, user.avatar)
    if position is None or row is None:
        return picture
    positions = picture.positions.copy()
    positions[row] = position
    return replace(picture, positions=positions)

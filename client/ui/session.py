"""This module holds what a session in a window and a session in a headset have in common."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from oris.client import User
from oris.client.devices.settings import DeviceSettings
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.playback import Playback
from oris.client.ui.interaction.input_sender import InputSender
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.peripherals import Peripherals
from oris.client.ui.workbench.layout import DockLayout
from oris.client.ui.workbench.workbench import Workbench
from oris.protocol.events import Event
from oris.protocol.picture import Picture


class InteractiveSession:
    """An interactive session ties a user's connection to the workbench and the peripherals.

    A subclass adds the controls and draws the frames. No frame waits for the server. Each event
    from the server also goes to `report`.
    """

    def __init__(
        self,
        user: User,
        assets: AssetLoader,
        layout: DockLayout,
        settings: DeviceSettings,
        report: Callable[[Event], None],
    ) -> None:
        self.notices, self.selection = Notices(), Selection()
        self.sender = InputSender(user, self.notices.error)
        self.peripherals = Peripherals(user, assets, settings, self.notices.info)
        self.workbench = Workbench(user, self.notices, self.selection, layout)
        self.user = user
        self._assets = assets
        self._report = report
        self._playback = Playback()

    @asynccontextmanager
    async def running(self, *loops: Awaitable[None]) -> AsyncIterator[None]:
        """Runs the sender, the peripherals and `loops` during the block, then saves the panels."""
        tasks = [asyncio.ensure_future(each) for each in (self.sender.run(), *loops)]
        try:
            async with self.peripherals:
                yield
            self._dispatch_events()
        finally:
            for task in tasks:
                task.cancel()
            self.workbench.close()

    def _next_picture(self, seconds: float) -> Picture:
        """Handles the server's events, and returns the interpolated picture for a new frame."""
        self.notices.advance(seconds)
        self._dispatch_events()
        return self._playback.advance(self.user.pictures, seconds)

    def _dispatch_events(self) -> None:
        for event in self.user.take_events():
            self.workbench.handle_event(event)
            self.peripherals.handle_event(event)
            self._report(event)
        for problem in self._assets.take_problems():
            self.notices.error(problem)

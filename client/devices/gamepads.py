"""This module tracks a user's game controllers, and sends their state to the world."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from oris.client import User
from oris.client.devices.mapping import Joystick, filter_jitter, merge_devices
from oris.client.devices.settings import ControllerMapping
from oris.protocol.intents import Pad
from oris.protocol.limits import PADS_PER_SECOND


class GamepadInput:
    """Gamepad input is the merged state of all controllers, which is sent when it changes."""

    def __init__(
        self, user: User, mappings: Sequence[ControllerMapping], notify: Callable[[str], None]
    ) -> None:
        self.pad = Pad()
        self._user = user
        self._mappings = mappings
        self._notify = notify
        self._connected: Counter[str] = Counter()  # Counts by name, since two may be alike.
        self._changed = asyncio.Event()

    def update(self, devices: Sequence[Joystick], *, focused: bool) -> None:
        """Takes one frame's readings. Unless the window is `focused`, all are at rest."""
        connected = Counter(device.name for device in devices)
        for name in connected - self._connected:
            self._notify(f"{name} is connected.")
        for name in self._connected - connected:
            self._notify(f"{name} was unplugged.")
        self._connected = connected
        pad = filter_jitter(merge_devices(devices if focused else (), self._mappings), self.pad)
        if pad != self.pad:
            self.pad = pad
            self._changed.set()

    async def run(self) -> None:
        """Sends the latest state at a limited rate, until cancelled or disconnected."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            if not self._user.why_not("act"):
                await self._user.pad(self.pad.axes, self.pad.buttons)
            await asyncio.sleep(1 / PADS_PER_SECOND)

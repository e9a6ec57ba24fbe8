"""This module sends a user's input to the server without blocking the frame."""

import asyncio
from collections.abc import Awaitable, Callable

from oris.client import User
from oris.common.errors import OrisError
from oris.protocol.intents import Click, Drag, Key, Move, Sense
from oris.protocol.picture import Vector

STEERING_INTERVAL = 1 / 30  # Moves and drags are sent at most once in this many seconds.


class InputSender:
    """An input sender queues intents in order, and coalesces those that change every frame.

    The controls set `move` and `drag` as often as they like, and only the latest of each is sent.
    """

    def __init__(self, user: User, on_error: Callable[[str], None]) -> None:
        self.move: Move | None = None
        self.drag: Drag | None = None
        self._user = user
        self._on_error = on_error
        self._queue: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()
        self.enqueue = self._queue.put_nowait
        self._placement: tuple[str, Vector] | None = None
        self._interest_point: Vector | None = None
        self._sent_move: Move | None = None
        self._since_steering = STEERING_INTERVAL
        self._steering_queued = False

    def send(self, intent: Key | Click | Sense) -> None:
        match intent:
            case Key(key, down):
                self.enqueue(lambda: self._user.key(key, down))
            case Click(target):
                self.enqueue(lambda: self._user.click(target))
            case Sense(target, sensor, event, values):
                self.enqueue(lambda: self._user.sense(target, sensor, event, values))

    def look_from(self, point: Vector | None) -> None:
        """Sets the interest point, round which a user with no body sees a large world."""
        if point != self._interest_point:
            self._interest_point = point
            self.enqueue(lambda: self._user.look_from(self._interest_point))

    def place(self, target: str, to: Vector) -> None:
        """Moves an object directly. A placement that is still unsent is replaced."""
        if self._placement is None:
            self.enqueue(self._send_placement)
        self._placement = target, to

    def assume_move(self, move: Move | None) -> None:
        """Records the move that the body is already making. With None, the next is always sent."""
        self.move = self._sent_move = move

    def advance(self, seconds: float) -> None:
        """Advances the clock, and queues a changed move or drag once it is due."""
        self._since_steering += seconds
        changed = self.move != self._sent_move or self.drag is not None
        if changed and self._since_steering >= STEERING_INTERVAL and not self._steering_queued:
            self._steering_queued, self._since_steering = True, 0.0
            self.enqueue(self._send_steering)

    async def run(self) -> None:
        """Sends what is queued, until cancelled."""
        while True:
            send = await self._queue.get()
            try:
                await send()
            except OrisError as error:
                self._on_error(str(error))

    async def _send_placement(self) -> None:
        placement, self._placement = self._placement, None
        if placement is not None:
            await self._user.place(*placement)

    async def _send_steering(self) -> None:
        move, drag = self.move, self.drag
        self._steering_queued, self.drag = False, None
        if move is not None and move != self._sent_move:
            self._sent_move = move
            await self._user.move(move.velocity, move.yaw, move.flying)
        if drag is not None:
            await self._user.drag(drag.target, drag.to)

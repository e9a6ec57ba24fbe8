"""A user's tie to the server, which outlasts any one connection."""

import asyncio
import itertools
import random
from collections.abc import Callable

from msgspec import structs

from oris.client.connection import Connection
from oris.client.downloads import Downloader
from oris.client.held_input import HeldInput
from oris.client.prediction import Predictor
from oris.client.replica import Replica
from oris.common.errors import OrisError
from oris.protocol.errors import Denied, ProtocolError, check_answer
from oris.protocol.events import Answer, Embodied
from oris.protocol.intents import Key, Move, Pad
from oris.protocol.limits import MAX_OPEN_REQUESTS
from oris.protocol.links import Link
from oris.protocol.messages import (
    Chunk,
    ClientMessage,
    Delta,
    Hello,
    Keyframe,
    Look,
    Missing,
    Pace,
    Request,
    Ticket,
    Timeline,
    Welcome,
)
from oris.protocol.panels import Panel, Panels
from oris.protocol.roles import Role
from oris.protocol.wire import denial, printable, read_server_message, write_client_message

JOIN_SECONDS = 60.0
RECONNECT_SECONDS = 120.0  # Longer than the server's grace, which starts anew if it restarts.
_FIRST_RETRY_SECONDS = 0.05
_MAX_RETRY_SECONDS = 2.0


class OutcomeUnknown(OrisError):
    """The connection ended between a request and its answer."""


class Session:
    def __init__(self, link: Link, hello: Hello) -> None:
        self.link = link
        self.role: Role = "spectator"
        self.pace = Pace()
        self.timeline: Timeline | None = None
        self.panels: tuple[Panel, ...] = ()
        self.replica = Replica()
        self.held_input = HeldInput()
        self.predictor = Predictor()
        self.downloads = Downloader(self.connected)
        self.end_reason: OrisError | None = None  # Why it has ended for good.
        self._hello = hello
        self._now = asyncio.get_running_loop().time
        self._connection: Connection | None = None  # The latest, however far it has got.
        self._welcomed: Connection | None = None  # The same, from `Welcome` until it is read out.
        self._round_trip = 0.0
        self._task: asyncio.Task[None] | None = None
        self._request_numbers = itertools.count(1)
        self._request_limit = asyncio.Semaphore(MAX_OPEN_REQUESTS)
        self._answers: dict[int, Answer | None] = {}  # None until it comes.
        self._changed = asyncio.Event()

    @property
    def is_connected(self) -> bool:
        return self._welcomed is not None and self._welcomed.closed is None

    async def open(self) -> None:
        def arrived() -> bool:
            embodied = self.role == "spectator" or self.replica.body is not None
            return embodied and bool(self.replica.pictures)

        self._connection = await Connection.open(self.link)
        self._task = asyncio.create_task(self._run(self._connection))
        try:
            async with asyncio.timeout(JOIN_SECONDS):
                await self.wait_until(arrived)
        except TimeoutError:
            raise OrisError(f"the server showed no world in {JOIN_SECONDS:g} seconds") from None

    async def close(self) -> None:
        self._end(OrisError("you have left the world"))
        try:
            if self._connection:
                await self._connection.close()
        finally:
            if self._task:
                self._task.cancel()
                await asyncio.wait([self._task])
        await self.downloads.finish()
        if self._task and not self._task.cancelled():
            self._task.result()

    async def wait_until(self, condition: Callable[[], bool]) -> None:
        """Raises the reason if the line ends first."""
        while not condition():
            if self.end_reason:
                raise type(self.end_reason)(*self.end_reason.args)
            self._changed.clear()
            await self._changed.wait()

    async def connected(self) -> Connection:
        """Waits out a drop."""
        await self.wait_until(lambda: self.is_connected and not self.end_reason)
        assert self._welcomed is not None
        return self._welcomed

    # Sending.

    async def send(self, message: ClientMessage) -> None:
        self._check(message)
        await (await self.connected()).send(message)

    async def send_held(self, message: Move | Key | Pad | Look) -> None:
        """Never waits out a drop, since the stance is restated after one."""
        self._check(message)
        self.held_input.record(message)
        if isinstance(message, Move):
            self.predictor.steer(message, self._now())
        if self.is_connected or self.end_reason:
            connection = await self.connected()
            try:
                await connection.send(message)
            except OrisError:
                if not connection.dropped:
                    raise

    async def request(
        self, numbered: Callable[[int], Request], connection: Connection | None = None
    ) -> Answer:
        """Raises `CodeError`, `RunError`, `Denied` or `OutcomeUnknown`. It is never sent twice."""
        self._check(numbered(1))
        async with self._request_limit:
            over = connection or await self.connected()
            over.require_open()
            number = next(self._request_numbers)
            self._answers[number] = None
            try:
                await over.send(numbered(number))
                await self.wait_until(
                    lambda: bool(self._answers[number]) or self._welcomed is not over
                )
            except OrisError:
                if not (over.closed or self.end_reason):
                    raise
            finally:
                answer = self._answers.pop(number)
        if answer is None:
            raise OutcomeUnknown(
                f"{self.end_reason or over.closed}; "
                "no answer came, so the request's outcome is unknown"
            )
        return check_answer(answer)

    def _check(self, message: ClientMessage) -> None:
        if reason := denial(self.role, message):
            raise Denied(reason)
        write_client_message(message)

    # Staying connected.

    async def _run(self, connection: Connection) -> None:
        try:
            await self._run_connection(connection)
            while connection.dropped and self._hello.ticket and not self.end_reason:
                self.held_input.note_drop()
                connection = await self._reconnect(connection)
            connection.require_open()
        except OrisError as error:
            self._end(error)
        finally:
            self._end(OrisError("the client failed"))

    async def _reconnect(self, lost: Connection) -> Connection:
        """Tries until a connection is welcomed or refused, and gives that once it has ended."""
        deadline, pause = self._now() + RECONNECT_SECONDS, _FIRST_RETRY_SECONDS
        obstacle = lost.closed
        while self._now() < deadline:
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))  # Lest all come back at once.
            pause = min(2 * pause, _MAX_RETRY_SECONDS)
            try:
                connection = self._connection = await Connection.open(self.link)
            except OrisError as error:
                obstacle = str(error)
                continue
            if await self._run_connection(connection) or not connection.dropped:
                return connection
        raise OrisError(f"gave up reconnecting after {RECONNECT_SECONDS:g} seconds: {obstacle}")

    async def _run_connection(self, connection: Connection) -> bool:
        """Until the connection ends. Says whether it was ever welcomed."""
        reason, was_welcomed = "the client failed", False
        try:
            await self._handshake(connection)
            was_welcomed = True
            if self._hello.ticket:
                await connection.send(*self.held_input.messages_to_resend())
            while True:
                self._receive(await connection.receive(), connection)
        except ProtocolError as error:
            reason = f"the server broke the protocol: {printable(str(error))}"
        except OrisError as error:
            reason = str(error)
        finally:
            connection.abort(reason)
            self._welcomed = None
            self.downloads.interrupt()
            self._changed.set()
        return was_welcomed

    async def _handshake(self, connection: Connection) -> None:
        began = self._now()
        await connection.send(structs.replace(self._hello, key=self.link.key))
        welcome = read_server_message(await connection.receive())
        if not isinstance(welcome, Welcome):
            raise ProtocolError("Welcome must come first, and once")
        self.role, self._welcomed, self._round_trip = welcome.role, connection, self._now() - began
        self.replica.forget_epoch()  # The server may have been restarted.
        self.timeline, self.panels = None, ()
        self._changed.set()

    def _end(self, reason: OrisError) -> None:
        self.end_reason = self.end_reason or reason
        self._changed.set()

    # Receiving.

    def _receive(self, data: bytes | str, connection: Connection) -> None:
        match message := read_server_message(data):
            case Welcome():
                raise ProtocolError("Welcome must come first, and once")
            case Keyframe() | Delta():
                self.replica.update(message)
                self._predict(connection)
            case list():
                self.replica.add_news(message, len(data))
            case Embodied():
                self._set_body(message)
                self._predict(connection)
            case Ticket():
                self._hello = structs.replace(self._hello, ticket=message.ticket)
            case Pace():
                self.pace = message
                self.predictor.set_rate(0.0 if message.paused else message.speed, self._now())
            case Timeline():
                self.timeline = message
            case Panels():
                self.panels = message.panels
            case Answer() if message.request in self._answers:  # Its caller may have given up.
                self._answers[message.request] = message
            case Chunk() | Missing():
                self.downloads.receive(message)
                return
        self._changed.set()

    def _set_body(self, body: Embodied) -> None:
        before, self.replica.body = self.replica.body, body
        if before is not None and before.agent != body.agent:  # The world has stopped both bodies.
            self.held_input.move = None
            self.predictor.steer(Move((0.0, 0.0, 0.0)), self._now())

    def _predict(self, connection: Connection) -> None:
        if position := self.replica.avatar_position():
            round_trip = connection.round_trip or self._round_trip
            world_time = self.replica.pictures[-1].time
            self.predictor.observe(position, world_time, round_trip, self._now())
        else:
            self.predictor.reset()

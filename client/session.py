"""This module keeps a user's session with a server alive across any number of connections."""

import asyncio
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec

from msgspec import structs

from oris.client.connection import Connection
from oris.client.downloads import Downloader
from oris.client.held_input import HeldInput
from oris.client.prediction import Predictor
from oris.client.replica import Replica
from oris.common.control_chars import printable
from oris.common.errors import OrisError
from oris.protocol.client_message import ClientMessage, Request, why_denied
from oris.protocol.errors import Denied, ProtocolError, check_answer
from oris.protocol.events import Answer, Embodied
from oris.protocol.intents import Key, Move, Pad
from oris.protocol.limits import MAX_OPEN_REQUESTS
from oris.protocol.links import Link
from oris.protocol.messages import (
    Chunk,
    Delta,
    Hello,
    Keyframe,
    Look,
    Missing,
    Pace,
    Ticket,
    Timeline,
    Welcome,
)
from oris.protocol.panels import Panel, Panels
from oris.protocol.roles import Role
from oris.protocol.wire import read_server_message, write_client_message

JOIN_SECONDS = 60.0  # Joining fails if the first picture takes longer than this.

P = ParamSpec("P")


@dataclass(frozen=True)
class RetryPolicy:
    """A retry policy says when a session reconnects, with exponential backoff and jitter."""

    timeout: float = 120.0  # Seconds to keep trying: longer than the server keeps an avatar.
    first_delay: float = 0.05
    max_delay: float = 2.0
    after_close: bool = False  # Reconnect even after a deliberate close, unless it is a denial.

    def applies_to(self, ended: Connection) -> bool:
        return ended.dropped or (self.after_close and not ended.denied)


class OutcomeUnknown(OrisError):
    """An unknown outcome means that the connection ended between a request and its answer."""


class Session:
    """A session sends a user's messages, applies the server's, and reconnects after a drop.

    It resumes with the server's latest ticket, so the user keeps their avatar.
    """

    def __init__(self, link: Link, hello: Hello, retry: RetryPolicy) -> None:
        self.link = link
        self.role: Role = "spectator"
        self.pace = Pace()
        self.timeline: Timeline | None = None
        self.panels: tuple[Panel, ...] = ()
        self.replica = Replica()
        self.held_input = HeldInput()
        self.predictor = Predictor()
        self.downloads = Downloader(self.connected)
        self.end_reason: OrisError | None = None  # Why the session has ended for good.
        self._hello = hello
        self._retry = retry
        self._now = asyncio.get_running_loop().time
        self._connection: Connection | None = None  # The latest connection, in any state.
        self._welcomed: Connection | None = None  # That connection, only while it is welcomed.
        self._round_trip = 0.0  # The handshake's, which is used until a ping has been answered.
        self._task: asyncio.Task[None] | None = None
        self._request_numbers = itertools.count(1)
        self._request_limit = asyncio.Semaphore(MAX_OPEN_REQUESTS)
        self._answers: dict[int, Answer | None] = {}  # By request; None until the answer comes.
        self._changed = asyncio.Event()  # It wakes `wait_until` to test its condition again.

    @property
    def is_connected(self) -> bool:
        return self._welcomed is not None and self._welcomed.closed is None

    async def open(self) -> None:
        """Connects, and returns once the first picture and the user's avatar are known."""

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
            self._task.result()  # This raises any unexpected error that ended the task.

    async def wait_until(self, condition: Callable[[], object]) -> None:
        """Waits until the condition holds. If the session ends first, raises the reason."""
        while not condition():
            if self.end_reason:
                raise type(self.end_reason)(*self.end_reason.args)  # Each waiter gets a copy.
            self._changed.clear()
            await self._changed.wait()

    async def connected(self) -> Connection:
        """Returns the open connection, and first waits for a reconnection if need be."""
        await self.wait_until(lambda: self.is_connected and not self.end_reason)
        assert self._welcomed is not None
        return self._welcomed

    # Sending.

    async def send(self, message: ClientMessage) -> None:
        self._check(message)
        await (await self.connected()).send(message)

    async def send_held(self, message: Move | Key | Pad | Look) -> None:
        """Sends input that holds until it is changed.

        It never waits for a reconnection, since held input is sent again after one.
        """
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
        self, kind: Callable[Concatenate[int, P], Request], *args: P.args, **kwargs: P.kwargs
    ) -> Answer:
        """Sends a request of class `kind`, with the arguments as its fields after the number."""
        return await self.send_request(kind(1, *args, **kwargs))  # The 1 is replaced when sent.

    async def send_request(self, request: Request, connection: Connection | None = None) -> Answer:
        """Gives the request the next number, sends it at most once, and returns its answer.

        Raises `CodeError`, `RunError`, `Denied` or `OutcomeUnknown`.
        """
        self._check(request)
        async with self._request_limit:
            used = connection or await self.connected()
            used.require_open()
            number = next(self._request_numbers)
            self._answers[number] = None
            try:
                await used.send(structs.replace(request, request=number))
                await self.wait_until(lambda: self._answers[number] or self._welcomed is not used)
            except OrisError:
                if not (used.closed or self.end_reason):
                    raise
            finally:
                answer = self._answers.pop(number)
        if answer is None:
            reason = self.end_reason or used.closed
            raise OutcomeUnknown(f"{reason}; no answer came, so the request's outcome is unknown")
        return check_answer(answer)

    def _check(self, message: ClientMessage) -> None:
        """Raises here what the server would deny the message for, or close the connection for."""
        if reason := why_denied(self.role, message):
            raise Denied(reason)
        write_client_message(message)  # Encoding validates it.

    # Staying connected.

    async def _run(self, connection: Connection) -> None:
        try:
            await self._run_connection(connection)
            while self._retry.applies_to(connection) and self._hello.ticket and not self.end_reason:
                self.held_input.note_drop()
                connection = await self._reconnect(connection)
            connection.require_open()
        except OrisError as error:
            self._end(error)
        finally:
            self._end(OrisError("the client failed"))  # It counts only if no reason was given.

    async def _reconnect(self, lost: Connection) -> Connection:
        """Retries until a connection is welcomed or refused, and returns it once it has ended."""
        retry, last_error = self._retry, lost.closed
        deadline = self._now() + retry.timeout
        delay = retry.first_delay if lost.dropped else retry.max_delay
        while self._now() < deadline:
            await asyncio.sleep(delay * random.uniform(0.5, 1.5))  # Jitter spreads a crowd.
            delay = min(2 * delay, retry.max_delay)
            try:
                connection = self._connection = await Connection.open(self.link)
            except OrisError as error:
                last_error = str(error)
                continue
            if await self._run_connection(connection) or not retry.applies_to(connection):
                return connection
        raise OrisError(f"gave up reconnecting after {retry.timeout:g} seconds: {last_error}")

    async def _run_connection(self, connection: Connection) -> bool:
        """Handles a connection until it ends, and returns whether it was ever welcomed."""
        reason, was_welcomed = "the client failed", False
        try:
            await self._handshake(connection)
            was_welcomed = True
            if self._hello.ticket:  # Only a reconnection has a ticket.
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
            case list():  # A batch of news.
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
        if before is not None and before.agent != body.agent:  # A take-over stops both bodies.
            self.held_input.move = None
            self.predictor.steer(Move((0.0, 0.0, 0.0)), self._now())

    def _predict(self, connection: Connection) -> None:
        if position := self.replica.avatar_position():
            round_trip = connection.round_trip or self._round_trip
            world_time = self.replica.pictures[-1].time
            self.predictor.observe(position, world_time, round_trip, self._now())
        else:
            self.predictor.reset()

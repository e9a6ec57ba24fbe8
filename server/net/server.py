"""This module has the server, which connects the parts of this package and admits users by key."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import Self

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from oris.common.errors import OrisError
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Event
from oris.protocol.links import Link, is_loopback
from oris.protocol.messages import SERVER_FAILED, WRONG_KEY, Hello, Pace
from oris.protocol.roles import Role
from oris.protocol.wire import read_hello
from oris.server.net.endpoints import HttpEndpoints
from oris.server.net.handler import ConnectionHandler, ServerContext
from oris.server.net.host_controls import HostControls, OnPace
from oris.server.net.keys import ROLES, RoleKeys
from oris.server.net.listener import close_connection, listen
from oris.server.net.loop import ServerLoop
from oris.server.net.metrics import Metrics
from oris.server.net.slots import ConnectionRejected, UserSlots
from oris.server.net.tls import TlsIdentity, ephemeral
from oris.server.net.uploads import UploadReceiver
from oris.server.world.simulation import ServedWorld

HELLO_SECONDS = 10.0


class Server:
    """A server serves `world` for the length of an `async with` block, or until its program exits.

    `report` is given what the operator should see: the events for the host, every failure, and
    public speech. `on_keys` is given the keys when the host renews one; if it raises `OrisError` or
    `OSError`, the old key stays. `on_pace` is told how the host has set the clock, before the host
    is answered. Beyond loopback, a server given no `tls` makes a certificate that lasts for this
    run.
    """

    _allowed_roles = ROLES
    _loop_class = ServerLoop

    def __init__(
        self,
        world: ServedWorld,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        report: Callable[[Event], None] = lambda event: None,
        keys: Mapping[Role, str] | None = None,
        on_keys: Callable[[Mapping[Role, str]], None] = lambda keys: None,
        tls: TlsIdentity | None = None,
        paused: bool = False,
        speed: float = 1.0,
        on_pace: OnPace = lambda paused, speed: None,
    ) -> None:
        self.port = port  # Once the server listens, this is the port that it got.
        self._world = world
        self._host = host
        self._tls = tls or (None if is_loopback(host) else ephemeral())
        self._keys = RoleKeys(keys)
        metrics = Metrics(world.gauges)
        slots = UserSlots(world, self._keys, metrics)
        self._loop = loop = self._loop_class(world, slots, metrics, report, Pace(paused, speed))
        controls = HostControls(loop, slots, self._keys, on_keys, on_pace)
        uploads = UploadReceiver(slots, metrics)
        self._context = ServerContext(
            world, slots, loop, controls, uploads, metrics, self._read_file
        )
        self._listening = AsyncExitStack()
        self._serving: asyncio.Task[None] | None = None
        self._close_frame: tuple[int, str] | None = None  # The code and reason, once it stops.

    @property
    def keys(self) -> dict[Role, str]:
        return dict(self._keys.by_role)

    @property
    def links(self) -> dict[Role, str]:
        """Returns the link for each role that may join. There are none until the server listens."""
        if self._serving is None:
            return {}
        fingerprint = self._tls.fingerprint if self._tls else ""
        return {
            role: Link(self._host, self.port, key, fingerprint).text
            for role, key in self._keys.by_role.items()
            if role in self._allowed_roles
        }

    async def __aenter__(self) -> Self:
        if self._serving is not None:
            raise OrisError("a server can be started only once")
        endpoints = HttpEndpoints(self._loop, self._context.slots, self._context.metrics)
        ssl_context = self._tls.context if self._tls else None
        listening = listen(self._handle_connection, endpoints, self._host, self.port, ssl_context)
        self._host, self.port = await self._listening.enter_async_context(listening)
        self._context.slots.restore()
        self._serving = asyncio.create_task(self._serve())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._loop.stop()
        await self.wait_closed()

    async def wait_closed(self) -> None:
        """Waits until the server has stopped, and raises any fault of the world or of `report`."""
        if self._serving is None:
            raise OrisError("the server has not been started")
        await asyncio.shield(self._serving)

    async def _read_file(self, sha256: str) -> bytes | None:
        return self._world.asset_bytes(sha256)

    async def _serve(self) -> None:
        close_frame = SERVER_FAILED, "the server failed"
        async with self._listening:
            try:
                await self._loop.run()
                reason = "the server has stopped"
                if (status := self._world.exit_status) is not None:
                    reason = f"the world has ended, with exit status {status}"
                close_frame = CloseCode.GOING_AWAY, reason
            finally:
                self._close_frame = close_frame
                await self._context.slots.close(*close_frame)
                await self._context.uploads.close()

    async def _handle_connection(self, websocket: ServerConnection) -> None:
        try:
            hello = await _receive_hello(websocket)
            role = self._keys.role_of(hello.key)
            if role is None or role not in self._allowed_roles:
                raise ConnectionRejected(WRONG_KEY, "the link's key is wrong, or out of date")
            if self._close_frame:
                raise ConnectionRejected(*self._close_frame)
            await ConnectionHandler(websocket, self._context, hello, role).run()
        except (ConnectionRejected, ProtocolError) as error:
            code = (
                error.code if isinstance(error, ConnectionRejected) else CloseCode.POLICY_VIOLATION
            )
            self._context.metrics.refusals.labels(int(code)).inc()
            await close_connection(websocket, code, str(error))
        except ConnectionClosed:
            return


async def _receive_hello(websocket: ServerConnection) -> Hello:
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            return read_hello(await websocket.recv())
    except TimeoutError:
        raise ProtocolError(f"no Hello came in {HELLO_SECONDS:g} seconds") from None

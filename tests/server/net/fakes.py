"""This module has test doubles: a scripted world, a bare client and a scripted server."""

import asyncio
import hashlib
import re
import socket
import ssl
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from oris.protocol.client_message import Request
from oris.protocol.codec.delta import Encoder
from oris.protocol.events import EVERYONE, Answer, Embodied, Plotted
from oris.protocol.intents import (
    Inquire,
    Join,
    Leave,
    Move,
    Release,
    Seek,
    TakeOver,
    Undo,
    Uploaded,
)
from oris.protocol.limits import KIB
from oris.protocol.links import Link
from oris.protocol.messages import VERSION, Hello, Keyframe, Welcome
from oris.protocol.picture import Asset, Ground, Part, Picture, Shape, SpaceBounds
from oris.protocol.plots import PlotHistory
from oris.protocol.serialisation import pack
from oris.protocol.wire import read_server_message
from oris.server.net.interest import MIN_CELL_METRES
from tests.support import until

BALL = Shape((Part("sphere", (0.5,)),))
TERRAIN = Shape((Part("box", (2000, 1, 2000)),))
GRASS = Ground(1, np.eye(4, dtype=np.uint8), (0, 0, 0, 1), (1, 1, 1, 1))


def updates_sent(server):
    return float(re.search(r"(?m)^oris_updates_total (.*)", server._context.metrics.text())[1])


class FakeWorld:
    """A ball that rolls a metre a cycle, and avatars. A cycle takes two calls of `advance`."""

    def __init__(self):
        self.clock = 0
        self.step_seconds = 1 / 30
        self.exit_status = None
        self.ball = "Ball.1"
        self.epoch = 0
        self.timeline = None
        self.plots = PlotHistory()
        self.last_user = 0
        self.inputs = []
        self.events = []
        self.files = {}
        self.grounds = ()
        self.scripts = {}  # Text to a function of the user and the request's number.
        self.each_cycle = lambda: None
        self._queue = []
        self._avatars = {}
        self._in_cycle = False

    def post(self, user, input):
        self._queue.append((user, input))

    def advance(self, fuel):
        self._in_cycle = not self._in_cycle
        if self._in_cycle:
            self._apply_inputs()
        else:
            self.clock += 1
            self.each_cycle()
        return not self._in_cycle

    def apply_inputs(self, fuel):
        assert not self._in_cycle
        self._apply_inputs()
        return True

    def continue_jobs(self):
        return False

    def present_users(self):
        return list(self._avatars)

    def gauges(self):
        return {"objects": 1 + len(self._avatars)}

    def heard(self, kind):
        return [input for _, input in self.inputs if isinstance(input, kind)]

    def take_events(self):
        events, self.events = self.events, []
        for _, event in events:
            if isinstance(event, Plotted):
                self.plots.add(event.chart, event.series, [(event.clock, event.value)])
        return events

    def curves(self):
        return self.plots.curves()

    def panels(self):
        return {EVERYONE: ()}

    def asset_bytes(self, sha256):
        return self.files.get(sha256)

    def add_asset(self, files):
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        self.files |= {hashes[name]: data for name, data in files.items()}
        return Asset(next(iter(files)), tuple(hashes.items()))

    def picture(self):
        assert not self._in_cycle
        rows = 1 + len(self._avatars)
        avatars = self._avatars.values()
        return Picture(
            clock=self.clock,
            time=self.clock * self.step_seconds,
            serials=np.array([1, *(1 + user for user in self._avatars)]),
            positions=np.array([(self.clock, 0, 0), *(at for _, at in avatars)], float),
            orientations=np.tile((0.0, 0.0, 0.0, 1.0), (rows, 1)),
            scales=np.full(rows, 2.0),
            colors=np.tile(np.array([255, 0, 51, 255], np.uint8), (rows, 1)),
            shape_ids=np.ones(rows, np.int64),
            names=[self.ball, *(f"Avatar.{user}" for user in self._avatars)],
            labels={row: name for row, (name, _) in enumerate(avatars, 1)},
            shapes={1: BALL},
            grounds=self.grounds,
        )

    def _apply_inputs(self):
        queue, self._queue = self._queue, []
        self.inputs += queue
        for user, input in queue:
            self._apply(user, input)

    def _apply(self, user, input):
        match input:
            case Join():
                self._avatars[user] = input.name, (0, 0, 0)
                self.last_user = user
                self.events.append((user, Embodied(f"Avatar.{user}")))
            case Leave():
                del self._avatars[user]
            case Move():
                self._avatars[user] = self._avatars[user][0], input.velocity
            case TakeOver() | Release():
                agent = input.target if isinstance(input, TakeOver) else None
                self.events.append((user, Embodied(f"Avatar.{user}", agent)))
                self.events.append((user, Answer(input.request)))
            case Uploaded():
                self.events.append((user, Answer(input.request, f"uploads/{input.files[0][0]}")))
            case Inquire() | Undo() | Seek():
                self.events.append((user, Answer(input.request, repr(input), "undone")))
            case _ if isinstance(input, Request):
                script = self.scripts.get(input.text, lambda _, number: Answer(number, input.text))
                if answer := script(user, input.request):
                    self.events.append((user, answer))


class LargeFakeWorld(FakeWorld):
    """A terrain, and a herd that wanders over 10 by 10 cells. An avatar goes where it steers."""

    def __init__(self, count=2500, side=10 * MIN_CELL_METRES):
        super().__init__()
        self._random = np.random.default_rng(0)
        self.herd = self._random.uniform(0, side, (count, 3)) * (1, 0, 1)
        self.serials = 100 + np.arange(count)
        self.each_cycle = self._wander

    def _wander(self):
        self.herd += self._random.normal(0, 3, self.herd.shape) * (1, 0, 1)
        self.serials[self.clock % len(self.serials)] = (
            self.serials.max() + 1
        )  # One row gets a new body.

    def picture(self):
        few = super().picture()
        count, rows = len(self.herd), len(self.herd) + len(few.serials)
        return replace(
            few,
            serials=np.concatenate([self.serials, few.serials]),
            positions=np.concatenate([self.herd, few.positions]),
            orientations=np.tile((0.0, 0.0, 0.0, 1.0), (rows, 1)),
            scales=np.ones(rows),
            colors=np.full((rows, 4), 255, np.uint8),
            shape_ids=np.where(np.arange(rows) == count, 2, 1),
            names=[*(f"Gnu.{serial}" for serial in self.serials), "Terrain.1", *few.names[1:]],
            labels={count + row: label for row, label in few.labels.items()},
            shapes={1: BALL, 2: TERRAIN},
            grounds=(GRASS,),
            space=SpaceBounds(1280, 1280, False),
        )


def noise(seed, size):
    levels = np.random.default_rng(seed).integers(0, 256, (size // KIB, KIB), np.uint8)
    return (Ground(1, levels, (0, 0, 0, 1), (1, 1, 1, 1)),)


def enlarge_updates(world):
    """Makes every update 100 KiB."""
    world.each_cycle = lambda: setattr(world, "grounds", noise(world.clock, 100 * KIB))


async def pass_cycles(world, count):
    goal = world.clock + count
    await until(lambda: world.clock >= goal)


def trusting_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@asynccontextmanager
async def bare_client(link, *, hello=True, name="bare", ticket="", **options):
    """A WebSocket with a small window, so that the server soon feels it when it stops reading."""
    link = Link.parse(link)
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    sock.connect((link.host, link.port))
    options = {"max_size": None, "max_queue": None, "ping_interval": None, **options}
    if link.fingerprint:
        options["ssl"] = trusting_context()
    scheme = "wss" if link.fingerprint else "ws"
    websocket = await connect(f"{scheme}://{link.address}/", sock=sock, **options)
    try:
        if hello:
            await websocket.send(pack(Hello(VERSION, link.key, name, ticket=ticket)))
        yield websocket
    finally:
        websocket.transport.abort()


async def receive(websocket, kind):
    """The next message of this kind."""
    while not isinstance(message := read_server_message(await websocket.recv()), kind):
        pass
    return message


async def closing_frame(websocket):
    with pytest.raises(ConnectionClosed) as closing:
        await receive(websocket, ())
    return closing.value.rcvd


@asynccontextmanager
async def scripted_server(script, **options):
    """Gives a link to a server that welcomes a spectator, and then runs `script` on the socket."""

    async def attend(websocket):
        await websocket.recv()
        encoder = Encoder()
        encoder.push(FakeWorld().picture())
        await websocket.send(pack(Welcome("spectator")))
        await websocket.send(pack(Keyframe(encoder.keyframe())))
        await script(websocket)
        await websocket.wait_closed()

    async with serve(attend, "127.0.0.1", 0, **options) as server:
        yield Link(*server.sockets[0].getsockname(), "key").text


class TcpProxy:
    """Stands between clients and a server on loopback, where a test can cut them off."""

    def __init__(self, server):
        self.server = server
        self.blocked = False
        self.carried = bytearray()  # From the clients.
        self._near, self._far = [], []

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._carry, "127.0.0.1", 0)
        self._links = self.server.links
        return self

    async def __aexit__(self, *exception):
        self._listener.close()
        self.cut()

    def link(self, role):
        port = self._listener.sockets[0].getsockname()[1]
        return replace(Link.parse(self._links[role]), port=port).text

    def cut(self, *, block=False, server_knows=True):
        self.blocked = block
        for writer in self._near + (self._far if server_knows else []):
            writer.transport.abort()

    async def _carry(self, reader, writer):
        self._near.append(writer)
        with suppress(OSError):
            if not self.blocked:
                far_reader, far_writer = await asyncio.open_connection(
                    "127.0.0.1", self.server.port
                )
                self._far.append(far_writer)
                outward = asyncio.create_task(self._pump(reader, far_writer, self.carried))
                await self._pump(far_reader, writer, bytearray())
                outward.cancel()
                far_writer.close()
        writer.close()

    async def _pump(self, reader, writer, record):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                record += data
                if not writer.is_closing():
                    writer.write(data)

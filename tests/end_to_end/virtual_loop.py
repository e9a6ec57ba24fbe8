"""An event loop with no sockets and no physical time, whose network a test can break."""

import asyncio
import errno
from collections import deque
from types import SimpleNamespace

_TURN_SECONDS = 1e-5  # Time passes even for a task that never sleeps.
PORT = 4000


class Endpoint(asyncio.Transport):
    """One end of a connection. What it writes arrives whole and in order, but late."""

    def __init__(self, loop, protocol):
        super().__init__({"socket": SimpleNamespace(setsockopt=lambda *option: None)})
        self.loop, self.protocol = loop, protocol
        self.peer = None
        self.severed = False  # Nothing that it sends arrives any more, not even its closing.
        self._closed = False
        self._reading = True
        self._on_the_way = deque()  # To the peer. None stands for the end.
        self._last_arrival = 0.0

    def write(self, data):
        if not self._closed:
            self._send(bytes(data))

    def close(self):
        if not self._closed:
            self._closed = True
            self._send(None)
            self.loop.call_soon(self.protocol.connection_lost, None)

    def abort(self):
        self._on_the_way.clear()
        self.close()

    def hold_up(self, seconds):
        self._last_arrival = max(self._last_arrival, self.loop.time()) + seconds

    def is_closing(self):
        return self._closed

    def can_write_eof(self):
        return False

    def get_write_buffer_size(self):
        return sum(len(data) for _, data in self._on_the_way if data)

    def set_write_buffer_limits(self, high=None, low=None):
        """Its writer is never paused."""

    def pause_reading(self):
        self._reading = False

    def resume_reading(self):
        self._reading = True
        self.loop.call_soon(self.peer._deliver)

    def _send(self, data):
        delay = self.loop.random.expovariate(1 / 0.03)
        self._last_arrival = max(self._last_arrival, self.loop.time() + delay)
        self._on_the_way.append((self._last_arrival, data))
        self.loop.call_at(self._last_arrival + _TURN_SECONDS, self._deliver)

    def _deliver(self):
        peer, queue = self.peer, self._on_the_way
        while queue and queue[0][0] <= self.loop.time() and peer._reading and not self.severed:
            _, data = queue.popleft()
            if data is None:
                peer.close()
            elif not peer.is_closing():
                peer.protocol.data_received(data)


class Listener:
    sockets = ()

    def __init__(self, loop, accept):
        self.loop, self.accept = loop, accept

    def get_loop(self):
        return self.loop

    def is_serving(self):
        return self.loop.listener is self

    def close(self):
        if self.is_serving():
            self.loop.listener = None

    async def wait_closed(self):
        """It closes at once."""


class VirtualLoop(asyncio.BaseEventLoop):
    """It has room for one server. `random` decides every delay."""

    def __init__(self, random):
        super().__init__()
        self.random = random
        self.listener = None
        self._now = 0.0
        self._near_ends = []
        self._selector = SimpleNamespace(select=self._pass_time)

    @staticmethod
    def bind(host, port):
        """Stands in for the server's listening socket."""
        return SimpleNamespace(getsockname=lambda: (host, PORT))

    def connections(self):
        """The client's end of each that is open at either end."""
        return [end for end in self._near_ends if not (end.is_closing() and end.peer.is_closing())]

    def time(self):
        return self._now

    async def create_server(self, protocol_factory, *address, **options):
        self.listener = Listener(self, protocol_factory)
        return self.listener

    async def create_connection(self, protocol_factory, **address):
        await asyncio.sleep(self.random.uniform(0, 0.05))
        if self.listener is None:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "refused")
        near, far = Endpoint(self, protocol_factory()), Endpoint(self, self.listener.accept())
        near.peer, far.peer = far, near
        self._near_ends.append(near)
        for end in far, near:
            end.protocol.connection_made(end)
        return near, near.protocol

    def _pass_time(self, timeout):
        assert timeout is not None, "every task waits for what can never happen"
        self._now += max(timeout, _TURN_SECONDS)
        return []

    def _process_events(self, events):
        """There are no sockets to have any."""

    def _write_to_self(self):
        """There is no other thread to wake it."""

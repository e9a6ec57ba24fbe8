"""Flocks served to many spectators on loopback: the updates that they get, and the server's load.

The server is `oris serve`, with its journal and snapshots. The spectators are in this process, and
count updates without decoding them, so that they leave the server its core.
"""

import random
import resource
import select
import socket
import time
from contextlib import ExitStack, closing
from typing import NamedTuple

import click
from flocks import flock, side_for
from harness import Served, serving
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from oris.protocol.links import Link
from oris.protocol.messages import VERSION, Delta, Hello, Look
from oris.protocol.serialisation import pack

SWEEP_SECONDS = 0.02  # The spectators' sockets are read this often.
DELTA = pack(Delta(b""))[1:12]  # Every delta has these bytes, after the count of its fields.


class Scene(NamedTuple):
    """A scene is one size of flock and of audience."""

    birds: int
    spectators: int
    scattered: bool = False  # Each looks from a place of their own, and is sent the cells there.


SCENES = {
    "small": Scene(200, 1000),
    "flock": Scene(10_000, 100),
    "large": Scene(50_000, 100),
    "scattered": Scene(10_000, 100, scattered=True),
}


class Spectator:
    """A spectator is a bare WebSocket client that counts the deltas and the bytes that it gets."""

    def __init__(self, link: Link, look: Look) -> None:
        self.deltas = self.bytes = 0
        self.socket = socket.create_connection((link.host, link.port))
        self._protocol = ClientProtocol(parse_uri(f"ws://{link.host}:{link.port}"), max_size=None)
        self._protocol.send_request(self._protocol.connect())
        self._greeting = [Hello(VERSION, link.key, "watcher"), look]
        self._flush()

    def read(self) -> None:
        data = self.socket.recv(1 << 18)
        if not data:
            raise SystemExit("the server dropped a spectator")
        self.bytes += len(data)
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if not isinstance(event, Frame):  # It is the response to the handshake.
                for message in self._greeting:
                    self._protocol.send_binary(pack(message))
            elif event.opcode is Opcode.BINARY and event.data[1:12] == DELTA:
                self.deltas += 1
        self._flush()

    def close(self) -> None:
        self.socket.close()

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            self.socket.sendall(data)


class Crowd:
    """A crowd reads all its spectators' sockets from one thread."""

    def __init__(self) -> None:
        self.members: dict[int, Spectator] = {}
        self._poll = select.poll()

    def add(self, spectator: Spectator) -> None:
        self.members[spectator.socket.fileno()] = spectator
        self._poll.register(spectator.socket, select.POLLIN)

    def sweep(self) -> None:
        time.sleep(SWEEP_SECONDS)
        for number, _ in self._poll.poll(0):
            self.members[number].read()


def watch(served: Served, crowd: Crowd, seconds: float) -> str:
    members = list(crowd.members.values())
    while not all(each.deltas > 30 for each in members):  # Until it has caught up.
        crowd.sweep()
    for each in members:
        each.deltas = each.bytes = 0
    cpu, began = served.cpu_seconds(), time.perf_counter()
    now, last_at, last_count, longest_gap = began, began, 0, 0.0
    while now - began < seconds:
        crowd.sweep()
        now = time.perf_counter()
        longest_gap = max(longest_gap, now - last_at)
        if members[0].deltas > last_count:
            last_at, last_count = now, members[0].deltas
    cpu, elapsed = served.cpu_seconds() - cpu, now - began
    counts = [each.deltas for each in members]
    return (
        f"{min(counts) / elapsed:.1f} updates a second for the worst served, longest gap "
        f"{longest_gap * 1000:.0f} ms, {sum(each.bytes for each in members) / sum(counts):,.0f} "
        f"bytes each; the server takes {cpu / max(counts) * 1000:.1f} ms of CPU an update, "
        f"{cpu / elapsed:.0%} of a core"
    )


@click.command(help=__doc__)
@click.argument("names", type=click.Choice(SCENES), nargs=-1)
@click.option("--seconds", type=click.FloatRange(1), default=15, show_default=True)
def main(names: tuple[str, ...], seconds: float) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    for name in names or SCENES:
        scene, places, crowd = SCENES[name], random.Random(0), Crowd()
        with serving(flock(scene.birds)) as served, ExitStack() as stack:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            link, side = Link.parse(served.links["spectator"]), side_for(scene.birds)
            for _ in range(scene.spectators):
                point = places.uniform(0, side), 20.0, -places.uniform(0, side)
                spectator = Spectator(link, Look(point if scene.scattered else None))
                crowd.add(stack.enter_context(closing(spectator)))
            who = f"{scene.spectators:,} {'scattered ' * scene.scattered}spectators"
            print(f"{scene.birds:,} birds, {who}: {watch(served, crowd, seconds)}", flush=True)


if __name__ == "__main__":
    main()

"""This module runs a server in this process, until it is told to stop."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from oris.common.errors import OrisError
from oris.output.terminal import report, tell
from oris.protocol.events import Event
from oris.protocol.links import is_loopback
from oris.protocol.roles import Role
from oris.server.net import Server, tls
from oris.server.store import Replay
from oris.serving.hosted_world import HostedWorld, write_links
from oris.system.protected_paths import protect_key
from oris.system.signals import signal_handler, stop_signals
from oris.system.waits import until_first


@dataclass
class ListenOptions:
    """The options say where a server listens, with which certificate, and whether it is paused."""

    host: str = "127.0.0.1"
    port: int | None = None  # None takes the last port, or else any.
    cert: Path | None = None
    key: Path | None = None
    paused: bool = False

    def load_tls(self, folder: Path | None) -> tls.TlsIdentity | None:
        """Loads the given certificate, or else the folder's own, which loopback does not need.

        If it returns None, a server that needs a certificate makes a temporary one.
        """
        if self.cert:
            protect_key(self.key or self.cert)
            return tls.from_files(self.cert, self.key or self.cert)
        if self.key:
            raise OrisError("--key needs --cert")
        return None if folder is None or is_loopback(self.host) else tls.self_signed(folder)


def print_links(links: Mapping[Role, str]) -> None:
    lines = (f"  {role:10} {link}" for role, link in links.items())
    tell("\n".join(["serving; each link lets its holder in, with: oris join LINK", *lines]))


def announce(links: Mapping[Role, str], port: int, links_file: Path) -> None:
    """Prints the links on a terminal. Anything else may be a log, which must hold no key."""
    if sys.stderr.isatty():
        print_links(links)
    else:
        tell(f"serving on port {port}; the links are in {links_file}")


def _report(event: Event) -> None:
    """Shows an event, and ignores a full disk or a closed pipe, which must not stop a server."""
    with suppress(OSError):
        report(event)


@contextmanager
def stop_event() -> Iterator[asyncio.Event]:
    """Yields an event that is set when the process is told to stop."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    with signal_handler(stop_signals(), lambda *details: loop.call_soon_threadsafe(stop.set)):
        yield stop


async def until_stopped(server: Server, *others: Awaitable[object]) -> None:
    """Waits until the program exits, the process is told to stop, or one of the others is done."""
    with stop_event() as stop:
        await until_first(server.wait_closed(), stop.wait(), *others)


async def serve_world(hosted: HostedWorld, listening: ListenOptions, watch: bool) -> None:
    def server_on(port: int) -> Server:
        return Server(
            hosted.world,
            host=listening.host,
            port=port,
            report=_report,
            keys=hosted.config.keys,
            on_keys=lambda keys: hosted.publish(keys, server.port, server.links),
            tls=listening.load_tls(hosted.folder.path),
            paused=listening.paused or hosted.config.paused,
            speed=hosted.config.speed,
            on_pace=hosted.save_pace,
        )

    with stop_event() as stop:  # It comes first, since whoever sees the links may stop it at once.
        async with on_last_port(server_on, listening.port, hosted.config.port) as server:
            hosted.publish(server.keys, server.port, server.links)
            announce(server.links, server.port, hosted.links_file)
            watching = [hosted.watcher.watch()] if watch else []
            await until_first(server.wait_closed(), stop.wait(), *watching)


async def serve_replay(recording: Replay, listening: ListenOptions) -> None:
    server = Server(
        recording,
        host=listening.host,
        port=listening.port or 0,
        report=_report,
        tls=listening.load_tls(None),
        paused=listening.paused,
    )
    with stop_event() as stop, tempfile.TemporaryDirectory(prefix="oris-") as folder:
        async with server:
            roles: tuple[Role, ...] = "spectator", "host"
            links = {role: server.links[role] for role in roles}
            write_links(links_file := Path(folder) / "links.json", links)
            announce(links, server.port, links_file)
            await until_first(server.wait_closed(), stop.wait())


@asynccontextmanager
async def on_last_port(
    server_on: Callable[[int], Server], asked: int | None, last: int
) -> AsyncIterator[Server]:
    """Starts a server on the `asked` port, or else on its `last`, so that the old links still work.

    If the last port is taken, the system chooses another.
    """
    async with AsyncExitStack() as stack:
        wanted = last if asked is None else asked
        try:
            server = await stack.enter_async_context(server_on(wanted))
        except OrisError as error:
            if asked is not None or not wanted:
                raise
            server = await stack.enter_async_context(server_on(0))
            tell(f"warning: the links have changed, since {error}")
        yield server

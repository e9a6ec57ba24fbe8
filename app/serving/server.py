"""Runs a server in this process, until it is told to stop."""

import asyncio
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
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
from oris.system.signals import stop_signals
from oris.system.waits import until_first


@dataclass
class ListenOptions:
    host: str = "127.0.0.1"
    port: int | None = None
    cert: Path | None = None
    key: Path | None = None
    paused: bool = False

    def load_tls(self, folder: Path | None) -> tls.TlsIdentity | None:
        """With None, a server beyond loopback makes a certificate that lasts as long as it does."""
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
    if sys.stderr.isatty():
        print_links(links)
    else:  # It may be a log, which must hold no key.
        tell(f"serving on port {port}; the links are in {links_file}")


def _report(event: Event) -> None:
    """A log on a full disk, or a closed pipe, is no reason to stop a world that has users."""
    with suppress(OSError):
        report(event)


@contextmanager
def stop_event() -> Iterator[asyncio.Event]:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    usual = {
        number: signal.signal(number, lambda *details: loop.call_soon_threadsafe(stop.set))
        for number in stop_signals()
    }
    try:
        yield stop
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


async def until_stopped(server: Server, *others: Awaitable[object]) -> None:
    """Until the program exits, the process is told to stop, or one of the others is done."""
    with stop_event() as stop:
        await until_first(server.wait_closed(), stop.wait(), *others)


async def serve_world(hosted: HostedWorld, listening: ListenOptions, watch: bool) -> None:
    with stop_event() as stop:  # Whoever sees the links may stop it at once.
        async with _open_server(hosted, listening) as server:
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


def _open_server(
    hosted: HostedWorld, listening: ListenOptions
) -> AbstractAsyncContextManager[Server]:
    def server_on(port: int) -> Server:
        server: Server = Server(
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
        return server

    return on_last_port(server_on, listening.port, hosted.config.port)


@asynccontextmanager
async def on_last_port(
    server_on: Callable[[int], Server], asked: int | None, last: int
) -> AsyncIterator[Server]:
    """Unless another is asked for or it is taken, so that the old links still lead to it."""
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

"""This module starts servers for the benchmarks, and reads their use of CPU and memory."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from oris.protocol.links import Link


def _status(pid: int) -> list[str]:
    """Returns the fields of /proc/PID/stat from the third on, so field N of proc(5) is at N - 3."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def resident_bytes(pid: int) -> int:
    return int(_status(pid)[21]) * resource.getpagesize()  # The field is rss, in pages.


def cpu_seconds(pid: int) -> float:
    return sum(map(int, _status(pid)[11:13])) / 100  # utime and stime, in ticks of 1/100 s.


class Served(NamedTuple):
    """A Served is a running server or relay."""

    links: dict[str, str]
    pid: int

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def updates(self) -> float:
        """Returns how many updates it has made."""
        with closing(HTTPConnection(Link.parse(self.links["spectator"]).address)) as page:
            page.request("GET", "/metrics")
            text = page.getresponse().read().decode()
        return float(text.partition("\noris_updates_total ")[2].split()[0])

    def resident_mib(self) -> float:
        return resident_bytes(self.pid) / 2**20


@contextmanager
def serving(world: str) -> Iterator[Served]:
    """Serves a bundled world's name, or a program's text. It reads /proc, and so needs Linux."""
    with tempfile.TemporaryDirectory() as folder:
        if not world.isidentifier():
            (Path(folder) / "world.ors").write_text(world)
            world = str(Path(folder) / "world.ors")
        with listening("serve", world) as served:
            yield served


@contextmanager
def listening(*arguments: str) -> Iterator[Served]:
    """Runs a command of oris that takes --state, and yields it once it has written its links."""
    with tempfile.TemporaryDirectory() as state:
        command = [sys.executable, "-P", "-m", "oris", *arguments, "--state", state]
        links_file, nowhere = Path(state) / "links.json", subprocess.DEVNULL
        with subprocess.Popen(command, stdout=nowhere, stderr=nowhere) as server:
            try:
                while not links_file.exists():
                    if server.poll() is not None:
                        raise SystemExit(f"the server ended with status {server.returncode}")
                    time.sleep(0.05)
                yield Served(json.loads(links_file.read_text()), server.pid)
            finally:
                server.terminate()

"""Two real nodes, in a network that has only loopback. Ray is never run anywhere else.

The nodes cannot see the caller's folder. All that is started here has its own process ids too, and
ends when the namespace's first process does.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import wait_until

ORIS = [sys.executable, "-P", "-m", "oris"]
MARKS = [pytest.mark.cluster, pytest.mark.xdist_group("cluster"), pytest.mark.timeout(300)]
ADDRESS = "127.0.0.1:6379"
_IS_ROOT = os.geteuid() == 0
_UNSHARE = ["unshare", *["-r"] * (not _IS_ROOT), "-n", "-p", "-f", "--kill-child", "--mount-proc"]
_ONLY_LOOPBACK = (
    """[ "$(sed -n 's/^ *\\(.*\\):.*/\\1/p' /proc/net/dev)" = lo ] || exit 99; exec "$@" """
)
_REAP = """
import os, time
print("up", flush=True)
while True:
    try:
        os.wait()
    except ChildProcessError:
        time.sleep(0.1)
"""


def _children(process):
    return [*map(int, Path(f"/proc/{process}/task/{process}/children").read_text().split())]


class Namespace:
    def __init__(self, variables):
        self._variables = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
        self._variables |= variables
        line = [*_UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable]
        self._holder = subprocess.Popen([*line, "-c", _REAP], stdout=subprocess.PIPE, text=True)
        assert self._holder.stdout.readline() == "up\n", "a network namespace cannot be made"
        (self._first,) = _children(self._holder.pid)
        self._started = []

    def start(self, *line, cwd="/", variables=None, **options):
        user = [] if _IS_ROOT else ["-U", "--preserve-credentials"]
        enter = ["nsenter", "-t", self._first, *user, "-n", "-p", "-m"]
        line = [*enter, "env", "-C", cwd, "sh", "-c", _ONLY_LOOPBACK, "sh", *line]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        variables = self._variables | (variables or {})
        self._started.append(subprocess.Popen(map(str, line), env=variables, text=True, **options))
        return self._started[-1]

    def run(self, *line, **options):
        process = self.start(*line, **options)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(line, process.returncode, stdout, stderr)

    def kill(self, *processes):
        """Kills processes by the ids that they have inside the namespace."""
        self.run("sh", "-c", 'kill -9 "$@"', "sh", *processes)

    def signal(self, started, number):
        os.kill(_children(started.pid)[0], number)

    def processes(self):
        """Returns each process's parent and command, by its id inside the namespace."""
        found = {}
        for folder in Path(f"/proc/{self._first}/root/proc").glob("[0-9]*"):
            try:
                parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
                command = (folder / "cmdline").read_text().replace("\0", " ")
            except OSError:
                continue
            found[int(folder.name)] = parent, command
        return found

    def table(self, name):
        return Path(f"/proc/{self._first}/net/{name}").read_text()

    def attempts_to_leave(self):
        """Returns the kernel's count of connections and packets that found no route."""
        names, counts = (line.split() for line in self.table("snmp").splitlines()[:2])
        six = dict(line.split() for line in self.table("snmp6").splitlines())
        return int(counts[names.index("OutNoRoutes")]) + int(six["Ip6OutNoRoutes"])

    def close(self):
        self._holder.kill()
        for process in (*self._started, self._holder):
            with process:
                pass


class Cluster(Namespace):
    def __init__(self, folder, scratch):
        """Ray's sockets go in `scratch`, whose path must be short."""
        self.folder, self.callers, self.scratch = folder, folder / "callers", Path(scratch)
        self.callers.mkdir()
        names = "XDG_CONFIG_HOME", "XDG_DATA_HOME", "ORIS_CACHE", "HOME"
        super().__init__({"TMPDIR": str(scratch)} | dict.fromkeys(names, str(folder)))
        self._second = None

    def open(self):
        self._node("first")

    def _node(self, name, *options):
        hide_callers = [
            "unshare",
            "-m",
            "sh",
            "-c",
            'mount -t tmpfs none "$0" && exec "$@"',
            self.callers,
        ]
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            line = [*hide_callers, *ORIS, "node", "--cores", 1, *options]
            node = self.start(*line, stdout=file, stderr=file)
        wait_until(lambda: node.poll() is not None or "is up" in log.read_text())
        assert node.poll() is None, log.read_text()
        return node

    def ensure_second_node(self):
        """Starts the second node, if it is not running."""
        self._second = self._second or self._node("second", "--join", ADDRESS)

    def on_second_node(self):
        processes = self.processes()
        family = [
            id
            for id, (_, command) in processes.items()
            if "oris node" in command and "--join" in command
        ]
        for id in family:
            family += [child for child, (parent, _) in processes.items() if parent == id]
        return family

    def kill_second_node(self):
        self.kill(*self.on_second_node())
        self._second = None

    def actors(self, kind):
        return [id for id, (_, name) in self.processes().items() if name.startswith(f"ray::{kind}")]

    def oris(self, *arguments, **options):
        return self.run(*ORIS, *arguments, cwd=Path.cwd(), **options)

    def start_oris(self, *arguments, **options):
        return self.start(*ORIS, *arguments, cwd=Path.cwd(), **options)

"""This module runs a Ray node that contacts no address outside its cluster.

`ray start` cannot do that: it always probes for its own address, and even with statistics off it
starts a process that asks the clouds' metadata services where it is. So this module uses Ray's
private classes, and the `cluster` extra pins Ray to a release whose behaviour is known.
"""

import importlib
import logging
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oris.cluster import connection
from oris.common.errors import OrisError, cause_of
from oris.protocol.links import address_of

_OBJECT_STORE_BYTES = 1 << 30  # It holds the calls in transit, and spills the rest to disk.
_HEAD_SETTINGS = {"health_check_period_ms": 1000}  # Five failed checks lose a node.
_MAX_SOCKET_PATH_BYTES = 103 if sys.platform == "darwin" else 107
# This is the longest path that a node makes under the temporary folder.
_SOCKET_PATH_SAMPLE = (
    "/oris-12345678/ray/session_2000-01-01_00-00-00_000000_1234567/sockets/plasma_store.99"
)


class RayNode:
    """A node is the Ray processes that one `oris node` command has started."""

    def __init__(self, processes: Any, logs: str) -> None:
        self.cluster: str = processes.address  # This is the head's address, for --ray.
        self.has_failed = False  # A failed node's folder is kept, for its logs.
        self._processes, self._logs = processes, logs

    def watch(self) -> None:
        """Waits until one of the node's processes ends, and then raises `OrisError`."""
        while not (dead := self._processes.dead_processes()):
            time.sleep(0.5)
        self.has_failed = True
        name, _ = dead[0]
        raise OrisError(f"the node's {name} has ended: see the logs in {self._logs}")

    def stop(self) -> None:
        self._processes.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)


@contextmanager
def run_node(join: str | None, host: str | None, port: int, cores: int) -> Iterator[RayNode]:
    """Runs a node until the block ends. It is a cluster's head, unless it is to `join` one."""
    connection.installed()
    if join:
        head, own = connection.resolve_head(join)
        settings: dict[str, Any] = {"gcs_address": head}
        own = _listening_address(host, 0) if host else own
        if not (connection.token_file().exists() or "RAY_AUTH_MODE" in os.environ):
            raise OrisError(f"copy the first node's token to {connection.token_file()}")
    else:
        own = _listening_address(host or "127.0.0.1", port)
        settings = {"gcs_server_port": port, "_system_config": _HEAD_SETTINGS}
        connection.make_token()
    # Ray would lower its workers' priority, and a whole world waits for its slowest region.
    os.environ.setdefault("RAY_worker_niceness", "0")
    connection.load_ray()
    logging.getLogger("ray").setLevel(logging.CRITICAL)

    folder, node = _make_folder(), None
    try:
        with connection.explain_join_errors(join or address_of(own, port)):
            node = RayNode(_start_processes(folder, own, cores, not join, settings), folder)
        yield node
    finally:
        if node:
            node.stop()
        if not (node and node.has_failed):
            shutil.rmtree(folder, ignore_errors=True)


def _start_processes(
    folder: str, host: str, cores: int, head: bool, settings: dict[str, Any]
) -> Any:
    parameters = importlib.import_module("ray._private.parameter").RayParams(
        node_ip_address=host,
        num_cpus=cores,
        num_gpus=0,
        resources={"TPU": 0},  # If Ray found one, it would ask Google's metadata service about it.
        object_store_memory=_OBJECT_STORE_BYTES,
        temp_dir=f"{folder}/ray",  # Ray opens its own folder to all users, so it is nested in ours.
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        **settings,
    )
    # This subclass of Ray's `Node` leaves out the process that gathers usage statistics.
    without_statistics = {"start_api_server": lambda *arguments, **options: None}
    kind = type("Node", (importlib.import_module("ray._private.node").Node,), without_statistics)
    try:
        # The reaper ends the node's processes if this one is killed outright.
        return kind(parameters, head=head, shutdown_at_exit=False, spawn_reaper=True)
    except ConnectionError:
        raise
    except OSError as error:
        raise OrisError(f"cannot start a node in {folder}: {cause_of(error)}") from None


def _make_folder() -> str:
    """Makes a private temporary folder whose path is short enough for Ray's Unix sockets."""
    try:
        parent = tempfile.gettempdir()
        length = len(os.fsencode(parent + _SOCKET_PATH_SAMPLE))
        if os.name == "posix" and length > _MAX_SOCKET_PATH_BYTES:
            parent = "/tmp"
        return tempfile.mkdtemp(prefix="oris-", dir=parent)
    except OSError as error:
        raise OrisError(
            f"cannot make the node's folder: {cause_of(error)}; set TMPDIR to a short path"
        ) from None


def _listening_address(host: str, port: int) -> str:
    """Returns a host's address, in IPv4 if it has one, or raises if that cannot be listened on.

    Ray would fail later, and say so only in its logs.
    """
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if address[0] in ("0.0.0.0", "::"):
            raise OrisError(
                f"--host is the address by which other nodes reach this one, not {host}"
            )
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        raise OrisError(f"cannot listen on {host} port {port}: {cause_of(error)}") from None
    return str(address[0])

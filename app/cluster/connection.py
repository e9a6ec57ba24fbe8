"""This module loads Ray with a secret token and with telemetry off, and connects to a cluster."""

import importlib
import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs

from oris.common.errors import OrisError, cause_of
from oris.common.extras import require_extra
from oris.protocol.links import address_of
from oris.system.files import replacing, writing
from oris.system.protected_paths import protect_key

DEFAULT_PORT = 6379
_CONNECT_SECONDS = 10
# Ray speaks gRPC, so its head answers this greeting of HTTP/2 with a frame of type SETTINGS.
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_SETTINGS_FRAME = b"\x04"

# Ray's processes inherit these.
_OFFLINE_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray on Linux from probing 8.8.8.8 to learn its address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def installed() -> str:
    """Returns Ray's version, for `oris doctor`, or raises `MissingExtra`. It starts nothing."""
    with require_extra("cluster", "a cluster"):
        return f"Ray {version('ray')}"


def token_file() -> Path:
    return platformdirs.user_config_path("oris", appauthor=False) / "cluster-token"


def make_token() -> None:
    """Writes the secret that a cluster's nodes and callers share, unless there is one already."""
    path = token_file()
    if not path.exists():
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, private=True) as draft:
            draft.write_text(secrets.token_hex(32), encoding="ascii")


@cache
def load_ray() -> Any:
    """Imports Ray. The settings come first, since Ray reads them as it is imported."""
    os.environ.update(_OFFLINE_SETTINGS)
    if "RAY_AUTH_MODE" not in os.environ and token_file().exists():
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=str(token_file()))
    with require_extra("cluster", "a cluster"):
        return importlib.import_module("ray")


def resolve_head(address: str) -> tuple[str, str]:
    """Returns the head node's address as Ray takes it, and ours as the head sees it.

    The address is tried here, since Ray would try a wrong one for minutes. Ray would also take
    "auto" or "local" as a wish for whatever cluster it finds or starts.
    """
    try:
        parts = urlsplit(f"//{address.strip()}")
        host, port = parts.hostname, parts.port or DEFAULT_PORT
    except ValueError:
        host = None
    if not host or parts.path or host in ("auto", "local"):
        raise OrisError(f"a cluster's address is its first node's HOST:PORT, found {address!r}")
    try:
        with socket.create_connection((host, port), _CONNECT_SECONDS) as probe:
            if not _may_be_ray(probe):
                raise OrisError(f"what answers at {address} is no Ray cluster: check the port")
            return address_of(probe.getpeername()[0], port), probe.getsockname()[0]
    except (OSError, UnicodeError) as error:
        raise OrisError(
            f"cannot reach a cluster at {address}: {cause_of(error)}; `oris node` starts one"
        ) from None


def _may_be_ray(probe: socket.socket) -> bool:
    """Tells a head from another service, such as Redis, whose usual port is the same."""
    if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):  # With TLS it cannot be asked.
        return True
    probe.sendall(_HTTP2_PREFACE)
    with probe.makefile("rb") as answer:
        return answer.read(4)[3:] == _SETTINGS_FRAME  # The type follows a length of 3 bytes.


@contextmanager
def explain_join_errors(address: str) -> Iterator[None]:
    """Turns the errors of joining a cluster into an `OrisError` that says what to do."""
    try:
        yield
    except load_ray().exceptions.AuthenticationError:
        raise OrisError(
            f"the cluster at {address} wants its token: copy the first node's to {token_file()}"
        ) from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        if cause.startswith("No node info"):
            cause = f"this machine is no node of it; run `oris node --join {address} --cores 0`"
        raise OrisError(f"cannot join the cluster at {address}: {cause}") from None


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yields the module `ray`, connected. Leaving the block ends every actor made in it."""
    installed()
    protect_key(token_file())
    protect_key(Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token"))
    head, _ = resolve_head(address)
    os.environ.setdefault("RAY_gcs_server_request_timeout_seconds", str(_CONNECT_SECONDS))
    ray, on_terminate = load_ray(), signal.getsignal(signal.SIGTERM)
    # Whatever `log_to_driver` says, Ray would report each lost worker in our output.
    ray._private.worker._worker_logs_enabled = False
    try:
        with explain_join_errors(address):
            ray.init(head, log_to_driver=False, logging_level=logging.CRITICAL)
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's handler would exit without saving.
        yield ray
    finally:
        ray.shutdown()


class ActorLostError(Exception):
    """This error means that an actor's process or node has gone, and its state with it."""


def get_result(ray: Any, call: Any) -> Any:
    """Returns the result of an actor's call, or raises `ActorLostError` or `OrisError`."""
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, OrisError):
            raise error.cause from None
        raise OrisError(f"a node failed: {_last_line(error)}") from error
    except ray.exceptions.RayError as error:
        if getattr(error, "actor_init_failed", False):
            raise OrisError(f"a node cannot run oris: {_last_line(error)}") from error
        raise ActorLostError("its worker or its node was lost") from error


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]

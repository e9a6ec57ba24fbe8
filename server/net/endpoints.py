"""This module serves `/health` and `/metrics` over plain HTTP on the server's port, with no key."""

from collections import Counter
from http import HTTPStatus

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from oris.server.net.keys import ROLES
from oris.server.net.loop import ServerLoop
from oris.server.net.metrics import CONTENT_TYPE, Metrics
from oris.server.net.slots import UserSlots

STALLED_SECONDS = 5.0  # `/health` fails once no update has been made for this long.


class HttpEndpoints:
    """The endpoints answer an HTTP request, or return None to let it become a WebSocket."""

    def __init__(self, loop: ServerLoop, slots: UserSlots, metrics: Metrics) -> None:
        self._loop = loop
        self._slots = slots
        self._metrics = metrics

    def __call__(self, connection: ServerConnection, request: Request) -> Response | None:
        if "Origin" in request.headers:
            return connection.respond(HTTPStatus.FORBIDDEN, "web pages are not served\n")
        match request.path.partition("?")[0]:
            case "/":
                return None
            case "/health" if self._loop.seconds_since_update() > STALLED_SECONDS:
                return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "stalled\n")
            case "/health":
                return connection.respond(HTTPStatus.OK, "ok\n")
            case "/metrics":
                self._set_gauges()
                response = connection.respond(HTTPStatus.OK, self._metrics.text())
                del response.headers["Content-Type"]  # Assigning alone would add a second header.
                response.headers["Content-Type"] = CONTENT_TYPE
                return response
        return connection.respond(HTTPStatus.NOT_FOUND, "there are /health and /metrics\n")

    def _set_gauges(self) -> None:
        connected = Counter(slot.role for slot in self._slots if slot.outbox)
        for role in ROLES:
            self._metrics.users.labels(role).set(connected[role])
        self._metrics.away.set(len(self._slots) - connected.total())
        self._metrics.paused.set(self._loop.pace.paused)
        self._metrics.speed.set(self._loop.pace.speed)

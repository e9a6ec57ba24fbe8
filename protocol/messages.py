"""This module declares the messages of the connection itself: its handshake, updates and files.

The other client messages are in `intents.py`, `queries.py`, `controls.py` and `uploads.py`, and the
server's events are in `events.py`.
"""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

from oris.protocol.client_message import ClientMessage, Policy
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Answer, Embodied, Failure, Notice, Output, Rejection, Speech
from oris.protocol.limits import MAX_ASSET_BYTES, MAX_CELLS, MAX_SPEED, MAX_TICKET_LENGTH
from oris.protocol.panels import Panels
from oris.protocol.picture import Vector
from oris.protocol.plots import Curve
from oris.protocol.roles import Role
from oris.protocol.validation import UserName, in_range

VERSION = 3  # The protocol's version, which a client and its server must share.

# WebSocket close codes, from the range left to applications.
SERVER_FAILED = 4000
WRONG_KEY = 4001
KICKED = 4002
TICKET_EXPIRED = 4003

SHA256_PATTERN = r"\A[0-9a-f]{64}\Z"
Sha256: TypeAlias = Annotated[str, Meta(pattern=SHA256_PATTERN)]


def _check_not_blank(name: str) -> None:
    if not name.strip():
        raise ProtocolError("a name must not be blank")


class Hello(ClientMessage, frozen=True, tag=True):
    """A client sends `Hello` first, to be let in. `Welcome` answers it, or a close frame.

    Every version of the protocol keeps the `version` field.
    """

    policy = Policy(needs="watch", routing="server", durable=False)
    version: int
    key: str  # The secret from the link, which decides the user's role.
    name: Annotated[UserName, _check_not_blank]
    avatar: bool = True  # A tool that only sends code needs no avatar.
    ticket: str = ""  # The last `Ticket`, to resume a session after a drop.


class Fetch(ClientMessage, frozen=True, tag=True):
    """Any user sends `Fetch` to download a file. Its `Chunk`s answer it, or `Missing`."""

    policy = Policy(needs="watch", routing="server", durable=False)
    sha256: Sha256


class Look(ClientMessage, frozen=True, tag=True):
    """A user with no body sends `Look` to set the point from which they see a large world.

    Nothing answers it, but later updates hold only the cells round that point.
    """

    policy = Policy(needs="watch", routing="server", durable=False)
    point: Annotated[Vector | None, in_range("a point of view")]  # None asks for everything.


class Welcome(Struct, frozen=True, tag=True):
    """The server answers `Hello` with `Welcome`, which names the role that the key gives."""

    role: Role


class Ticket(Struct, frozen=True, tag=True):
    """The server sends `Ticket` with the token that resumes this user's session after a drop.

    It replaces any earlier ticket.
    """

    ticket: Annotated[str, Meta(max_length=MAX_TICKET_LENGTH, pattern=r"\A[!-~]*\Z")]


class Pace(Struct, frozen=True, tag=True):
    """The server sends `Pace` on arrival, and when the host pauses, resumes or sets the speed."""

    paused: bool = False
    speed: Annotated[float, Meta(gt=0, le=MAX_SPEED)] = 1.0


class Timeline(Struct, frozen=True, tag=True):
    """The server sends `Timeline` on arrival at a replay, with its first and last cycles."""

    first: int
    last: int


class Cell(Struct, frozen=True, array_like=True):
    """A cell is one square of a large world, whose bodies are a stream of pictures of their own."""

    x: int  # This and `z` are counted in cells.
    z: int
    is_keyframe: bool
    picture: bytes


Cells: TypeAlias = Annotated[tuple[Cell, ...], Meta(max_length=MAX_CELLS)]


class Keyframe(Struct, frozen=True, tag=True, omit_defaults=True):
    """The server sends `Keyframe` to replace the picture and the plots that a client holds.

    `picture` is encoded by `codec/delta.py`. The epoch counts the run's jumps, as when a replay
    seeks.
    """

    picture: bytes
    plots: tuple[Curve, ...] = ()
    cells: Cells | None = None  # It is None if `picture` is the whole world.
    epoch: int = 0  # In another epoch, the same serials and shape numbers may mean other things.


class Delta(Struct, frozen=True, tag=True, omit_defaults=True):
    """The server sends `Delta` with what has changed since the last `Keyframe` or `Delta`.

    Its fields are those of a `Keyframe`, but `plots` has only the new points.
    """

    picture: bytes
    plots: tuple[Curve, ...] = ()
    cells: Cells | None = None


class Chunk(Struct, frozen=True, tag=True):
    """The server answers `Fetch` with `Chunk`s, each the next part of a file of `size` bytes."""

    sha256: Sha256
    size: Annotated[int, Meta(ge=0, le=MAX_ASSET_BYTES)]
    data: bytes


class Missing(Struct, frozen=True, tag=True):
    """The server answers `Fetch` with `Missing` if it has no such file to give."""

    sha256: Sha256


# A client that falls behind may miss news. A reply arrives, or the connection ends.
News: TypeAlias = Output | Failure | Rejection | Notice | Speech
Reply: TypeAlias = Answer | Embodied | Ticket | Pace | Timeline | Panels

ServerMessage: TypeAlias = Welcome | Keyframe | Delta | list[News] | Reply | Chunk | Missing

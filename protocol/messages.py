"""The messages of a connection, besides the intents and events that travel as they are."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

from oris.protocol.controls import Control
from oris.protocol.events import Answer, Embodied, Failure, Notice, Output, Rejection, Speech
from oris.protocol.intents import Command, Intent, Operate, Release, TakeOver, Teleport, Wear
from oris.protocol.limits import MAX_ASSET_BYTES, MAX_CELLS, MAX_SPEED, MAX_TICKET_LENGTH
from oris.protocol.panels import Panels
from oris.protocol.picture import Vector
from oris.protocol.plots import Curve
from oris.protocol.queries import Query
from oris.protocol.roles import Role
from oris.protocol.uploads import BeginUpload, FinishUpload, Upload

VERSION = 3

# WebSocket close codes, from the range left to applications.
SERVER_FAILED = 4000
WRONG_KEY = 4001
KICKED = 4002
TICKET_EXPIRED = 4003

SHA256_PATTERN = r"\A[0-9a-f]{64}\Z"
Sha256: TypeAlias = Annotated[str, Meta(pattern=SHA256_PATTERN)]


class Hello(Struct, frozen=True, tag=True):
    """A client's first message. Every version of the protocol keeps its `version` field."""

    version: int
    key: str
    name: str
    avatar: bool = True  # A tool that only sends code needs none.
    ticket: str = ""  # To come back after a drop.


class Fetch(Struct, frozen=True, tag=True):
    """Asks for a file: the server sends its `Chunk`s, or `Missing`."""

    sha256: Sha256


class Look(Struct, frozen=True, tag=True):
    """Where a user with no body is looking at a large world from. None asks for all of it."""

    point: Vector | None


class Welcome(Struct, frozen=True, tag=True):
    role: Role


class Ticket(Struct, frozen=True, tag=True):
    """What to give in `Hello` to come back as the same user. It replaces any earlier one."""

    ticket: Annotated[str, Meta(max_length=MAX_TICKET_LENGTH, pattern=r"\A[!-~]*\Z")]


class Pace(Struct, frozen=True, tag=True):
    paused: bool = False
    speed: Annotated[float, Meta(gt=0, le=MAX_SPEED)] = 1.0


class Timeline(Struct, frozen=True, tag=True):
    """The world is a replay, of these cycles."""

    first: int
    last: int


class Cell(Struct, frozen=True, array_like=True):
    """The bodies in one square of a large world, as a stream of pictures of its own."""

    x: int
    z: int
    is_keyframe: bool
    picture: bytes


Cells: TypeAlias = Annotated[tuple[Cell, ...], Meta(max_length=MAX_CELLS)]


class Keyframe(Struct, frozen=True, tag=True, omit_defaults=True):
    """Replaces the picture and the plots that the client holds."""

    picture: bytes
    plots: tuple[Curve, ...] = ()
    cells: Cells | None = None  # None if `picture` is the whole world.
    epoch: int = 0  # In another epoch, the same serials and shape numbers may mean other things.


class Delta(Struct, frozen=True, tag=True, omit_defaults=True):
    """What has changed since the last `Keyframe` or `Delta`."""

    picture: bytes
    plots: tuple[Curve, ...] = ()
    cells: Cells | None = None


class Chunk(Struct, frozen=True, tag=True):
    """The next part of a file of `size` bytes."""

    sha256: Sha256
    size: Annotated[int, Meta(ge=0, le=MAX_ASSET_BYTES)]
    data: bytes


class Missing(Struct, frozen=True, tag=True):
    sha256: Sha256


# Each gets one `Answer`.
WorldRequest: TypeAlias = TakeOver | Release | Operate | Wear | Teleport | Command
Request: TypeAlias = WorldRequest | Query | Control | BeginUpload | FinishUpload

# A client that falls behind may miss news. A reply arrives, or the connection ends.
News: TypeAlias = Output | Failure | Rejection | Notice | Speech
Reply: TypeAlias = Answer | Embodied | Ticket | Pace | Timeline | Panels

ClientMessage: TypeAlias = Hello | Fetch | Look | Intent | Query | Control | Upload
ServerMessage: TypeAlias = Welcome | Keyframe | Delta | list[News] | Reply | Chunk | Missing

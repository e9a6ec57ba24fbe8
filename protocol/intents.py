"""What a user asks of the world. These travel on the wire, and are the world's inputs."""

from typing import Literal, TypeAlias

from msgspec import Struct

from oris.protocol.picture import Vector
from oris.protocol.roles import Role

Scheduling: TypeAlias = Literal["cooperative", "preemptive", "deep-parallel"]
FlowAction: TypeAlias = Literal["suspend", "resume", "kill"]


class Join(Struct, frozen=True, tag="Join"):
    """Made by the server for an actor, a creator or the host; spectators leave no trace."""

    name: str
    role: Role
    avatar: bool = True


class Leave(Struct, frozen=True, tag="Leave"):
    """Made by the server when a user who joined is gone."""


class Move(Struct, frozen=True, tag="Move"):
    """Steers the avatar, or the agent taken over, until the next `Move`."""

    velocity: Vector  # World frame, metres a second.
    yaw: float | None = None  # About +Y, with 0 facing -Z; None keeps the heading.
    flying: bool = False  # A walker ignores the vertical part and falls to what is beneath.


class Key(Struct, frozen=True, tag="Key"):
    key: str
    down: bool


class Pad(Struct, frozen=True, tag="Pad"):
    """All of the user's axes and buttons that are not at rest, until the next `Pad`."""

    axes: dict[str, float] = {}  # From -1 to 1.
    buttons: tuple[str, ...] = ()


class Wear(Struct, frozen=True, tag="Wear"):
    """The user has a headset. Answered with the names of their room, head and hands."""

    request: int


class Track(Struct, frozen=True, tag="Track"):
    """All that the user's headset tracks, until the next `Track`. See `tracking`."""

    poses: dict[str, bytes] = {}  # By part.
    joints: dict[str, bytes] = {}  # By hand.
    holding: dict[str, str] = {}  # The name of what each hand holds.
    turn: float = 0.0  # The sum of their snap turns, counter-clockwise from above.


class Teleport(Struct, frozen=True, tag="Teleport"):
    request: int
    to: Vector


class Click(Struct, frozen=True, tag="Click"):
    target: str


class Drag(Struct, frozen=True, tag="Drag"):
    target: str
    to: Vector


class Sense(Struct, frozen=True, tag="Sense"):
    """The user works one of the sensors in a body's model."""

    target: str
    sensor: str
    event: str
    values: tuple[float, ...] = ()  # At most 16.


class Say(Struct, frozen=True, tag="Say"):
    text: str


class TakeOver(Struct, frozen=True, tag="TakeOver"):
    request: int
    target: str


class Release(Struct, frozen=True, tag="Release"):
    request: int


class Operate(Struct, frozen=True, tag="Operate"):
    """The user works a widget of a panel that is shown to them."""

    request: int
    widget: str
    value: float = 0.0


class Submit(Struct, frozen=True, tag="Submit"):
    """Answered with the edit's number."""

    request: int
    text: str
    source: str = "<edit>"  # The name that errors give to this text.
    force: bool = False  # Replace even what another user has changed since this one opened it.
    target: str = ""  # The instance or the class that the text's methods go to.
    as_of: int | None = None  # The latest edit when the text was opened.


class Inquire(Struct, frozen=True, tag="Inquire"):
    """Answered with a list of the edits, a dict of file names and texts, or one definition's
    text.
    """

    request: int
    about: Literal["history", "export", "source"]
    name: str = ""


class Undo(Struct, frozen=True, tag="Undo"):
    request: int
    edit: int = 0  # 0 is the latest that the user made and has not undone.
    force: bool = False


class Seek(Struct, frozen=True, tag="Seek"):
    """For the host of a replay."""

    request: int
    clock: int


class Uploaded(Struct, frozen=True, tag="Uploaded"):
    """Made by the server, once a worker has decoded the first file and found that it needs
    these.
    """

    request: int
    files: tuple[tuple[str, bytes], ...]
    is_model: bool


class Evaluate(Struct, frozen=True, tag="Evaluate"):
    request: int
    text: str
    target: str = ""  # The instance that is `this`.


class Promote(Struct, frozen=True, tag="Promote"):
    """Gives an instance's own method to its class. Answered with the edit's number."""

    request: int
    target: str
    method: str


class Assign(Struct, frozen=True, tag="Assign"):
    """Values are written as `print` writes them, and are never taken for code."""

    request: int
    target: str  # An instance; a class, for a static or for all its instances; "" for a global.
    attribute: str
    value: str


class AddAgents(Struct, frozen=True, tag="AddAgents"):
    request: int
    class_name: str
    count: int = 1
    values: dict[str, str] = {}  # In place of initialisers.
    arguments: dict[str, str] = {}  # The constructor's.
    at: Vector | None = None


class AddModel(Struct, frozen=True, tag="AddModel"):
    request: int
    file: str
    at: Vector


class Place(Struct, frozen=True, tag="Place"):
    request: int
    target: str
    to: Vector


class ControlFlow(Struct, frozen=True, tag="ControlFlow"):
    request: int
    flow: int
    action: FlowAction


class Restart(Struct, frozen=True, tag="Restart"):
    request: int
    target: str


class SetScheduling(Struct, frozen=True, tag="SetScheduling"):
    request: int
    scheduling: Scheduling
    turn: float = 0.0  # Milliseconds if preemptive, and micro-instructions if deep-parallel.
    shuffled: bool = True


Immersion: TypeAlias = Wear | Track | Teleport
Gesture: TypeAlias = (
    Move | Key | Pad | Click | Drag | Sense | Say | TakeOver | Release | Operate | Immersion
)
Alteration: TypeAlias = Promote | Assign | AddAgents | AddModel | Place | ControlFlow | Restart
Command: TypeAlias = Submit | Evaluate | Inquire | Undo | Seek | Alteration | SetScheduling
Intent: TypeAlias = Gesture | Command
Input: TypeAlias = Join | Leave | Uploaded | Intent

"""This module declares the intents: the messages that are a world's inputs, and are journalled.

A client sends what its user intends, and the authoritative server decides what comes of it. The
tags and the fields are part of the stored format, whose schema lists them in this order.
"""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from msgspec import field

from oris.protocol import limits
from oris.protocol.client_message import ClientMessage, Policy, Request, messages_among, union_of
from oris.protocol.errors import ProtocolError
from oris.protocol.picture import Vector
from oris.protocol.roles import Role
from oris.protocol.tracking import check_tracking
from oris.protocol.validation import (
    ClassName,
    DefinitionName,
    EditNumber,
    FlowNumber,
    ObjectName,
    Position,
    at_least,
    in_range,
    one_line,
)

Scheduling: TypeAlias = Literal["cooperative", "preemptive", "deep-parallel"]
FlowAction: TypeAlias = Literal["suspend", "resume", "kill"]

_check_pad_name = one_line("the name of an axis or a button", limits.MAX_KEY_NAME_LENGTH)


class Intent(ClientMessage, frozen=True):
    """An intent is an input that the world applies between two cycles."""


class Gesture(Intent, frozen=True):
    """A gesture is an intent by which a user acts in the world, as their avatar."""


class Command(Request, Intent, frozen=True):
    """A command is a request by which a user reads or changes the world from outside it."""


class Alteration(Command, frozen=True):
    """An alteration is a command that changes the world with no new code from the user."""


class Join(Intent, frozen=True, tag="Join"):
    """The server makes `Join` when anyone but a spectator arrives. `Embodied` answers it."""

    policy = Policy(needs=None, routing="all", durable=False)
    name: str
    role: Role
    avatar: bool = True  # The user wants an avatar.


class Leave(Intent, frozen=True, tag="Leave"):
    """The server makes `Leave` when a user who joined is gone for good. Nothing answers it."""

    policy = Policy(needs=None, routing="all", durable=False)


class Uploaded(Request, Intent, frozen=True, tag="Uploaded"):
    """The server makes `Uploaded` from a `FinishUpload` whose first file a worker has decoded.

    It holds only the files that the decoder needed, and its answer goes to the uploader.
    """

    policy = Policy(needs=None, routing="all", durable=True)
    files: tuple[tuple[str, bytes], ...]  # Each is a name and its contents.
    is_model: bool


class Move(Gesture, frozen=True, tag="Move"):
    """An actor sends `Move` to steer their avatar, or the agent taken over, until the next `Move`.

    Nothing answers it.
    """

    policy = Policy(needs="act", routing="avatar", durable=False, silent=True)
    velocity: Annotated[Vector, in_range("a velocity")]  # Metres a second, in the world's frame.
    yaw: Annotated[float | None, in_range("a yaw")] = None  # About +Y from -Z; None keeps it.
    flying: bool = False  # A walker ignores the vertical part and falls to what is beneath.


class Key(Gesture, frozen=True, tag="Key"):
    """An actor sends `Key` when a key goes down or up. Nothing answers it."""

    policy = Policy(needs="act", routing="avatar", durable=False, silent=True)
    key: Annotated[str, one_line("a key's name", limits.MAX_KEY_NAME_LENGTH)]
    down: bool


class Pad(Gesture, frozen=True, tag="Pad"):
    """An actor sends `Pad` with every axis and button of their controllers that is not at rest.

    That state holds until the next `Pad`. Nothing answers it.
    """

    policy = Policy(needs="act", routing="avatar", durable=False, silent=True)
    axes: dict[str, float] = field(default_factory=dict)  # Each is from -1 to 1.
    buttons: tuple[str, ...] = ()

    def validate(self) -> None:
        max_axes, max_buttons = limits.MAX_PAD_AXES, limits.MAX_PAD_BUTTONS
        if len(self.axes) > max_axes or len(self.buttons) > max_buttons:
            raise ProtocolError(f"at most {max_axes} axes and {max_buttons} buttons may be held")
        for name in (*self.axes, *self.buttons):
            _check_pad_name(name)
        if not all(abs(value) <= 1 for value in self.axes.values()):
            raise ProtocolError("an axis must be from -1 to 1")


class Click(Gesture, frozen=True, tag="Click"):
    """An actor sends `Click` to click on an object. Nothing answers it."""

    policy = Policy(needs="act", routing="aimed", durable=False, silent=True)
    target: ObjectName


class Drag(Gesture, frozen=True, tag="Drag"):
    """An actor sends `Drag` to tell an object where it is being dragged. Nothing answers it."""

    policy = Policy(needs="act", routing="aimed", durable=False, silent=True)
    target: ObjectName
    to: Position


def _check_sensed_count(values: tuple[float, ...]) -> None:
    if len(values) > limits.MAX_SENSED_VALUES:
        raise ProtocolError(f"a sensor may give at most {limits.MAX_SENSED_VALUES} values")


class Sense(Gesture, frozen=True, tag="Sense"):
    """An actor sends `Sense` to work one of the sensors in a body's model. Nothing answers it."""

    policy = Policy(needs="act", routing="aimed", durable=False)
    target: ObjectName
    sensor: Annotated[str, one_line("a sensor's name")]
    event: Annotated[str, one_line("an event's name")]
    values: Annotated[tuple[float, ...], _check_sensed_count, in_range("a sensor's value")] = ()


class Say(Gesture, frozen=True, tag="Say"):
    """An actor sends `Say` to speak. It has no answer, and users hear it as `Speech`."""

    policy = Policy(needs="act", routing="avatar", durable=False)
    text: Annotated[str, one_line("speech", limits.MAX_SPEECH_LENGTH)]


class TakeOver(Request, Gesture, frozen=True, tag="TakeOver"):
    """An actor sends `TakeOver` to steer an agent in place of their avatar.

    `Embodied` and then an empty answer confirm it.
    """

    policy = Policy(needs="act", routing="owner", durable=False)
    target: ObjectName


class Release(Request, Gesture, frozen=True, tag="Release"):
    """An actor sends `Release` to let go of the agent taken over. The answer is empty."""

    policy = Policy(needs="act", routing="avatar", durable=False)


class Operate(Request, Gesture, frozen=True, tag="Operate"):
    """An actor sends `Operate` to work a widget of one of their panels. The answer is empty."""

    policy = Policy(needs="act", routing="aimed", durable=False)
    widget: ObjectName
    value: Annotated[float, in_range("a value")] = 0.0


class Wear(Request, Gesture, frozen=True, tag="Wear"):
    """An actor with a headset sends `Wear`. The answer names their room, head and hands."""

    policy = Policy(needs="act", routing="avatar", durable=False)


class Track(Gesture, frozen=True, tag="Track"):
    """An actor sends `Track` with all that their headset tracks, packed as in `tracking.py`.

    That state holds until the next `Track`. Nothing answers it.
    """

    policy = Policy(needs="act", routing="avatar", durable=False)
    poses: dict[str, bytes] = field(default_factory=dict)  # By part, such as "head".
    joints: dict[str, bytes] = field(default_factory=dict)  # By hand.
    holding: dict[str, str] = field(default_factory=dict)  # What each hand holds, by name.
    turn: float = 0.0  # The sum of the snap turns, in radians counter-clockwise from above.

    def validate(self) -> None:
        check_tracking(self.poses, self.joints, self.holding, self.turn)


class Teleport(Request, Gesture, frozen=True, tag="Teleport"):
    """An actor sends `Teleport` to jump to a place in view. The answer is empty, or a denial."""

    policy = Policy(needs="act", routing="avatar", durable=False)
    to: Position


class Submit(Command, frozen=True, tag="Submit"):
    """A creator sends `Submit` to edit the running program. The answer is the edit's number."""

    policy = Policy(needs="change", routing="edit", durable=True)
    text: str
    # The name that errors give to this text.
    source: Annotated[str, one_line("a source's name", limits.MAX_SOURCE_NAME_LENGTH)] = "<edit>"
    force: bool = False  # Replace even what another user has changed since this one opened it.
    target: ObjectName = ""  # The instance or the class that the text's methods go to.
    as_of: EditNumber | None = None  # The latest edit when the text was opened.


class Evaluate(Command, frozen=True, tag="Evaluate"):
    """A creator sends `Evaluate` to run a text as at a prompt. The answer is its value, if any.

    An expression defines nothing, so it goes to one region alone, as with the routing "owner".
    """

    policy = Policy(needs="change", routing="edit", durable=True)
    text: str
    target: ObjectName = ""  # The instance that is `this`.


class Inquire(Command, frozen=True, tag="Inquire"):
    """A creator sends `Inquire` to read the history, an export, or one definition.

    The answer is a list of edits, a dict of files by name, or a text. Unlike a query it is an
    input, since the world notes what each user has read, in order to detect conflicting edits.
    """

    policy = Policy(needs="read", routing="all", durable=False)
    about: Literal["history", "export", "source"]
    name: DefinitionName = ""  # The definition to read, or `exports.DATA_FILES` for an export.


class Undo(Command, frozen=True, tag="Undo"):
    """A creator sends `Undo` to take an edit back. The answer's text says what stays lost."""

    policy = Policy(needs="change", routing="edit", durable=True)
    edit: EditNumber = 0  # 0 is the latest that the user made and has not undone.
    force: bool = False  # Undo it even if later edits have changed the same definitions.


class Seek(Command, frozen=True, tag="Seek"):
    """The host sends `Seek` to take a replay to a cycle. The answer is the cycle reached."""

    policy = Policy(needs="seek", routing="owner", durable=False)
    clock: Annotated[int, at_least(0, "a cycle")]


class Promote(Alteration, frozen=True, tag="Promote"):
    """A creator sends `Promote` to give an instance's own method to its class.

    The answer is the number of the edit that this makes.
    """

    policy = Policy(needs="change", routing="edit", durable=True)
    target: ObjectName
    method: Annotated[str, one_line("a method's name")]


class Assign(Alteration, frozen=True, tag="Assign"):
    """A creator sends `Assign` to set a variable. The answer's text is the value as stored.

    The target is an instance; a class, for a static attribute or for all its instances; or "", for
    a global. An assignment to a class is routed to every region.
    """

    policy = Policy(needs="change", routing="owner", durable=True)
    target: ObjectName
    attribute: Annotated[str, one_line("an attribute's name")]
    value: str  # It is written as `print` writes it, and is never taken for code.


class AddAgents(Alteration, frozen=True, tag="AddAgents"):
    """A creator sends `AddAgents` to make instances. The answer names the first hundred."""

    policy = Policy(needs="change", routing="owner", durable=True)
    class_name: ClassName
    count: Annotated[int, at_least(1, "the number of agents")] = 1
    values: dict[str, str] = field(default_factory=dict)  # By attribute, in place of initialisers.
    arguments: dict[str, str] = field(default_factory=dict)  # By the constructor's parameter.
    at: Position | None = None


class AddModel(Alteration, frozen=True, tag="AddModel"):
    """A creator sends `AddModel` to show a model in a new object. The answer is its name."""

    policy = Policy(needs="change", routing="owner", durable=True)
    file: Annotated[str, one_line("a file's name")]
    at: Position


class Place(Alteration, frozen=True, tag="Place"):
    """A creator sends `Place` to move any object. The answer is empty."""

    policy = Policy(needs="change", routing="owner", durable=True)
    target: ObjectName
    to: Position


class ControlFlow(Alteration, frozen=True, tag="ControlFlow"):
    """A creator sends `ControlFlow` to suspend, resume or kill a flow. The answer is empty."""

    policy = Policy(needs="change", routing="owner", durable=True)
    flow: FlowNumber
    action: FlowAction


class Restart(Alteration, frozen=True, tag="Restart"):
    """A creator sends `Restart` to start a `main` that died or was killed. The answer is empty."""

    policy = Policy(needs="change", routing="owner", durable=True)
    target: ObjectName


class SetScheduling(Alteration, frozen=True, tag="SetScheduling"):
    """The host sends `SetScheduling` to set how flows take turns. The answer is empty."""

    policy = Policy(needs="schedule", routing="all", durable=True)
    scheduling: Scheduling
    # In milliseconds if preemptive, and in micro-instructions if deep-parallel.
    turn: Annotated[float, in_range("a value")] = 0.0
    shuffled: bool = True  # Flows take their turns in a random order.


# `Input` is any intent. msgspec decodes a journal with the union, and mypy checks the base class.
if TYPE_CHECKING:
    Input: TypeAlias = Intent
else:
    Input = union_of(messages_among(globals().values()))

"""Reads and checks messages, and keeps those that the server writes within bounds."""

import re
from collections.abc import Sequence
from types import UnionType

from msgspec import Struct

from oris.protocol import limits
from oris.protocol.controls import Control, Kick, ListUsers, SetSpeed, Step
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Answer, Output
from oris.protocol.intents import (
    AddAgents,
    AddModel,
    Alteration,
    ControlFlow,
    Drag,
    Evaluate,
    Gesture,
    Inquire,
    Key,
    Move,
    Operate,
    Pad,
    Place,
    Say,
    Seek,
    Sense,
    SetScheduling,
    Submit,
    Teleport,
    Track,
    Undo,
)
from oris.protocol.messages import (
    VERSION,
    ClientMessage,
    Fetch,
    Hello,
    Look,
    News,
    Reply,
    Request,
    ServerMessage,
)
from oris.protocol.queries import GetEdit, GetFlow, Locate, Open, Reading, Sighting
from oris.protocol.roles import Ability, Role, why_not
from oris.protocol.serialisation import pack, pack_array, unpack
from oris.protocol.tracking import check_track
from oris.protocol.uploads import BeginUpload, Piece, Upload, is_safe_name

# What could move a terminal's cursor, break a line, or reverse the text around it.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# The fields that hold a name, in whichever message.
_NAMES = {
    "target": "an object's name",
    "owner": "an object's name",
    "widget": "an object's name",
    "class_name": "a class's name",
    "attribute": "an attribute's name",
    "method": "a method's name",
    "sensor": "a sensor's name",
    "event": "an event's name",
    "file": "a file's name",
    "search": "a search",
}


class _Versioned(Struct):
    version: int | None = None


def read_hello(data: bytes | str) -> Hello:
    """A connection's first message. The version is judged before anything that it may change."""
    data = _binary(data)
    if len(data) > limits.MAX_HELLO_BYTES:
        raise ProtocolError(f"the first message must be Hello, in {limits.MAX_HELLO_BYTES} bytes")
    version = unpack(data, _Versioned, limits.MAX_HELLO_BYTES).version
    if version is not None and version != VERSION:
        older = "client" if version < VERSION else "server"
        raise ProtocolError(
            f"the server speaks protocol {VERSION} and the client {version}: "
            f"upgrade oris on the {older}"
        )
    hello = read_client_message(data)
    if not isinstance(hello, Hello):
        raise ProtocolError("the first message must be Hello")
    return hello


def read_client_message(data: bytes | str) -> ClientMessage:
    data = _binary(data)
    if len(data) > limits.MAX_CLIENT_MESSAGE_BYTES:
        raise ProtocolError(
            f"the text is too long: its message takes {len(data):,} bytes, "
            f"and the limit is {limits.MAX_CLIENT_MESSAGE_BYTES:,}"
        )
    message: ClientMessage = unpack(data, ClientMessage, limits.MAX_CLIENT_MESSAGE_ITEMS)
    _check_fields(message)
    return message


def read_server_message(data: bytes | str) -> ServerMessage:
    message: ServerMessage = unpack(_binary(data), ServerMessage, limits.MAX_SERVER_MESSAGE_ITEMS)
    if isinstance(message, Answer):
        _check_depth(message.value)
    return message


def write_client_message(message: ClientMessage) -> bytes:
    """Refuses here what the server would close the connection for."""
    try:
        data = pack(message)
    except OverflowError:
        raise ProtocolError("a whole number must be below 2^53") from None
    read_client_message(data)
    return data


def write_reply(reply: Reply) -> bytes:
    data = pack(reply)
    if isinstance(reply, Answer) and len(data) > limits.MAX_ANSWER_BYTES:
        reason = (
            f"the request was carried out, but its answer takes {len(data):,} bytes, "
            f"and the limit is {limits.MAX_ANSWER_BYTES:,}"
        )
        return pack(Answer(reply.request, denial=reason))
    return data


def write_news(news: Sequence[News]) -> bytes:
    """One message with as much of the news as fits, and a note of how much did not."""
    items: list[bytes] = []
    room = limits.MAX_NEWS_BYTES
    for event in news:
        item = pack(event)
        room -= len(item)
        if room < 0:
            items.append(pack(dropped_notice(len(news) - len(items), "there was too much at once")))
            break
        items.append(item)
    return pack_array(items)


def dropped_notice(count: int, reason: str) -> Output:
    return Output(f"[{count} {'message' if count == 1 else 'messages'} dropped: {reason}]\n")


def printable(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def check_file_name(name: str) -> None:
    _check_line("a file's name", name, limits.MAX_FILE_NAME_LENGTH)
    if not is_safe_name(name):
        raise ProtocolError(f"a file's name must be a plain relative path, not {name!r}")


def _binary(data: bytes | str) -> bytes:
    if isinstance(data, str):
        raise ProtocolError("messages must be binary, not text")
    return data


def _check_fields(message: ClientMessage) -> None:
    if isinstance(message, Request) and not 0 < message.request < 1 << 53:
        raise ProtocolError("a request's number must be positive and below 2^53")
    for field, what in _NAMES.items():
        _check_line(what, getattr(message, field, ""), limits.MAX_TARGET_LENGTH)
    _check_count("a page's start", getattr(message, "start", 0))
    match message:
        case Hello(name=name):
            _check_line("a name", name, limits.MAX_NAME_LENGTH)
            if not name.strip():
                raise ProtocolError("a name must not be blank")
        case Move(velocity=velocity, yaw=yaw):
            _check_numbers("a velocity", *velocity)
            _check_numbers("a yaw", yaw or 0.0)
        case Key(key=key):
            _check_line("a key's name", key, limits.MAX_KEY_NAME_LENGTH)
        case Pad():
            _check_pad(message)
        case Track():
            check_track(message)
        case Drag(to=to) | Teleport(to=to) | Place(to=to) | AddModel(at=to):
            _check_numbers("a position", *to)
        case AddAgents(count=count, at=at):
            _check_count("the number of agents", count, least=1)
            _check_numbers("a position", *at or ())
        case Operate(value=value) | SetScheduling(turn=value):
            _check_numbers("a value", value)
        case ControlFlow(flow=flow) | GetFlow(flow=flow):
            _check_count("a flow's number", flow)
        case Locate(call=call):
            _check_count("a line", call.line)
        case Sense(values=values):
            if len(values) > limits.MAX_SENSED_VALUES:
                raise ProtocolError(f"a sensor may give at most {limits.MAX_SENSED_VALUES} values")
            _check_numbers("a sensor's value", *values)
        case Inquire(name=name) | Open(name=name):
            _check_line("a definition's name", name, limits.MAX_SOURCE_LENGTH)
        case Undo(edit=edit) | GetEdit(edit=edit):
            _check_count("an edit's number", edit)
        case Seek(clock=clock):
            _check_count("a cycle", clock)
        case Say(text=text):
            _check_line("speech", text, limits.MAX_SPEECH_LENGTH)
        case Submit(source=source, as_of=as_of):
            _check_count("an edit's number", as_of or 0)
            _check_line("a source's name", source, limits.MAX_SOURCE_LENGTH)
        case Look(point=point):
            _check_numbers("a point of view", *point or ())
        case Step(cycles=cycles):
            _check_count("the number of cycles", cycles, least=1)
        case SetSpeed(factor=factor) if not limits.MIN_SPEED <= factor <= limits.MAX_SPEED:
            raise ProtocolError(f"a speed is from {limits.MIN_SPEED:g} to {limits.MAX_SPEED:g}")
        case Kick(name=name):
            _check_line("a name", name, limits.MAX_NAME_LENGTH)
        case BeginUpload(size=size, files=files):
            _check_count("an upload's size", size)
            _check_count("the number of files", files, least=1)
        case Piece(name=name):
            check_file_name(name)


def _check_pad(pad: Pad) -> None:
    if len(pad.axes) > limits.MAX_PAD_AXES or len(pad.buttons) > limits.MAX_PAD_BUTTONS:
        raise ProtocolError(
            f"at most {limits.MAX_PAD_AXES} axes and {limits.MAX_PAD_BUTTONS} buttons may be held"
        )
    for name in (*pad.axes, *pad.buttons):
        _check_line("the name of an axis or a button", name, limits.MAX_KEY_NAME_LENGTH)
    if not all(abs(value) <= 1 for value in pad.axes.values()):
        raise ProtocolError("an axis must be from -1 to 1")


def _check_line(what: str, text: str, max_length: int) -> None:
    if len(text) > max_length:
        raise ProtocolError(f"{what} may have at most {max_length} characters")
    if _CONTROL.search(text):
        raise ProtocolError(f"{what} must not contain control characters")


def _check_count(what: str, count: int, least: int = 0) -> None:
    if not least <= count < 1 << 53:
        raise ProtocolError(f"{what} must be at least {least} and below 2^53")


def _check_numbers(what: str, *numbers: float) -> None:
    if not all(abs(number) <= limits.MAX_MAGNITUDE for number in numbers):  # NaN fails too.
        raise ProtocolError(f"{what} must be finite, and within {limits.MAX_MAGNITUDE:g} of zero")


def _check_depth(value: object) -> None:
    """Callers print, compare and copy values, all of which recurse."""
    level = [value]
    for _ in range(limits.MAX_VALUE_DEPTH + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return
        level = [
            item
            for container in containers
            for item in (container.values() if isinstance(container, dict) else container)
        ]
    raise ProtocolError(f"a value is nested more than {limits.MAX_VALUE_DEPTH} deep")


# Each kind of message needs this ability. Every role may send those with None.
_NEEDS: tuple[tuple[type | UnionType, Ability | None], ...] = (
    (Hello | Fetch | Look | Sighting | ListUsers, None),
    (Gesture, "act"),
    (Submit | Evaluate | Undo | Alteration, "change"),
    (Inquire | Reading, "read"),
    (Upload, "upload"),
    (Control, "control"),
    (SetScheduling, "schedule"),
    (Seek, "seek"),
)


def denial(role: Role, message: ClientMessage) -> str:
    """Why a user in this role may not send this; empty if they may."""
    for kinds, ability in _NEEDS:
        if isinstance(message, kinds):
            return why_not(role, ability) if ability else ""
    return f"no role may send {type(message).__name__}"

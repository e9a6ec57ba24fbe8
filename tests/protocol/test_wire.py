import math

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oris.protocol import limits
from oris.protocol.controls import SetSpeed
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Answer, Call, Diagnostic, Failure, Output, Rejection, Speech
from oris.protocol.intents import (
    AddAgents,
    Click,
    Drag,
    Evaluate,
    Inquire,
    Join,
    Key,
    Leave,
    Move,
    Pad,
    Release,
    Say,
    Sense,
    Submit,
    TakeOver,
    Track,
    Undo,
    Uploaded,
)
from oris.protocol.messages import VERSION, Fetch, Hello, Look
from oris.protocol.queries import ListEdits, Locate
from oris.protocol.serialisation import pack
from oris.protocol.uploads import Piece
from oris.protocol.wire import (
    read_client_message,
    read_hello,
    read_server_message,
    write_client_message,
    write_news,
    write_reply,
)


def label(value):
    return value if isinstance(value, str) else type(value).__name__


@pytest.mark.parametrize(
    "message",
    [
        Hello(VERSION, "key", "Zoë 🐑"),
        Fetch("0f" * 32),
        Move((1.0, 0.0, -2.5), 0.5, True),
        Key(" ", True),
        Click("Sheep.3"),
        Drag("Sheep.3", (1.0, 2.0, 3.0)),
        Say("x" * limits.MAX_SPEECH_LENGTH),
        TakeOver(1, "Sheep.3"),
        Release(2),
        Submit(3, "int x;\n\tint y;", "a.ors"),
        Evaluate(4, "1 + 1"),
        Sense("Barn.1", "door", "touchTime", (1.0,) * limits.MAX_SENSED_VALUES),
        Look(None),
        Piece("maps/wall.png", b"\x89PNG"),
    ],
    ids=label,
)
def test_a_client_message_arrives_as_written(message):
    assert read_client_message(write_client_message(message)) == message


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (Hello(VERSION, "key", " "), "must not be blank"),
        (Hello(VERSION, "key", "a" * 33), "at most 32 characters"),
        (Hello(VERSION, "key", "\x1b[2J"), "control characters"),
        (Hello(VERSION, "key", "ada\u202e"), "control characters"),
        (Fetch("../secret"), "sha256"),
        (Fetch("0f" * 32 + "\n"), "sha256"),
        (Move((math.nan, 0, 0)), "velocity must be finite"),
        (Move((0, 1e300, 0)), "velocity must be finite"),
        (Move((0, 0, 0), math.nan), "yaw must be finite"),
        (Move((0, 0)), "length 3"),
        (Move(("0", 0, 0)), "Expected `float`"),
        (Drag("Sheep.3", (0, 0, -math.inf)), "position must be finite"),
        (Key("k" * 33, True), "at most 32"),
        (Key("k", 1), "Expected `bool`"),
        (Click("S" * 257), "at most 256"),
        (Say("a\nhost: b"), "control characters"),
        (Say("x" * 1001), "at most 1000"),
        (Release(0), "must be positive"),
        (Release(1 << 63), "must be positive"),
        (Submit(1, "", "a\rb"), "control characters"),
        (Submit(1, "x" * limits.MAX_CLIENT_MESSAGE_BYTES), "too long"),
        (Sense("Barn.1", "door", "set", (0,) * 17), "at most 16 values"),
        (Sense("Barn.1", "door", "set", (math.nan,)), "value must be finite"),
        (Sense("Barn.1", "\n", "set"), "control characters"),
        (Inquire(1, "keys"), "Invalid enum value"),
        (Undo(1, -1), "at least 0"),
        (Submit(1, "", as_of=-1), "an edit's number must be at least 0"),
        (AddAgents(1, "Sheep", 0), "agents must be at least 1"),
        (AddAgents(1, "Sheep", at=(0, math.nan, 0)), "position must be finite"),
        (Locate(1, Call("main", "a.ors", -1)), "a line must be at least 0"),
        (ListEdits(1, -1), "start must be at least 0"),
        (SetSpeed(1, 0), "a speed is from"),
        (Pad({"x": 1.5}), "from -1 to 1"),
        (Pad({}, ("a",) * 65), "64 buttons may be held"),
        (Pad({}, ("\n",)), "control characters"),
        (Track({"tail": b""}), "a tracked part is one of"),
        (Track(turn=math.nan), "within one whole turn"),
        (Look((0, math.inf, 0)), "must be finite"),
        (Uploaded(1, (), True), "Invalid value 'Uploaded'"),
        (Join("ada", "host"), "Invalid value 'Join'"),
        (Leave(), "Invalid value 'Leave'"),
    ],
    ids=label,
)
def test_a_bad_client_message_is_refused_with_its_cause(message, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        read_client_message(pack(message))


@pytest.mark.parametrize("read", [read_hello, read_client_message, read_server_message])
@pytest.mark.parametrize(
    "data",
    [
        "text",
        b"",
        b"\xc1",
        b"\xdd\x00\x7f\xff\xff" * 200,
        b"\x91" * 5000 + b"\x00",
        b"\x81\x90\x00",
        b"\xa1\xff",
        pack(Say("hi")) + b"\x00",
        msgpack.packb({"type": "Answer", "request": 1, "value": msgpack.Timestamp(1)}),
    ],
    ids=["text", "empty", "unused", "claims", "deep", "list key", "utf-8", "trailing", "extension"],
)
def test_garbage_is_a_protocol_error(read, data):
    with pytest.raises(ProtocolError):
        read(data)


def test_the_items_of_all_containers_count_together():
    padded = msgpack.packb({"type": "Release", "request": 1, "padding": [[[]] * 40] * 40})
    with pytest.raises(ProtocolError, match="more than 1024 items"):
        read_client_message(padded)


@pytest.mark.parametrize(("version", "older"), [(VERSION - 1, "client"), (VERSION + 1, "server")])
def test_a_version_mismatch_says_what_to_upgrade(version, older):
    with pytest.raises(ProtocolError, match=f"upgrade oris on the {older}"):
        read_hello(msgpack.packb({"version": version, "unheard of": [1, 2, 3]}))


scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.text()
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(scalars, inner)))
def test_any_value_survives_in_an_answer(value):
    assert repr(read_server_message(write_reply(Answer(1, value))).value) == repr(value)


def test_an_answer_may_be_nan():
    assert math.isnan(read_server_message(write_reply(Answer(1, math.nan))).value)


def test_values_nest_only_to_the_limit():
    value = 0
    for _ in range(limits.MAX_VALUE_DEPTH // 2):
        value = [{1: value}]
    assert read_server_message(write_reply(Answer(1, value))).value == value
    with pytest.raises(ProtocolError, match="nested"):
        read_server_message(write_reply(Answer(1, [value])))


def test_an_answer_that_is_too_large_becomes_a_denial():
    answer = read_server_message(write_reply(Answer(7, "x" * limits.MAX_ANSWER_BYTES)))
    assert (answer.request, answer.value) == (7, None)
    assert "carried out, but its answer takes" in answer.denial


def test_news_arrives_in_order():
    news = [
        Output("1\n"),
        Failure("division by zero", (Call("main", "a.ors", 3),), "Sheep.3", 2),
        Rejection((Diagnostic("expected ';'", "<parse>", 1, 5),)),
        Speech("Avatar.1", "ada", "hello"),
    ]
    assert read_server_message(write_news(news)) == news


def test_a_flood_of_news_is_cut_short_with_a_note():
    *kept, note = read_server_message(write_news([Output("x" * 100_000)] * 25))
    assert len(kept) == 10
    assert note.text.startswith("[15 messages dropped")

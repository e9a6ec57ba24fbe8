"""This module decodes and validates messages, and encodes them within the protocol's limits."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from oris.protocol import controls, intents, limits, messages, queries, uploads
from oris.protocol.client_message import ClientMessage, messages_among, union_of
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Answer, Output
from oris.protocol.messages import VERSION, Hello, News, Reply, ServerMessage
from oris.protocol.serialisation import pack, pack_array, unpack

# A message that no role may send is not even decoded.
CLIENT_MESSAGES = [
    kind
    for module in (messages, intents, queries, controls, uploads)
    for kind in messages_among(vars(module).values())
    if kind.policy.needs
]
_ANY_CLIENT_MESSAGE = union_of(CLIENT_MESSAGES)


class _Versioned(Struct):
    version: int | None = None


def read_hello(data: bytes | str) -> Hello:
    """Decodes a connection's first message.

    The version is checked first, since another version may have changed any other field.
    """
    data = _binary(data)
    if len(data) > limits.MAX_HELLO_BYTES:
        raise ProtocolError(f"the first message must be Hello, in {limits.MAX_HELLO_BYTES} bytes")
    version = unpack(data, _Versioned, max_items=limits.MAX_HELLO_BYTES).version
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
    message: ClientMessage = unpack(data, _ANY_CLIENT_MESSAGE, limits.MAX_CLIENT_MESSAGE_ITEMS)
    message.validate()
    return message


def read_server_message(data: bytes | str) -> ServerMessage:
    message: ServerMessage = unpack(_binary(data), ServerMessage, limits.MAX_SERVER_MESSAGE_ITEMS)
    if isinstance(message, Answer):
        _check_depth(message.value)
    return message


def write_client_message(message: ClientMessage) -> bytes:
    """Encodes a message, and refuses one for which the server would close the connection."""
    try:
        data = pack(message)
    except OverflowError:
        raise ProtocolError("a whole number must be below 2^53") from None
    read_client_message(data)  # It raises what the server would.
    return data


def write_reply(reply: Reply) -> bytes:
    """Encodes a reply. An answer that is too large is replaced by a denial."""
    data = pack(reply)
    if isinstance(reply, Answer) and len(data) > limits.MAX_ANSWER_BYTES:
        reason = (
            f"the request was carried out, but its answer takes {len(data):,} bytes, "
            f"and the limit is {limits.MAX_ANSWER_BYTES:,}"
        )
        return pack(Answer(reply.request, denial=reason))
    return data


def write_news(news: Sequence[News]) -> bytes:
    """Encodes as much of the news as fits in one message, with a notice of how much did not."""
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


def _binary(data: bytes | str) -> bytes:
    if isinstance(data, str):
        raise ProtocolError("messages must be binary, not text")
    return data


def _check_depth(value: object) -> None:
    """Refuses a deeply nested value, since printing, comparing and copying it all recurse."""
    level = [value]
    for _ in range(limits.MAX_VALUE_DEPTH + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return
        children = (each.values() if isinstance(each, dict) else each for each in containers)
        level = list(chain.from_iterable(children))
    raise ProtocolError(f"a value is nested more than {limits.MAX_VALUE_DEPTH} deep")

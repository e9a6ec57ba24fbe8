"""This module handles a snapshot's outer layer: magic word, format number, checksum and zlib."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import msgspec

from oris.common.errors import OrisError
from oris.server.interp.vm.code import Fault

FORMAT = 2  # Snapshots and journals share this version number.
SINGLE = "oris snapshot"  # These are the magic words of a single and a split world.
SPLIT = "oris regions"
T = TypeVar("T")


class SnapshotError(OrisError):
    """A snapshot error says why a world cannot be saved, or a snapshot cannot be opened."""


@contextmanager
def reporting_corruption() -> Iterator[None]:
    """Turns the errors from reading an inconsistent snapshot into `SnapshotError`.

    A file may pass its checksum and still contradict itself.
    """
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        Fault,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        msgspec.DecodeError,
    ) as error:
        raise SnapshotError(f"its contents do not fit together ({error!r})") from None


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value)


def prepack(value: T) -> T:
    """Packs a value now, and returns a stand-in that is good only for packing a larger value.

    That way a large world's records never all exist at once.
    """
    return cast(T, msgspec.Raw(pack(value)))


def seal(contents: object, magic: str = SINGLE) -> bytes:
    """Packs and compresses the contents, and wraps them in the envelope."""
    body = zlib.compress(pack(contents), zlib.Z_BEST_SPEED)
    return pack([magic, FORMAT, hashlib.sha256(body).digest(), body])


def is_split(data: bytes) -> bool:
    """Returns whether a snapshot is of a world with regions. Its first few bytes are enough."""
    return data.startswith(pack(SPLIT), 1)  # One byte opens the msgpack array.


def format_of(data: bytes) -> int:
    """Returns a snapshot's format number. Raises `msgspec.DecodeError`."""
    return msgspec.msgpack.decode(data, type=tuple[str, int, msgspec.Raw, msgspec.Raw])[1]


def unseal(data: bytes, magic: str = SINGLE) -> tuple[int, bytes]:
    """Checks the envelope, and returns the format number and the body as msgpack."""
    if not data.startswith(pack(magic), 1):
        raise SnapshotError("it is not a snapshot of an oris world")
    try:
        _, format, *rest = msgspec.msgpack.decode(data)
        if format > FORMAT:
            message = f"it has format {format}, and this oris reads up to {FORMAT}: upgrade oris"
            raise SnapshotError(message)
        checksum, body = rest
        if hashlib.sha256(body).digest() == checksum:
            return format, zlib.decompress(body)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError, zlib.error):
        pass
    raise SnapshotError("it is damaged or cut short")


def unpack(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (RecursionError, msgspec.DecodeError) as error:
        raise SnapshotError(f"its contents do not fit together ({error})") from None


def unseal_as(data: bytes, kind: type[T], magic: str = SINGLE) -> T:
    """Unseals and decodes a record that is the same in every format, and so needs no migration."""
    return unpack(unseal(data, magic)[1], kind)

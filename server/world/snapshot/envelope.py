"""The outer layer of a snapshot: its kind, its format's number, a checksum and compression."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import msgspec

from oris.common.errors import OrisError
from oris.server.interp.vm.code import Fault

FORMAT = 2  # It is the version of snapshots and journals alike.
SINGLE = "oris snapshot"
SPLIT = "oris regions"
T = TypeVar("T")


class SnapshotError(OrisError):
    pass


@contextmanager
def reporting_corruption() -> Iterator[None]:
    """A file may pass its checksum and still contradict itself, which a reader meets as these."""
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
    """Gives bytes that stand for the value, and are good only for packing a larger one.

    A large world's records then never exist all at once.
    """
    return cast(T, msgspec.Raw(pack(value)))


def seal(contents: object, magic: str = SINGLE) -> bytes:
    body = zlib.compress(pack(contents), 1)
    return pack([magic, FORMAT, hashlib.sha256(body).digest(), body])


def is_split(data: bytes) -> bool:
    """Its first few bytes are enough."""
    return data.startswith(pack(SPLIT), 1)


def format_of(data: bytes) -> int:
    """Raises `msgspec.DecodeError`."""
    return msgspec.msgpack.decode(data, type=tuple[str, int, msgspec.Raw, msgspec.Raw])[1]


def unseal(data: bytes, magic: str = SINGLE) -> tuple[int, bytes]:
    """Gives the format's number, and the body as msgpack."""
    if magic != SPLIT and is_split(data):
        raise SnapshotError("its world has regions: `oris serve` resumes it, but it has no replay")
    if not data.startswith(pack(magic), 1):
        raise SnapshotError("it is not a snapshot of an oris world")
    try:
        _, format, *rest = msgspec.msgpack.decode(data)
        if format > FORMAT:
            raise SnapshotError(
                f"it has format {format}, and this oris reads up to {FORMAT}: upgrade oris"
            )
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
    """Decodes a record that is alike in every format."""
    return unpack(unseal(data, magic)[1], kind)

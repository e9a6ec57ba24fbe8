"""This module handles a snapshot's outer layer: magic word, format number, checksum and zlib."""

import hashlib
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import msgspec

from oris.common.errors import OrisError
from oris.server.interp.portable.well_formed import InvalidCode
from oris.server.interp.vm.code import Fault

FORMAT = 5  # Snapshots and journals share this version number.
SINGLE = "oris snapshot"  # These are the magic words of a single and a split world.
SPLIT = "oris regions"
T = TypeVar("T")
# This matches a packed float whose exponent has all bits set, unless it is infinite or `math.nan`.
# Other data may look the same by chance.
_ODD_NAN = re.compile(rb"\xcb(?=[\x7f\xff][\xf0-\xff])(?!(?:[\x7f\xff]\xf0|\x7f\xf8)\x00{6})")


class SnapshotError(OrisError):
    """A snapshot error says why a world cannot be saved, or a snapshot cannot be opened."""


class PackedInPieces(msgspec.Struct):
    """Such a record may be too large to copy. It has under 16 fields, and renames none."""


def inconsistent(problem: str) -> SnapshotError:
    return SnapshotError(f"its contents do not fit together ({problem})")


@contextmanager
def reporting_corruption() -> Iterator[None]:
    """Turns the errors from reading an inconsistent snapshot into `SnapshotError`.

    A file may pass its checksum and still contradict itself.
    """
    try:
        yield
    except InvalidCode as error:
        raise inconsistent(str(error)) from None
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
        raise inconsistent(repr(error)) from None


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value)


def pack_canonical(value: object) -> bytes:
    """Packs a value with one bit pattern for every NaN, as a digest needs.

    A NaN's sign and payload depend on the processor and on how code was compiled. Few records have
    one, so the packed bytes are searched first.
    """
    data = pack(value)
    return pack(_with_one_nan(msgspec.msgpack.decode(data))) if _ODD_NAN.search(data) else data


def _with_one_nan(data: object) -> object:
    if isinstance(data, float):
        return math.nan if math.isnan(data) else data
    if isinstance(data, list):
        return [*map(_with_one_nan, data)]
    if isinstance(data, dict):
        return {key: _with_one_nan(each) for key, each in data.items()}
    return data


def prepack(value: T) -> T:
    """Packs a value now, and returns a stand-in that is good only for packing a larger value.

    That way a large world's records never all exist at once. Its NaNs are made canonical.
    """
    return cast(T, msgspec.Raw(pack_canonical(value)))


def packed_pieces(value: object) -> Iterator[bytes | memoryview]:
    """Yields the bytes of `pack(value)`, without copying the large `Raw` fields of its records."""
    if isinstance(value, msgspec.Raw):
        yield memoryview(value)
    elif isinstance(value, PackedInPieces):
        yield pack(dict.fromkeys(value.__struct_fields__))[:1]  # A short map starts with its size.
        for name in value.__struct_fields__:
            yield pack(name)
            yield from packed_pieces(getattr(value, name))
    else:
        yield pack(value)


def seal(contents: object, magic: str = SINGLE) -> bytes:
    """Packs and compresses the contents, and wraps them in the envelope."""
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED)
    body = b"".join([*map(compressor.compress, packed_pieces(contents)), compressor.flush()])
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


def unpack(body: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (RecursionError, msgspec.DecodeError) as error:
        raise inconsistent(str(error)) from None


def unseal_as(data: bytes, kind: type[T], magic: str = SINGLE) -> T:
    """Unseals and decodes a record that is the same in every format, and so needs no migration."""
    return unpack(unseal(data, magic)[1], kind)

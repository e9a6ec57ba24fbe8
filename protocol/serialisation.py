"""This module serialises values as MessagePack, and compresses bytes with DEFLATE.

Decoding takes bounded time and memory, whoever wrote the bytes.
"""

import zlib
from collections.abc import Sequence, Sized
from typing import Any

import msgpack
import msgspec

from oris.protocol.errors import ProtocolError
from oris.protocol.values import to_builtin

_RAW_DEFLATE = -zlib.MAX_WBITS  # To zlib, a negative window size means no header and no checksum.


def pack(value: object) -> bytes:
    plain = msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=_from_numpy)
    data: bytes = msgpack.packb(plain, unicode_errors="replace")
    return data


def _from_numpy(value: object) -> object:
    if (converted := to_builtin(value)) is value:
        raise ProtocolError(f"a {type(value).__name__} cannot be sent: {value!r:.60}")
    return converted


def pack_array(items: Sequence[bytes]) -> bytes:
    """Returns a MessagePack array of items that are already packed."""
    return b"".join([msgpack.Packer().pack_array_header(len(items)), *items])


def unpack(data: bytes, kind: object, max_items: int) -> Any:
    """Decodes a value of type `kind`, with at most `max_items` in all of its arrays and maps."""
    items = 0

    def count(container: Sized) -> Sized:
        nonlocal items
        items += len(container)
        if items > max_items:
            raise ProtocolError(f"a message holds more than {max_items} items")
        return container

    try:
        # A dry run allocates nothing, so a header cannot claim memory for items that never come.
        scanner = msgpack.Unpacker(max_buffer_size=len(data))
        scanner.feed(data)
        scanner.skip()
        plain = msgpack.unpackb(
            data,
            strict_map_key=False,
            max_array_len=max_items,
            max_map_len=max_items,
            max_ext_len=0,
            list_hook=count,
            object_hook=count,
        )
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise ProtocolError("a message is not MessagePack within the protocol's limits") from error
    try:
        return msgspec.convert(plain, kind, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        raise ProtocolError(f"a message is malformed: {error}") from error


def deflate(data: bytes, *, noisy: bool = False) -> bytes:
    """Compresses the data. If it is `noisy` only runs are sought, since phrases do not repeat."""
    strategy = zlib.Z_RLE if noisy else zlib.Z_DEFAULT_STRATEGY
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=_RAW_DEFLATE, strategy=strategy)
    return compressor.compress(data) + compressor.flush()


def inflate(data: bytes, max_size: int) -> bytes:
    decompressor = zlib.decompressobj(_RAW_DEFLATE)
    try:
        result = decompressor.decompress(data, max_size + 1)  # One more byte shows an excess.
    except zlib.error as error:
        raise ProtocolError("compressed data is damaged") from error
    if len(result) > max_size:
        raise ProtocolError(f"compressed data expands beyond {max_size} bytes")
    if not decompressor.eof or decompressor.unused_data:
        raise ProtocolError("compressed data is damaged")
    return result


def inflate_exactly(data: bytes, size: int) -> bytes:
    result = inflate(data, size)
    if len(result) < size:
        raise ProtocolError(f"compressed data holds {len(result)} bytes in place of {size}")
    return result

"""This module packs sparse tables of integers, so that small numbers cost a few bits."""

from functools import lru_cache, partial
from typing import Annotated, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from oris.protocol.errors import ProtocolError
from oris.protocol.serialisation import deflate, inflate_exactly

Integers: TypeAlias = NDArray[np.int64]

# A column is zigzag codes, split into byte planes, the lowest first. Each plane is deflated by
# itself, since each has its own statistics. The high planes that are all zero are left out.
Column: TypeAlias = Annotated[tuple[bytes, ...], Meta(max_length=8)]

_deflate = partial(deflate, noisy=True)
_MAX_CACHED_ROWS = 2  # Planes this short recur, as when one body crosses into a cell.
_deflate_cached = lru_cache(4096)(_deflate)


class PackedTable(Struct, frozen=True, array_like=True):
    """A packed table lists some of a picture's rows, with a value for each in every column."""

    count: Annotated[int, Meta(ge=1)]  # How many rows are listed.
    gaps: Column  # How many rows are passed over before each that is listed.
    columns: tuple[Column, ...]


def pack_table(rows: Integers, values: Integers) -> PackedTable | None:
    """Packs the ascending `rows`, where `values[column, i]` belongs to `rows[i]`."""
    if not len(rows):
        return None
    codes = np.empty((1 + len(values), len(rows)), "<i8")
    codes[0], codes[1:] = rows, values
    codes[0, 1:] -= rows[:-1] + 1  # The rows become gaps.
    signs = codes >> 63  # Zigzag coding turns 0, -1, 1, -2 and so on into 0, 1, 2, 3.
    codes <<= 1
    codes ^= signs
    planes = codes.view(np.uint8).reshape(*codes.shape, 8)
    bits = np.bitwise_or.reduce(codes.view("<u8"), axis=1).tolist()
    depths = [(used.bit_length() + 7) // 8 for used in bits]  # How many planes each column needs.
    compress = _deflate_cached if len(rows) <= _MAX_CACHED_ROWS else _deflate
    gaps, *columns = [
        tuple([compress(planes[column, :, n].tobytes()) for n in range(depth)]) if depth else ()
        for column, depth in enumerate(depths)
    ]
    return PackedTable(len(rows), gaps, tuple(columns))


def unpack_table(
    table: PackedTable | None, columns: int, row_count: int
) -> tuple[Integers, Integers]:
    """Returns the table's rows, each checked to be below `row_count`, and their values."""
    if table is None:
        return np.zeros(0, np.int64), np.zeros((columns, 0), np.int64)
    if len(table.columns) != columns:
        raise ProtocolError(f"a table has {len(table.columns)} columns in place of {columns}")
    if table.count > row_count:
        raise ProtocolError("a table has more rows than its picture")
    gaps = _unpack_column(table.gaps, table.count)
    rows = np.cumsum(gaps + 1) - 1
    if gaps.min() < 0 or gaps.max() >= row_count or rows[-1] >= row_count:
        raise ProtocolError("a table lists a row outside its picture")
    return rows, np.stack([_unpack_column(column, table.count) for column in table.columns])


def _unpack_column(column: Column, count: int) -> Integers:
    """Inflates each byte plane into its byte of the codes, and then undoes the zigzag coding."""
    codes = np.zeros(count, "<u8")
    planes = codes.view(np.uint8).reshape(-1, 8).T
    for plane, data in zip(planes, column, strict=False):
        plane[:] = np.frombuffer(inflate_exactly(data, count), np.uint8)
    return (codes >> 1).astype(np.int64) ^ -(codes & 1).astype(np.int64)

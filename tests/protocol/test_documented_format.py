"""A second decoder, written from docs/protocol.md alone, keeps the format and its page in step."""

import itertools
import math
import struct
import zlib
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from trimesh.transformations import quaternion_from_euler

from oris.protocol.codec.delta import Encoder
from tests.protocol.pictures import flock


def rows_of(table):
    if table is None:
        return []
    count, gaps, columns = table

    def integers(column):
        planes = [zlib.decompress(plane, wbits=-15) for plane in column]
        codes = [int.from_bytes([plane[i] for plane in planes], "little") for i in range(count)]
        return [(code >> 1) ^ -(code & 1) for code in codes]

    rows = [total - 1 for total in itertools.accumulate(gap + 1 for gap in integers(gaps))]
    return zip(rows, np.array([integers(column) for column in columns]).T, strict=True)


class PlainDecoder:
    def __init__(self):
        self.span = 0
        self.rows = []

    def apply(self, data):
        _, span, _, row_count, replaced, steered, restyled, (details, _) = msgpack.unpackb(data)
        free = [{"pose": np.zeros(6, int), "step": np.zeros(6, int), "look": 0}] * row_count
        self.rows = [dict(row) for row in (self.rows + free)[:row_count]]
        if span != self.span:
            last = max(1, self.span)
            for row in self.rows:
                row["step"] = (row["step"] * span + last // 2) // last
        self.span = span
        for index, errors in rows_of(steered):
            self.rows[index]["step"] = wrapped(self.rows[index]["step"] + errors)
        for row in self.rows:
            row["pose"] = wrapped(row["pose"] + row["step"])
        for index, differences in rows_of(restyled):
            self.rows[index]["look"] = self.rows[index]["look"] + differences
        details = msgpack.unpackb(zlib.decompress(details, wbits=-15)) if details else {}
        names = iter(details.get("names", []))
        for index, values in rows_of(replaced):
            name = next(names) if values[0] else ""
            self.rows[index].update(name=name, pose=values[1:7], step=values[7:])


def wrapped(pose):
    return np.concatenate([pose[:3], (pose[3:] + 8192) % 16384 - 8192])


def test_the_documented_format_decodes_a_moving_flock():
    random = np.random.default_rng(0)
    pictures = [picture for picture in itertools.islice(flock(9, 3), 20) if picture.clock % 3]
    encoder, decoder = Encoder(), PlainDecoder()
    encoder.push(pictures[0])
    for picture in pictures[1:]:
        tumbled = random.normal(size=(9, 4))
        tumbled /= np.linalg.norm(tumbled, axis=1, keepdims=True)
        encoder.push(replace(picture, orientations=tumbled))
        decoder.apply(encoder.delta() if decoder.rows else encoder.keyframe())
        for index, row in enumerate(decoder.rows):
            assert row["name"] == picture.names[index]
            assert row["pose"][:3] / 1024 == pytest.approx(picture.positions[index], abs=5e-4)
            w, x, y, z = quaternion_from_euler(*row["pose"][3:] * math.tau / 16384, axes="ryxz")
            assert abs(tumbled[index] @ (x, y, z, w)) == pytest.approx(1)
            assert struct.unpack("f", struct.pack("i", row["look"][0])) == (1.0,)
            assert row["look"][1:].tolist() == [255, 255, 255, 255, 0]

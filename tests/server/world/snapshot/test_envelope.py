"""Digests do not depend on the sign or the payload of a NaN."""

import math
import struct

import pytest

from oris.server.world.snapshot.envelope import pack, pack_canonical
from tests.support import world_of


@pytest.mark.parametrize("bits", ["fff8000000000000", "7ff8000000000001", "7ff0000000000a00"])
def test_every_nan_is_packed_alike(bits):
    (odd,) = struct.unpack(">d", bytes.fromhex(bits))
    assert pack(odd) != pack(math.nan)
    assert pack_canonical([1, {2: (odd, -0.0)}]) == pack([1, {2: (math.nan, -0.0)}])


def test_what_only_looks_like_a_nan_is_kept():
    value = [0xCBFFF80000000001, b"\xcb\xff\xf8\x01", -math.inf, math.inf, {(1, 2): "x"}]
    assert pack_canonical(value) == pack(value)


@pytest.mark.parametrize(
    "holder",
    [
        "float x = make();",
        "vec2[] xs = [vec2(1, make())];",
        "map<int, float> m; execute { m[1] = make(); }",
        "class A { float x = make(); } execute { new A; }",
        "start { float x = make(); sleep(1e6); }",
    ],
)
def test_the_sign_of_a_nan_is_not_hashed(holder):
    def digest(value):
        world = world_of(f"float big = INFINITY; float make(void) {{ return {value}; }} {holder}")
        world.step()
        world.parse("float make(void) { return 0; }")
        return world.digest()

    assert digest("big - big") == digest("-(big - big)") != digest("big")

"""Compiled code packs the bytes that msgspec does, and reads them back."""

import math

import pytest

import oris
from oris.server.kernel.heap import new
from oris.server.world.snapshot import envelope
from oris.server.world.snapshot.packing import Unpacker, array_of_items
from tests.support import world_of

EDGES = sorted(
    {sign * (1 << bits) + step for bits in range(63) for sign in (1, -1) for step in (-1, 0)}
)
TEXTS = ["", "a" * 31, "b" * 32, "c" * 40, "d" * 41, "é", "\N{SHEEP}" * 20, "e" * 70_000]
SIZES = [0, 15, 16, 65_535, 65_536]


def stored_containers(world, path):
    """Returns the contents of each, having checked that msgspec packs the whole body alike."""
    world.save(path)
    _, body = envelope.unseal(path.read_bytes())
    contents = envelope.unpack(body, dict)
    assert envelope.pack(contents) == body
    assert oris.World.load(path).digest() == world.digest()
    return [values for _, values in contents["state"]["heap"]["containers"]]


def test_ints_of_every_size(tmp_path):
    world = world_of(f"int[] all = {EDGES}; execute {{ all.push(1 << 63); all.push(~(1 << 63)); }}")
    assert [*EDGES, -1 << 63, (1 << 63) - 1] in stored_containers(world, tmp_path / "saved")


def test_arrays_of_every_size(tmp_path):
    world = world_of("".join(f"bool[] a{size} = new bool[{size}];" for size in SIZES))
    assert {*map(len, stored_containers(world, tmp_path / "saved"))} >= {*SIZES}


def test_strings_of_every_size_and_alphabet(tmp_path):
    items = ", ".join(f'"{each}"' for each in TEXTS)
    world = world_of(f"string[] all = [{items}];")
    stored_containers(world, tmp_path / "saved")
    assert oris.World.load(tmp_path / "saved").eval("all") == TEXTS


def test_a_long_string_is_stored_and_restored_once(tmp_path):
    made = f'(new A).text = "{"x" * 50}" + n / 100;'
    world = world_of(f"class A {{ string text; }} execute {{ for (int n = 0; n < 9; n++) {made} }}")
    world.save(tmp_path / "saved")
    assert envelope.unseal((tmp_path / "saved").read_bytes())[1].count(b"x" * 50 + b"0") == 1
    kind = oris.World.load(tmp_path / "saved").engine.env.state.classes["A"]
    assert len({each.row[0] for each in kind.instances.values()}) == 1


@pytest.mark.parametrize("count", SIZES)
def test_an_array_of_packed_items(count):
    assert bytes(array_of_items(count, b"\x01" * count)) == envelope.pack([1] * count)


def test_each_form_is_skipped_whole():
    sized = [
        make(size) for size in (0, 16, 256, 65_536) for make in (bytes, "a".__mul__, [0].__mul__)
    ]
    maps = [dict.fromkeys(range(size)) for size in SIZES]
    data = new(world_of().engine.env, Unpacker)
    for item in [None, True, math.pi, (1 << 64) - 1, *EDGES, *sized, *maps, [[{1: [2.0]}], "x"]]:
        data.load((packed := envelope.pack(item)) + b"\x01")
        data.skip(1)
        assert data.position == len(packed)
    data.load(envelope.pack([1, 2])[:-1])
    with pytest.raises(envelope.SnapshotError, match="cut short"):
        data.skip(1)


def test_a_restored_main_lies_where_a_new_one_does(tmp_path):
    """Apart from its agent, it would cost each turn another miss of the cache."""
    world = world_of("class A { int n; void main(void) { n++; } } execute { new A; new A; }")
    world.save(tmp_path / "saved")

    def distances(world):
        agents = world.engine.env.state.classes["A"].instances.values()
        return [each.main.address - each.address for each in agents]

    assert distances(oris.World.load(tmp_path / "saved")) == distances(world)

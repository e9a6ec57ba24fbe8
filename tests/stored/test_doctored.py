"""A snapshot that passes its checksum and contradicts itself is refused with a clear error."""

import msgspec
import pytest

import oris
from oris.server.world.snapshot import envelope
from tests.server.regions.worlds import WALKER, opened
from tests.support import world_of

TEXT = WALKER + "execute { new Walker(48, 1); }"


def refuses(world, path, magic, change):
    world.step()
    world.save(path)
    contents = envelope.unseal_as(path.read_bytes(), dict, magic)
    change(contents)
    path.write_bytes(envelope.seal(contents, magic))
    with pytest.raises(oris.OrisError, match=r"cannot load .*: its contents do not fit together"):
        oris.World.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body["state"]["instances"].append(body["state"]["instances"][0]),
        lambda body: body["flows"].append(body["flows"][0]),
        lambda body: body["state"]["counters"]["space"].update(wrap=True),
        lambda body: body["routines"][0].update(registers=[1 << 40, 0, 0]),
        lambda body: body["program"]["classes"].append(["Walker", ["Object"]]),
    ],
    ids=[
        "one serial twice",
        "one flow twice",
        "an endless torus",
        "too large a frame",
        "a stray body",
    ],
)
def test_a_single_world(tmp_path, change):
    text = "class Walker : Object2d { } execute { new Walker; } start { sleep(1e6); }"
    refuses(world_of(text), tmp_path / "saved", envelope.SINGLE, change)


def with_view(charter, view):
    border = msgspec.msgpack.decode(charter["border"])
    charter["border"] = envelope.pack(border | {"views": {0: envelope.pack(view)}})


@pytest.mark.parametrize(
    "change",
    [
        lambda regions: regions.clear(),
        lambda regions: regions.pop(),
        lambda regions: regions.reverse(),
        lambda regions: regions[1]["split"].update(rows=0),
        lambda regions: [each["split"].update(columns=-2, rows=-1) for each in regions],
        lambda regions: [each["split"].update(columns=1 << 40) for each in regions],
        lambda regions: regions[1].update(border=b"\xc1"),
        lambda regions: with_view(regions[1], ["no view"]),
    ],
)
def test_a_world_of_regions(tmp_path, change):
    world = opened(tmp_path, TEXT)
    refuses(world, tmp_path / "saved", envelope.SPLIT, lambda body: change(body["regions"]))

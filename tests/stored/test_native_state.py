"""Each kind of state that the library keeps has a stored form, with all its fields."""

import msgspec
import pytest

import oris
from oris.server.runtime.native_state import NativeState
from oris.server.world.snapshot import envelope
from oris.server.world.snapshot.native_state import FORMATS
from tests.support import world_of


def kinds_of(base):
    for kind in base.__subclasses__():
        yield kind
        yield from kinds_of(kind)


def test_every_kind_has_a_tag_of_its_own():
    # What a private class holds is never saved.
    kinds = {kind for kind in kinds_of(NativeState) if not kind.__name__.startswith("_")}
    assert kinds == {each.kind for each in FORMATS}
    assert len({each.tag for each in FORMATS}) == len(kinds)


@pytest.mark.parametrize("format", FORMATS, ids=lambda each: each.tag)
def test_every_field_has_a_stored_name(format):
    unlisted = format.kind().fields().keys() - format.fields.values()
    assert not unlisted


def test_a_state_from_a_later_oris_is_refused(tmp_path):
    world_of("Semaphore gate = new Semaphore(2);").save(tmp_path / "saved")
    _, body = envelope.unseal((tmp_path / "saved").read_bytes())
    first, later = (msgspec.msgpack.encode({"semaphore": [n, {}]})[:-1] for n in (1, 2))
    (tmp_path / "saved").write_bytes(envelope.seal(msgspec.Raw(body.replace(first, later))))
    with pytest.raises(oris.OrisError, match="'semaphore' of version 2 is from a later oris"):
        oris.World.load(tmp_path / "saved")

"""Each kind of state that the library keeps has a stored form, with all its fields."""

import msgspec
import pytest

import oris
from oris.server.runtime.native_state import NativeState, state_classes, state_of
from oris.server.world.snapshot import envelope
from tests.support import world_of


def kinds_of(base):
    for kind in base.__subclasses__():
        yield kind
        yield from kinds_of(kind)


def test_every_kind_has_a_tag_of_its_own():
    assert set(kinds_of(NativeState)) == set(state_classes().values())


@pytest.mark.parametrize("kind", state_classes().values(), ids=state_classes())
def test_every_field_has_a_stored_name(kind):
    unlisted = (
        state_of(world_of("Object a = new Object;").engine.env.state.find("Object.1"), kind)
        .fields()
        .keys()
        - kind.format.fields.values()
    )
    assert not unlisted


def test_a_state_from_a_later_oris_is_refused(tmp_path):
    world_of("Semaphore gate = new Semaphore(2);").save(tmp_path / "saved")
    _, body = envelope.unseal((tmp_path / "saved").read_bytes())
    first, later = (msgspec.msgpack.encode({"semaphore": [n, {}]})[:-1] for n in (1, 2))
    (tmp_path / "saved").write_bytes(envelope.seal(msgspec.Raw(body.replace(first, later))))
    with pytest.raises(oris.OrisError, match="'semaphore' of version 2 is from a later oris"):
        oris.World.load(tmp_path / "saved")

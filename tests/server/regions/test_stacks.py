"""A migrating flow's code is verified, as a snapshot's is."""

import msgspec
import pytest

from oris.server.interp.vm.flow import Flow
from oris.server.regions.stacks import StackCodec
from oris.server.world.snapshot.envelope import SnapshotError, pack
from oris.server.world.snapshot.values import ValueReader, ValueWriter
from tests.support import world_of


def test_a_damaged_table_of_routines_is_refused():
    world = world_of('start { string word = "kept"; yield(); println(word); }')
    world.step()
    env, writer = world.engine.env, ValueWriter()
    codec, (flow,) = StackCodec(env, world.engine.systems.history), env.flow_table.flows.values()
    stored, table = codec.pack(flow, writer)
    reader = ValueReader(env.state, writer.heap(), {}, {})
    codec.unpack(copy := Flow(None), stored, table, reader)
    assert [value for _, _, value in copy.frames()[0].locals()] == ["kept"]

    routines, sources = msgspec.msgpack.decode(table)
    routines[0]["instructions"][0][4] = None  # The string becomes NONE.
    with pytest.raises(SnapshotError, match="r0 may hold NONE, and no string"):
        codec.unpack(Flow(None), stored, pack([routines, sources]), reader)

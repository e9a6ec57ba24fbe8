"""A migrating flow's code is verified, as a snapshot's is."""

import msgspec
import pytest

from oris.server.regions.stacks import StackCodec
from oris.server.world.snapshot.envelope import SnapshotError, pack
from oris.server.world.snapshot.flow_reader import make_blank_flow
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import ValueWriter
from tests.support import world_of


def test_a_damaged_table_of_routines_is_refused():
    world = world_of('start { string word = "kept"; yield(); println(word); }')
    world.step()
    systems = world.engine.systems
    codec, (flow,) = StackCodec(systems), systems.env.flow_table.flows.values()
    stored, table = codec.pack(flow, ValueWriter.create(systems))

    def unpacked(table):
        reader = ValueReader.create(systems)
        reader.load(stored)
        make_blank_flow(reader)
        codec.unpack(stored, table, reader)
        return reader.flow(flow.number)

    assert [value for _, _, value in unpacked(table).frames()[0].locals()] == ["kept"]

    routines, sources = msgspec.msgpack.decode(table)
    routines[0]["instructions"][0][4] = None  # The string becomes NONE.
    with pytest.raises(SnapshotError, match="r0 may hold NONE, and no string"):
        unpacked(pack([routines, sources]))

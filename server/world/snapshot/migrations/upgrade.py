"""This module runs the migrations that bring an old snapshot up to the present format.

A migration turns one format's plain data into the next one's. It uses none of the present records
and none of the machine's numbers, so it stays right however those change.
"""

from typing import Any

import msgspec

from oris.server.world.snapshot.envelope import FORMAT, pack, unpack, unseal
from oris.server.world.snapshot.migrations import format_1, format_1_instances
from oris.server.world.snapshot.world import StoredWorld

_FROM_FORMAT = {1: format_1.upgrade}


def upgrade_snapshot(data: bytes) -> tuple[StoredWorld, list[str]]:
    """Returns a snapshot's body in the present format, and a note for each thing that was lost."""
    format, body = unseal(data)
    if format == FORMAT:
        return unpack(body, StoredWorld), []
    contents, notes = unpack(body, dict[str, Any]), list[str]()
    for each in range(format, FORMAT):
        contents = _FROM_FORMAT[each](contents, notes)
    return unpack(pack(contents), StoredWorld), notes


def upgrade_message(contents: bytes, format: int) -> bytes:
    """Upgrades a message that was in transit between regions when they were saved."""
    if format == 1:
        value, (names, records, *rest) = msgspec.msgpack.decode(contents)
        contents = pack([value, [names, [*map(format_1_instances.instance, records)], *rest]])
    return contents

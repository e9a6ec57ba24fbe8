"""This module runs the migrations that bring an old snapshot up to the present format.

A migration turns one format's plain data into the next one's. It uses none of the present records
and none of the machine's numbers, so it stays right however those change.
"""

from typing import Any

import msgspec

from oris.server.world.snapshot.envelope import pack, unpack, unseal
from oris.server.world.snapshot.migrations import format_1, format_1_instances
from oris.server.world.snapshot.world import StoredWorld

# A format that is not here only lacks fields of the next one, and those have defaults.
_FROM_FORMAT = {1: format_1.upgrade}


def upgrade_snapshot(data: bytes) -> tuple[StoredWorld, list[str]]:
    """Returns a snapshot's body in the present format, and a note for each thing that was lost."""
    format, body = unseal(data)
    migrations = [migrate for old, migrate in _FROM_FORMAT.items() if old >= format]
    if not migrations:
        return unpack(body, StoredWorld), []
    contents, notes = unpack(body, dict[str, Any]), list[str]()
    for migrate in migrations:
        contents = migrate(contents, notes)
    return unpack(pack(contents), StoredWorld), notes


def upgrade_message(contents: bytes, format: int) -> bytes:
    """Upgrades a message that was in transit between regions when they were saved."""
    if format == 1:
        value, (names, records, *rest) = msgspec.msgpack.decode(contents)
        contents = pack([value, [names, [*map(format_1_instances.instance, records)], *rest]])
    return contents

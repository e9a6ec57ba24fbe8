"""This module serialises the call stack of a migrating flow.

Each region numbers its functions and members differently, so the stack's code travels in the
portable form that snapshots use.
"""

from functools import lru_cache

import msgspec
from msgspec import Raw, Struct

from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.routine import PortableRoutine
from oris.server.interp.vm.code import Code, Source
from oris.server.interp.vm.flow import Flow
from oris.server.world.snapshot.definitions import SourceTable, StoredSource
from oris.server.world.snapshot.envelope import pack, reporting_corruption
from oris.server.world.snapshot.flow_reader import FlowReader
from oris.server.world.snapshot.flows import FlowWriter
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import ValueWriter
from oris.server.world.subsystems import Subsystems

_MAX_CACHED_STACKS = 1000


class _RoutineTable(Struct, array_like=True):
    routines: list[PortableRoutine]
    sources: list[StoredSource]


class StackCodec:
    """The codec caches a table of routines for each distinct stack. An edit invalidates it."""

    def __init__(self, systems: Subsystems) -> None:
        self._systems = systems
        self._env = systems.env
        self._history = systems.history
        self._exported = lru_cache(_MAX_CACHED_STACKS)(self._export)
        self._imported = lru_cache(_MAX_CACHED_STACKS)(self._import)

    def pack(self, flow: Flow, out: ValueWriter) -> tuple[Raw, bytes]:
        """Returns the stored flow, and the table of routines that its frames refer to."""
        writer, table = self._exported(tuple(code for code, _ in flow.calls()))
        writer.write(out, flow, False)
        return Raw(out.take()), table

    def unpack(self, stored: Raw, table: bytes, data: ValueReader) -> None:
        """Fills and registers one of a reader's blank flows. Raises `SnapshotError`."""
        with reporting_corruption():
            data.load(stored)
            self._imported(table).read(data)

    def _export(self, stack: tuple[Code, ...]) -> tuple[FlowWriter, bytes]:
        sources = SourceTable()
        exporter = Exporter(self._env.program, sources.number)
        for code in stack:
            exporter.export(code)
        exporter.add_library_callees()
        return FlowWriter.create(self._env, exporter), pack(
            _RoutineTable(exporter.routines, sources.data())
        )

    def _import(self, data: bytes) -> FlowReader:
        table = msgspec.msgpack.decode(data, type=_RoutineTable)
        importer = Importer(self._env.program, table.routines, [*map(self._source, table.sources)])
        return FlowReader.create(self._systems, importer)

    def _source(self, sent: StoredSource) -> Source:
        """Returns the history's own `Source` for an edit's text, by which an undo finds flows."""
        for entry in self._history.entries:
            for each in (*entry.sources, *entry.extra_sources):
                if (each.name, each.author, each.text) == (sent.name, sent.author, sent.text):
                    return each
        return sent.source()

"""This module restores a world from a snapshot. The program is compiled again from its source."""

import gc
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import Struct

from oris.protocol.errors import CodeError
from oris.server.interp.compiler import compiling
from oris.server.interp.edit import InitNewAttributes, SetOwnAttribute, SetOwnMethod
from oris.server.interp.portable.accesses import result_type
from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.routine import CallRef
from oris.server.interp.portable.type_data import decode_type, erased
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.flow import WAITING, Flow
from oris.server.interp.vm.types import Type
from oris.server.library.plugins.registry import Plugins
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.external import ExternalSource
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.plugin_libraries import library_names
from oris.server.runtime.retired_classes import install_retired
from oris.server.world.loading.loader import load_library
from oris.server.world.snapshot import accounts, definitions
from oris.server.world.snapshot.envelope import (
    SnapshotError,
    inconsistent,
    reporting_corruption,
    unpack,
)
from oris.server.world.snapshot.flow_reader import FlowReader, make_blank_flows
from oris.server.world.snapshot.instances import InstanceReader, RowReader
from oris.server.world.snapshot.migrations.upgrade import upgrade_snapshot
from oris.server.world.snapshot.state import StoredState, restore_counters
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.world import StoredWorld
from oris.server.world.subsystems import Subsystems


class Restored(NamedTuple):
    """This result has a restored world's subsystems, and says how faithful the restoration is."""

    systems: Subsystems
    notes: list[str]  # One for each thing that another engine's snapshot could not keep.
    is_exact: bool  # Whether this engine wrote the snapshot.


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pauses Python's collector, which would keep walking a growing world that has no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_gc_paused()
@reporting_corruption()
def restore_world(data: bytes, source: ExternalSource, plugins: Plugins) -> Restored:
    """Restores a world from a snapshot of any format. Raises `SnapshotError`."""
    try:
        stored, notes = upgrade_snapshot(data)
        systems = Subsystems(stored.seed, source, plugins)
        notes += _restore(systems, stored)
    except CodeError as error:
        raise SnapshotError(f"its program no longer compiles:\n{error}") from None
    return Restored(systems, notes, stored.engine.is_current)


def _restore(systems: Subsystems, stored: StoredWorld) -> list[str]:
    """Fills a new world, and returns a note for each function that no longer compiles."""
    env, state = systems.env, stored.state
    sources = [each.source() for each in stored.sources]
    _restore_library(systems, stored)
    systems.content.restore(stored.content)
    env.program.settings.update({(owner, name): text for owner, name, text in state.settings})
    edit = definitions.restore_program(systems, stored.program, sources, _InstanceKeys(state))

    # Instances and flows refer to each other, so all exist before any is filled.
    reader = ValueReader.create(systems)
    instances = InstanceReader.create(reader, state.shared)
    reader.load(state.instances)
    instances.make_blanks()
    instance_records = reader.bookmark()
    reader.load(stored.flows)
    make_blank_flows(reader)
    flow_records = reader.bookmark()
    for effect in edit.effects:
        if isinstance(effect, SetOwnMethod | SetOwnAttribute) and (
            owner := env.linker.instance(effect.instance)
        ):
            env.linker.set_own_member(owner, effect)
    reader.read_heap(state.heap)
    for name, type, value in state.globals:
        member = env.linker.member((name, decode_type(type)))
        if env.state.globals.layout.has(member):
            env.state.globals.set(member, reader.value_as(value, member.type))
    reader.rewind(instance_records)
    instances.fill()
    reader.rewind(flow_records)
    with compiling():
        FlowReader.create(systems, Importer(env.program, stored.routines, sources)).read_all(reader)
    env.linker.link_numbers()

    restore_counters(systems, state.counters, reader)
    systems.history.restore(stored.history, sources)
    accounts.restore_accounts(env, stored.accounts, reader)
    systems.events.restore(stored.plots)
    systems.external.restore(state.counters.scheduler.calls, stored.engine.questions)
    for number, (_, result) in systems.external.calls.items():
        _check_awaited(env, reader.flow(number), result)
    if not stored.engine.is_current:
        _initialise_gained_attributes(env, systems.failures, instances.rows)
    return edit.notes


def _restore_library(systems: Subsystems, stored: StoredWorld) -> None:
    plugins = systems.plugins
    if missing := [name for name in stored.library.plugins if name not in plugins.topics]:
        raise SnapshotError(f"it needs the plug-in that gives {', '.join(missing)}")
    load_library(systems, stored.library.addons)
    install_retired(systems.installer, stored.library.retired)
    for name in library_names(stored.program.included):
        if (library := plugins.find_library(name)) is None:
            raise SnapshotError(f"it needs the plug-in that gives {name}.ors")
        if library.path not in systems.env.program.included:
            systems.installer.install_library(library)


class _InstanceName(Struct, array_like=True, gc=False):
    serial: int  # These are the first fields of a stored instance.
    class_key: str
    number: int


class _InstanceKeys(Container[str]):
    """This set has keys such as "Sheep.3", of this region's instances and the others'.

    Few programs name an instance, so it is built only when it is first asked.
    """

    def __init__(self, state: StoredState) -> None:
        self._state = state

    @cached_property
    def _keys(self) -> set[str]:
        parts = self._state.instances, self._state.heap.far
        names = (name for part in parts for name in unpack(part, list[_InstanceName]))
        return {f"{each.class_key}.{each.number}" for each in names}

    def __contains__(self, key: object) -> bool:
        return key in self._keys


def _check_awaited(env: Environment, flow: Flow | None, result: Type) -> None:
    """Checks that a flow which waits for a blocking call has room for the result."""
    if flow is None or not flow.blocked_by & WAITING:
        return
    exporter, callee = Exporter(env.program), None
    if flow.in_native and flow.frame is not None:
        callee = exporter.routines[exporter.export(flow.code)].instructions[flow.pc - 1].d
    if not isinstance(callee, CallRef) or erased(result_type(callee)) is not erased(result):
        raise inconsistent(f"flow {flow.number} waits for another call than it is in")


def _initialise_gained_attributes(
    env: Environment, failures: FailureTracker, rows: RowReader
) -> None:
    """Initialises the attributes that a later library has added, as a live edit would."""
    calls, initialiser = [], cache(env.linker.attribute_initialiser)
    for instance, missing in rows.missing_attributes():
        if code := initialiser(instance.kind.key, missing):
            calls.append((code, [instance]))
    if calls:
        env.scheduler.add_task(ApplyEditTask(env, failures, [InitNewAttributes()], calls))
        env.scheduler.run(UNLIMITED)

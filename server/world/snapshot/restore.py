"""This module restores a world from a snapshot. The program is compiled again from its source."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from oris.protocol.errors import CodeError
from oris.server.interp.compiler import compiling
from oris.server.interp.edit import InitNewAttributes, SetOwnAttribute, SetOwnMethod
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.type_data import decode_type, erased
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.flow import new_flow
from oris.server.interp.vm.heap import Instance, new_instance
from oris.server.library.plugins.registry import Plugins
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.external import ExternalSource
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.plugin_libraries import library_names
from oris.server.runtime.retired_classes import install_retired
from oris.server.world.loading.loader import load_library
from oris.server.world.snapshot import accounts, definitions
from oris.server.world.snapshot.envelope import SnapshotError, inconsistent, reporting_corruption
from oris.server.world.snapshot.flows import FlowReader
from oris.server.world.snapshot.instances import InstanceReader, StoredInstance
from oris.server.world.snapshot.migrations.upgrade import upgrade_snapshot
from oris.server.world.snapshot.state import StoredState, restore_counters
from oris.server.world.snapshot.values import ValueReader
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
    alive = {f"{each.class_key}.{each.number}" for each in state.instances}
    alive.update(f"{key}.{number}" for _, key, number, _ in state.heap.far)  # Other regions'.
    edit = definitions.restore_program(systems, stored.program, sources, alive)

    # Instances and flows refer to each other, so all exist before any is filled.
    live = {each.serial: _blank_instance(env, each) for each in state.instances}
    for effect in edit.effects:
        if isinstance(effect, SetOwnMethod | SetOwnAttribute) and (
            owner := env.linker.instance(effect.instance)
        ):
            env.linker.set_own_member(owner, effect)
    flows = {each.number: new_flow(env.state.heap, None) for each in stored.flows}
    reader = ValueReader(env.state, state.heap, live, flows)
    instances = InstanceReader(systems, reader, state.shared)
    for name, type, value in state.globals:
        member = env.linker.member((name, decode_type(type)))
        if env.state.globals.layout.has(member):
            env.state.globals.set(member, reader.value_as(value, member.type))
    for each in state.instances:
        instances.instance(each)
    _restore_flows(env, stored, Importer(env.program, stored.routines, sources), reader)

    restore_counters(systems, state.counters, live)
    systems.history.restore(stored.history, sources)
    accounts.restore_accounts(env, stored.accounts, live)
    systems.events.restore(stored.plots)
    systems.external.restore(state.counters.scheduler.calls, stored.engine.questions)
    if not stored.engine.is_current:
        _initialise_gained_attributes(env, systems.failures, instances, state)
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


def _blank_instance(env: Environment, stored: StoredInstance) -> Instance:
    kind = env.state.classes[stored.class_key]
    instance = new_instance(kind, stored.number, stored.serial)
    kind.instances.add(instance)
    if kind.situated:
        env.space.add_body(instance)
    return instance


def _restore_flows(
    env: Environment, stored: StoredWorld, importer: Importer, reader: ValueReader
) -> None:
    flow_reader = FlowReader(importer, env.state.enums)
    with compiling():
        for each in stored.flows:
            flow_reader.restore(flow := reader.flows[each.number], each, reader)
            env.flow_table.register(flow)
            env.clock.set_timer(flow)
    env.linker.link_numbers()
    results = {flow: decode_type(type) for flow, _, type in stored.state.counters.scheduler.calls}
    for each in stored.flows:
        if each.number in results and "waiting" in each.blocks:  # The call will write its result.
            awaited = flow_reader.awaited_type(each)
            if awaited is None or erased(awaited) is not erased(results[each.number]):
                raise inconsistent(f"flow {each.number} waits for another call than it is in")


def _initialise_gained_attributes(
    env: Environment, failures: FailureTracker, instances: InstanceReader, state: StoredState
) -> None:
    """Initialises the attributes that a later library has added, as a live edit would."""
    calls, initialiser = [], cache(env.linker.attribute_initialiser)
    for each in state.instances:
        missing = instances.missing_attributes(each)
        if missing and (code := initialiser(each.class_key, missing)):
            calls.append((code, [instances.reader.instances[each.serial]]))
    if calls:
        env.scheduler.add_task(ApplyEditTask(env, failures, [InitNewAttributes()], calls))
        env.scheduler.run(UNLIMITED)

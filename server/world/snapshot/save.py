"""This module serialises a world to a snapshot, or hashes it to a digest."""

import hashlib

from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.type_data import encode_type
from oris.server.runtime.retired_classes import retired_texts
from oris.server.world.snapshot import accounts, definitions
from oris.server.world.snapshot.engine import StoredEngine, engine_version
from oris.server.world.snapshot.envelope import pack, pack_canonical, prepack, seal
from oris.server.world.snapshot.flows import FlowWriter, StoredFlow
from oris.server.world.snapshot.instances import InstanceWriter
from oris.server.world.snapshot.state import StoredState, save_counters
from oris.server.world.snapshot.values import ValueWriter
from oris.server.world.snapshot.world import StoredLibrary, StoredWorld
from oris.server.world.subsystems import Subsystems


def world_digest(systems: Subsystems) -> str:
    """Hashes all that the world's future depends on. File names and line numbers are left out."""
    return _hashed_part(systems, Exporter(systems.env.program))[0]


def save_world(systems: Subsystems) -> bytes:
    """Returns a snapshot of a world that is between two cycles. Raises `SnapshotError`."""
    program, sources = systems.env.program, definitions.SourceTable()
    exporter = Exporter(program, sources.number)
    digest, flows, state = _hashed_part(systems, exporter)
    exporter.add_library_callees()
    plugins = list(systems.plugins.topics)
    return seal(
        StoredWorld(
            digest=digest,
            engine=StoredEngine(engine_version(), systems.external.questions),
            library=StoredLibrary(systems.setup.default_addons, plugins, retired_texts(program)),
            program=definitions.save_program(program, sources),
            routines=exporter.routines,
            flows=flows,
            state=state,
            content=systems.content.save(),
            history=systems.history.save(sources.number),
            accounts=accounts.save_accounts(systems.env),
            plots=systems.events.save(),
            seed=systems.setup.seed,
            sources=sources.data(),  # This comes last, since the others add to the table.
        )
    )


def _hashed_part(
    systems: Subsystems, exporter: Exporter
) -> tuple[str, list[StoredFlow], StoredState]:
    """Returns the digest, with the flows and the state that went into it."""
    hasher = hashlib.sha256(pack(definitions.program_text(systems.env.program)))
    writer, flow_writer, flows = ValueWriter(), FlowWriter(exporter), []
    for flow in systems.env.flow_table.flows.values():
        stored = flow_writer.flow(flow, writer)
        hasher.update(pack_canonical(flow_writer.for_digest(stored)))
        flows.append(prepack(stored))
    state = _state(systems, writer)
    hasher.update(pack(state))  # Each part that may have a NaN is prepacked.
    return hasher.hexdigest(), flows, state


def _state(systems: Subsystems, writer: ValueWriter) -> StoredState:
    env, state, instances = systems.env, systems.env.state, InstanceWriter(writer)
    for kind in state.classes.values():
        for stub in kind.remote_instances.values():
            writer.value(stub)  # This puts it in the stored heap, even if nothing refers to it.
    globals_by_name = sorted(state.globals.layout.members, key=lambda member: member.name)
    return StoredState(
        counters=prepack(save_counters(systems)),
        settings=sorted((*key, text) for key, text in systems.env.program.settings.items()),
        globals=[
            prepack((each.name, encode_type(each.type), writer.value(state.globals.get(each))))
            for each in globals_by_name
        ],
        instances=[
            prepack(instances.instance(each)) for each in env.instances(state.classes["Object"])
        ],
        shared=prepack(instances.shared()),
        heap=writer.heap(),
    )

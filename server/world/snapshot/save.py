"""This module serialises a world to a snapshot, or hashes it to a digest."""

import hashlib

from msgspec import Raw

from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.type_data import encode_type
from oris.server.runtime.environment import instances_of
from oris.server.runtime.retired_classes import retired_texts
from oris.server.world.snapshot import accounts, definitions
from oris.server.world.snapshot.engine import StoredEngine, engine_version
from oris.server.world.snapshot.envelope import pack, packed_pieces, prepack, seal
from oris.server.world.snapshot.flows import FlowWriter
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
    digest, flows, state = _hashed_part(systems, exporter, with_flows=True)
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
    systems: Subsystems, exporter: Exporter, with_flows: bool = False
) -> tuple[str, Raw, StoredState]:
    """Returns the digest, with the state that went into it, and the flows if they are wanted."""
    env = systems.env
    if env.state.heap.allowance < 0 and not env.state.is_running:
        env.state.free_unused_blocks()  # A world may be saved often while it takes no step.
    hasher = hashlib.sha256(pack(definitions.program_text(env.program)))
    out, writer = ValueWriter.create(systems), FlowWriter.create(env, exporter)
    flows = env.flow_table.flows.in_order()
    writer.write_all(out, flows, True)
    hasher.update(out.take())
    if with_flows:
        writer.write_all(out, flows, False)
    packed_flows, state = Raw(out.take()), _state(systems, out)
    for piece in packed_pieces(state):  # Each part that may have a NaN is packed already.
        hasher.update(piece)
    return hasher.hexdigest(), packed_flows, state


def _state(systems: Subsystems, out: ValueWriter) -> StoredState:
    state, writer = systems.env.state, InstanceWriter.create(out)
    for kind in state.classes.values():
        if kind.remote_instances.size:
            out.mention_stubs(kind)
    stored_globals = [
        (each.name, encode_type(each.type), out.value(state.globals.get(each)))
        for each in sorted(state.globals.layout.members, key=lambda member: member.name)
    ]
    writer.write_all(instances_of(state.classes["Object"]))
    return StoredState(
        counters=prepack(save_counters(systems)),
        settings=sorted((*key, text) for key, text in systems.env.program.settings.items()),
        globals=prepack(stored_globals),
        instances=Raw(out.take()),
        shared=prepack(writer.shared()),
        heap=out.heap(),
    )

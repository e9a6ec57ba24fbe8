"""Writes a world down, whole or as a hash."""

import hashlib

from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.type_data import encode_type
from oris.server.library.services import Services
from oris.server.runtime.retired_classes import retired_texts
from oris.server.world.snapshot import accounts, content, definitions, history
from oris.server.world.snapshot.engine import StoredEngine, engine_version
from oris.server.world.snapshot.envelope import pack, prepack, seal
from oris.server.world.snapshot.flows import FlowWriter, StoredFlow
from oris.server.world.snapshot.instances import InstanceWriter
from oris.server.world.snapshot.state import StoredState, counters_data
from oris.server.world.snapshot.values import ValueWriter
from oris.server.world.snapshot.world import StoredLibrary, StoredWorld


def world_digest(services: Services) -> str:
    """Of all that the world's course depends on, and not of where its texts were kept."""
    return _hashed_part(services, Exporter(services.program, lambda source: 0))[0]


def save_world(services: Services) -> bytes:
    program, sources = services.program, definitions.SourceTable()
    exporter = Exporter(program, sources.number)
    digest, flows, state = _hashed_part(services, exporter)
    exporter.add_library_callees()
    capacities = [prepack(flow.capacity()) for flow in services.env.roster.flows.values()]
    plugins = list(services.plugins.topics)
    return seal(
        StoredWorld(
            digest=digest,
            engine=StoredEngine(engine_version(), services.questions, capacities),
            library=StoredLibrary(services.default_addons, plugins, retired_texts(program)),
            program=definitions.program_data(program, sources),
            routines=exporter.routines,
            flows=flows,
            state=state,
            content=content.content_data(services.content),
            history=history.history_data(services.history, sources),
            accounts=accounts.accounts_data(services),
            plots=list(services.outlet.plots.curves()),
            seed=services.seed,
            sources=sources.data(),  # It comes last, since the others add to it.
        )
    )


def _hashed_part(
    services: Services, exporter: Exporter
) -> tuple[str, list[StoredFlow], StoredState]:
    """Gives the digest, and the flows and the state that went into it."""
    hasher = hashlib.sha256(pack(definitions.program_text(services.program)))
    writer, flow_writer, flows = ValueWriter(), FlowWriter(exporter), []
    for flow in services.env.roster.flows.values():
        stored = flow_writer.flow(flow, writer)
        hasher.update(pack(flow_writer.for_digest(stored)))
        flows.append(prepack(stored))
    state = _state(services, writer)
    hasher.update(pack(state))
    return hasher.hexdigest(), flows, state


def _state(services: Services, writer: ValueWriter) -> StoredState:
    env, state, instances = services.env, services.env.state, InstanceWriter(writer)
    for kind in state.classes.values():
        for far in kind.remote_instances.values():
            writer.value(far)
    globals_by_name = sorted(state.globals.layout.members, key=lambda member: member.name)
    return StoredState(
        counters=counters_data(services),
        settings=sorted((*key, text) for key, text in services.program.settings.items()),
        globals=[
            (each.name, encode_type(each.type), writer.value(state.globals.get(each)))
            for each in globals_by_name
        ],
        instances=[
            prepack(instances.instance(each)) for each in env.instances(state.classes["Object"])
        ],
        shared=instances.shared(),
        heap=writer.heap(),
    )

"""This module dispatches queries. None of them changes the world, or is charged to a budget."""

from oris.protocol import queries
from oris.protocol.errors import Denied
from oris.protocol.roles import Role, why_not
from oris.server.interp.vm.code import Fault
from oris.server.world.inspection import completion, flows, forms, history, instances, sources
from oris.server.world.inspection.profiler import Profiler
from oris.server.world.subsystems import Subsystems


def answer_query(systems: Subsystems, role: Role, query: queries.Query) -> object:
    """Returns the query's finding, or raises `Denied`. Call it only between cycles."""
    try:
        return _dispatch(systems, role, query)
    except Fault as fault:
        raise Denied(str(fault)) from None


def _dispatch(systems: Subsystems, role: Role, query: queries.Query) -> object:
    """Calls the query's handler, which may raise `Denied` or `Fault`. A new query gets a case here.

    `withheld` is the reason why the role may see only bodies, or "" if it may read everything.
    """
    env, edits, withheld = systems.env, systems.history, why_not(role, "read")
    match query:
        case queries.GetOverview():
            return flows.overview(env, edits)
        case queries.ListClasses():
            return instances.list_classes(env, query, bodies_only=bool(withheld))
        case queries.ListInstances():
            return instances.list_instances(env, query, bodies_only=bool(withheld))
        case queries.Inspect():
            return instances.inspect(env, systems.external, query.target, withheld)
        case queries.GetForm():
            return forms.form(env, query.class_name)
        case queries.ListDefinitions():
            return sources.list_definitions(env, edits, query)
        case queries.Open():
            return sources.open_definition(env, edits, query.name)
        case queries.Locate():
            return sources.locate(env, edits, query.call)
        case queries.Check():
            return sources.check(systems, query, trusted=role == "host")
        case queries.Complete():
            return completion.complete(env, systems.installer.natives, query)
        case queries.ListEdits():
            return history.list_edits(edits, query.start)
        case queries.GetEdit():
            return history.edit_detail(edits, query.edit)
        case queries.ListFlows():
            return flows.list_flows(env, systems.external, query)
        case queries.GetFlow():
            return flows.flow_detail(env, systems.external, query.flow)
        case queries.GetProfile():
            return systems[Profiler].profile()
    raise NotImplementedError(type(query).__name__)

"""This module dispatches queries. None of them changes the world, or is charged to a budget."""

from oris.protocol import queries
from oris.protocol.roles import Role, why_not
from oris.server.world.inspection import completion, flows, forms, history, instances, sources
from oris.server.world.inspection.profiler import Profiler
from oris.server.world.subsystems import Subsystems


class Inspector:
    """The inspector answers the workbench's queries about one world.

    A new query gets a case here.
    """

    def __init__(self, systems: Subsystems) -> None:
        self._systems = systems
        self._profiler = Profiler(systems.env, systems.history)

    def answer_query(self, role: Role, query: queries.Query) -> object:
        """Returns the query's finding, or raises `Denied`. Call it only between cycles."""
        systems, withheld = self._systems, why_not(role, "read")
        env, edits = systems.env, systems.history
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
                return self._profiler.profile()
        raise NotImplementedError(type(query).__name__)

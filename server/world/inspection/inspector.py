"""Answers queries. Nothing here changes the world, or charges it for anything."""

from oris.protocol import queries
from oris.protocol.roles import Role, why_not
from oris.server.runtime.environment import Environment
from oris.server.world.inspection import completion, flows, forms, history, instances, sources
from oris.server.world.inspection.profiler import Profiler


class Inspector:
    def __init__(self, env: Environment) -> None:
        self._env = env
        self._profiler = Profiler(env)

    def answer_query(self, role: Role, query: queries.Query) -> object:
        """Only between cycles. Raises `Denied`."""
        env, withheld = self._env, why_not(role, "read")
        match query:
            case queries.GetOverview():
                return flows.overview(env)
            case queries.ListClasses():
                return instances.list_classes(env, query, bodies_only=bool(withheld))
            case queries.ListInstances():
                return instances.list_instances(env, query, bodies_only=bool(withheld))
            case queries.Inspect():
                return instances.inspect(env, query.target, withheld)
            case queries.GetForm():
                return forms.form(env, query.class_name)
            case queries.ListDefinitions():
                return sources.list_definitions(env, query)
            case queries.Open():
                return sources.open_definition(env, query.name)
            case queries.Locate():
                return sources.locate(env, query.call)
            case queries.Check():
                return sources.check(env, query, trusted=role == "host")
            case queries.Complete():
                return completion.complete(env, query)
            case queries.ListEdits():
                return history.list_edits(env.services.history, query.start)
            case queries.GetEdit():
                return history.edit_detail(env.services.history, query.edit)
            case queries.ListFlows():
                return flows.list_flows(env, query)
            case queries.GetFlow():
                return flows.flow_detail(env, query.flow)
            case queries.GetProfile():
                return self._profiler.profile()

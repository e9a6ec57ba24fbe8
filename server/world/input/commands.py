"""This module handles the commands that carry no code: values, agents, places, flows and modes."""

from collections.abc import Iterator
from typing import Any

from oris.protocol import intents
from oris.protocol.errors import Denied
from oris.protocol.picture import Vector
from oris.server.interp.check import synthetic, typed
from oris.server.interp.check.program import Function, Variable, full_name
from oris.server.interp.check.statements import Checker
from oris.server.interp.compiler import compiling
from oris.server.interp.emit.codegen import generate
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.code import ENGINE_SOURCE, Code, Fault
from oris.server.interp.vm.flow import SUSPENDED
from oris.server.interp.vm.heap import ALIVE, Instance, Layout
from oris.server.interp.vm.operations.numbers import clamp
from oris.server.interp.vm.types import BOUNDED, FLOAT, STRING, Type
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.value_printer import format_clipped
from oris.server.library import flows
from oris.server.library.request_tasks import PendingCall, RequestRunner, RequestTask
from oris.server.library.spatial import poses, shapes
from oris.server.library.spatial.models import Models
from oris.server.runtime.environment import Environment
from oris.server.runtime.installer import too_long_message
from oris.server.space import algebra
from oris.server.space.body import body_of, check_vector
from oris.server.world import lookup
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.inspection.values import MAX_TEXT_LENGTH

MAX_AGENTS = 10_000  # The most that one request may add.
_MAX_NAMES_RETURNED = 100
_STORE_WORK = 20  # Micro-instructions for setting one instance's attribute.
_STORES_PER_STEP = 100  # An assignment to many instances may pause after this many.

Steps = Iterator[PendingCall | None]  # Each step is a call to make, or a chance to pause.


@handles(intents.Seek)
def refuse_seek(context: InputContext, request: intents.Seek) -> None:
    raise Denied("only a replay can seek")


@handles(intents.ControlFlow)
def control_flow(context: InputContext, request: intents.ControlFlow) -> None:
    table, flow = context.env.flow_table, lookup.find_flow(context.env, request.flow)
    if request.action == "suspend":
        table.suspend(flow)
    elif request.action == "resume":
        table.unblock(flow, SUSPENDED)
    else:
        table.end(flow)
    context.answer()


@handles(intents.Restart)
def restart(context: InputContext, request: intents.Restart) -> None:
    context.systems.failures.restart_main(lookup.find_instance(context.env, request.target))
    context.answer()


@handles(intents.SetScheduling)
def set_scheduling(context: InputContext, request: intents.SetScheduling) -> None:
    if request.scheduling == "preemptive":
        flows.set_preemptive(context.env, request.turn)
    elif request.scheduling == "deep-parallel":  # It is clamped, since `int` refuses inf and NaN.
        flows.set_deep_parallel(context.env, int(max(0.0, min(request.turn, 2.0**60))))
    else:
        flows.set_cooperative(context.env)
    flows.set_random_order(context.env, request.shuffled)
    context.answer()


@handles(intents.Assign, intents.AddAgents, intents.AddModel, intents.Place)
def run_in_steps(context: InputContext, request: intents.Alteration) -> None:
    """Queues a command that may run oRis code or take long, as a task under the user's budgets."""
    command = _SteppedCommand(context.env)

    def finish(task: RequestTask) -> None:
        context.answer(**command.outcome, denial=task.denial, failures=tuple(task.failures[:1]))

    runner, requester = context.systems[RequestRunner], context.source("<request>")
    context.env.scheduler.add_task(RequestTask(runner, requester, command.steps(request), finish))


class _SteppedCommand:
    """A stepped command yields the steps of one request, and collects the fields of its answer."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._program = env.program
        self.outcome: dict[str, Any] = {}

    def steps(self, request: intents.Alteration) -> Steps:
        match request:
            case intents.Assign():
                yield from self._assign(request)
            case intents.AddAgents():
                yield from self._add_agents(request)
            case intents.AddModel():
                self._add_model(request)
            case intents.Place():
                yield self._place(lookup.find_instance(self._env, request.target), request.to)

    def _variable(self, owner: str, shown: str, name: str) -> Variable:
        """Returns a variable that may be set. `shown` is the owner's name in a denial."""
        known = lookup.declarations(self._env, owner)
        if name not in known:
            what = f"{shown} has no attribute" if owner else "there is no global"
            raise lookup.unknown_name(what, name, list(known))
        if known[name].node.variable.const:
            raise Denied(f"'{full_name(known[name].key)}' is const")
        return known[name]

    def _value(self, name: str, text: str, type: Type) -> object:
        """Parses a value for the variable `name`, or raises `Denied`."""
        if len(text) > self._env.state.limits.text:
            raise Denied(too_long_message(self._env, text))
        try:
            return value_from_text(self._env.state, text, FLOAT if type is BOUNDED else type)
        except Fault as fault:
            raise Denied(f"cannot set '{name}': {fault}") from None

    def _assign(self, request: intents.Assign) -> Steps:
        """Sets a variable of one instance, of all instances of a class, or for "" a global.

        A bounded number is a tuple of its value and its range, and keeps that range.
        """
        env, target = self._env, request.target
        owner, holders = "", [env.state.globals]
        if "." in target:
            holders = [lookup.find_instance(env, target)]
            owner = lookup.owner_of(holders[0])
        elif target:
            kind = lookup.find_class(env, target)
            owner, holders = kind.key, env.instances(kind)
        variable = self._variable(owner, target, request.attribute)
        member, type = env.linker.member(variable.member), variable.type
        value = self._value(request.attribute, request.value, type)
        for count, holder in enumerate([env.state.globals] if variable.is_global else holders, 1):
            if not holder.layout.has(member):
                continue  # A reflex link has deleted it, or taken the attribute away.
            stored = value
            if type.is_container:  # Each holder gets its own container.
                stored = self._value(request.attribute, request.value, type)
            elif isinstance(value, float) and isinstance(old := holder.get(member), tuple):
                stored = clamp(value, old[1], old[2]), old[1], old[2]
            if not self.outcome:
                self.outcome = {"text": format_clipped(env.state, stored, type, MAX_TEXT_LENGTH)[0]}
            if holder.watched:  # It has reflex links, which only oRis code can call.
                yield env.linker.setter(member), [holder, stored]
            else:
                env.state.spend(_STORE_WORK)
                holder.set(member, stored)
            if type.is_container or count % _STORES_PER_STEP == 0:
                yield None

    def _add_agents(self, request: intents.AddAgents) -> Steps:
        env, kind = self._env, lookup.find_class(self._env, request.class_name)
        if request.count > MAX_AGENTS:
            raise Denied(f"at most {MAX_AGENTS:,} agents can be added at once")
        if request.at is not None and not kind.situated:
            why = "it is neither an Object2d nor an Object3d"
            raise Denied(f"a {kind.name} has no position: {why}")
        check_vector(request.at or algebra.ZERO)  # Fail before any agent is made.
        builder, names = self._builder(kind, request), list[str]()
        self.outcome = {"value": names}
        for _ in range(request.count):
            agent = env.state.create(kind)
            yield builder, [agent]
            if len(names) < _MAX_NAMES_RETURNED:
                names.append(agent.name)
            if request.at is not None and agent.stage == ALIVE:
                yield self._place(agent, request.at)

    def _builder(self, kind: Layout, request: intents.AddAgents) -> Code:
        """Compiles the code that constructs one agent with the request's values and arguments."""
        for name, text in request.values.items():
            variable = self._variable(kind.key, kind.name, name)
            if variable.is_global:
                raise Denied(f"'{full_name(variable.key)}' is static, and so not each agent's own")
            self._value(name, text, variable.type)  # This only checks the text.
        constructor = self._program.constructor(kind.key)
        parameters = [each.name for each in constructor.node.parameters] if constructor else []
        for name in request.arguments:
            if name not in parameters:
                message = f"{kind.name}'s constructor has no parameter"
                raise lookup.unknown_name(message, name, parameters)
        with compiling():
            arguments = [*self._arguments(constructor, request.arguments)] if constructor else []
            code = generate(synthetic.builder(self._program, kind.key, request.values, arguments))
        self._env.linker.link_numbers()
        return code

    def _arguments(
        self, constructor: Function, given: dict[str, str]
    ) -> Iterator[typed.Expression]:
        span = whole_span(ENGINE_SOURCE)
        scope = Checker(self._program).for_defaults_of(constructor.owner)
        for name, type, default in lookup.parameters_of(constructor):
            if name in given and type is not BOUNDED:
                self._value(name, given[name], type)  # This only checks the text.
                text = typed.Constant(STRING, span, given[name])
                yield typed.Operation(type, span, opcodes.FROM_TEXT, (text,), type)
            elif name in given:
                raise Denied(f"'{name}' needs a range too, which only code can give")
            elif default is None:
                raise Denied(f"'{constructor}' needs a value for '{name}'")
            else:
                yield scope.value_as(default, type)

    def _add_model(self, request: intents.AddModel) -> None:
        env, at = self._env, check_vector(request.at)
        model = env.singleton(Models).named(request.file)  # Fail before making anything.
        scenery = env.state.create(env.state.classes["@Scenery"])
        env.flow_table.activate(scenery)
        shapes.add_model(env, scenery, model)
        poses.place(env.space, body_of(scenery), at)
        self.outcome = {"value": scenery.name}

    def _place(self, instance: Instance, to: Vector) -> PendingCall | None:
        """Moves an instance, or returns the call that does so if it has reflex links."""
        body, to = body_of(instance), check_vector(to)
        setter = "Object2d" if body.flat else "Object3d", "@setPosition"
        if instance.watched and (watched_setter := self._program.compiled[setter].code.watched):
            return watched_setter, [instance, algebra.to_plane(to) if body.flat else to]
        poses.place(self._env.space, body, (to[0], 0.0, to[2]) if body.flat else to)
        return None

"""This module builds a world from its spec, up to clock 0, and validates the spec's settings."""

import itertools
from collections.abc import Iterator

from oris.protocol.errors import CodeError
from oris.protocol.picture import Part, Shape
from oris.server.interp.check.program import Program, full_name
from oris.server.interp.check.settings import VariableSetting, resolve_setting
from oris.server.interp.check.type_names import resolve_class
from oris.server.interp.compiler import compiling
from oris.server.interp.disassembler import disassemble
from oris.server.interp.edit import RunCode
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import Fault, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import BOUNDED
from oris.server.library.catalog import standard_library
from oris.server.library.spatial.appearance import set_shape
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.failures import FailureTracker
from oris.server.space.body import body_of
from oris.server.world.loading.assigned_globals import may_be_overwritten
from oris.server.world.loading.spec import AgentGroup, AgentsSpec, WorldSpec
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import numbered_flow, schedule_call, schedule_flows

PLUGIN_SOURCE_NAME = "<plug-ins>"  # This source declares the natives that plug-ins register.
_PROBE_FUEL = 200_000_000  # This bounds the initialisers that are run just to learn a range.


def load_library(systems: Subsystems, default_addons: bool) -> None:
    """Installs the oRis library and the declarations of the plug-ins' natives."""
    declarations = "\n".join(topic.declarations() for topic in systems.plugins.topics.values())
    systems.setup.default_addons = default_addons
    _run(systems, systems.installer.install_opening([standard_library(default_addons)]))
    if declarations:
        plugins = Source(PLUGIN_SOURCE_NAME, declarations, library=True)
        _run(systems, systems.installer.install_opening([plugins]))


def _run(systems: Subsystems, task: ApplyEditTask) -> None:
    systems.env.scheduler.add_task(task)
    systems.env.scheduler.run(UNLIMITED)


def load(systems: Subsystems, spec: WorldSpec) -> ApplyEditTask:
    """Compiles and checks the whole spec, and queues the tasks that run it. Raises `CodeError`."""
    env = systems.env
    with compiling():
        settings = [*_not_overridden(systems, spec), *spec.overrides]
        task = _install(systems, spec, settings)
        groups = [_resolve_agents(env.program, agents, spec.overrides) for agents in spec.agents]
        _check_ranges(systems, spec, settings)
        if settings or any(group.presets for group in groups):
            _refuse_dead_settings(env.program, _runs(task), groups, settings, spec.is_closed)
        for scenery in spec.scenery:
            try:
                model = systems.content.asset("model", scenery.file, scenery.span.source)
            except Fault as fault:
                raise CompileError(scenery.span, str(fault)) from None
            body = body_of(env.state.create(env.state.classes["@Scenery"]))
            env.flow_table.activate(body.instance)
            set_shape(env, body, Shape((Part("model", model=model),)))
            body.solid = scenery.solid
            env.space.has_solids |= scenery.solid
    schedule_flows(env, _make_agents(env, systems.failures, groups))
    env.scheduler.add_task(task)
    return task


def _refuse_dead_settings(
    program: Program,
    runs: list[RunCode],
    groups: list[AgentGroup],
    settings: list[VariableSetting],
    is_closed: bool,
) -> None:
    suspects = may_be_overwritten(program, (each.code for each in runs), settings)
    if suspects or any(group.presets for group in groups):
        from oris.server.world.loading.dead_settings import DeadSettingChecker  # Few runs need it.

        DeadSettingChecker(program, runs, groups, is_closed).check(suspects)


def disassembly(systems: Subsystems, spec: WorldSpec) -> str:
    """Returns the bytecode listing of the spec's own definitions and blocks, and runs nothing."""
    task, program = load(systems, spec), systems.env.program
    codes = [each.code for each in program.compiled.values() if each.code.native is None]
    codes += [each.code for each in _runs(task)]
    own = [code for code in codes if not all(site.hidden for site in code.sites)]
    return "\n\n".join(disassemble(code, program) for code in own)


def _runs(task: ApplyEditTask) -> list[RunCode]:
    """Returns the initialisers and blocks of a task, in the order in which they will run."""
    return [each for each in reversed(task.effects) if isinstance(each, RunCode)]


def _install(
    systems: Subsystems, spec: WorldSpec, settings: list[VariableSetting]
) -> ApplyEditTask:
    env = systems.env
    load_library(systems, default_addons=spec.addons is None)
    if spec.step is not None:
        env.clock.set_step(spec.step)
    if spec.mode is not None:
        env.scheduler.next_mode = spec.mode
    systems.setup.scheduling = spec.scheduling
    if spec.space is not None:
        env.space.set_plane(*spec.space)
    sources = [*filter(None, [spec.addons]), *spec.sources]
    return systems.installer.install_opening(sources, settings)


def _resolve_agents(
    program: Program, agents: AgentsSpec, overrides: list[VariableSetting]
) -> AgentGroup:
    class_key = resolve_class(program, agents.class_name, agents.span)
    constructor = program.constructor(class_key)
    if constructor is not None and not all(constructor.defaults):
        hint = "give its parameters defaults, or make them attributes and <set> those"
        message = f"'{constructor}' needs arguments, which <agents> cannot give"
        raise CompileError(agents.span, message, hint)
    presets = {}
    for setting in agents.qualified_settings():
        _, variable = resolve_setting(program, setting)
        if variable.is_global:
            message = f"'{full_name(variable.key)}' is static: set it outside <agents>"
            raise CompileError(setting.span, message)
        presets[variable.name] = setting.text
    for setting in overrides:
        owner, variable = resolve_setting(program, setting)
        if owner in program.owners(class_key) and variable.name in presets:
            presets[variable.name] = setting.text
    return AgentGroup(agents, class_key, presets)


def _make_agents(
    env: Environment, failures: FailureTracker, groups: list[AgentGroup]
) -> Iterator[Flow]:
    for group in groups:
        kind = env.state.require_class(group.spec.class_name)
        try:
            builder = env.linker.builder(kind.key, group.presets)
            for _ in range(group.spec.count):
                yield numbered_flow(env, builder, env.state.create(kind))
        except (Fault, CodeError) as error:  # Memory is full, or the sources changed the class.
            failures.report_at(group.spec.span, str(error))


def _probe_world(
    systems: Subsystems, spec: WorldSpec, settings: list[VariableSetting]
) -> Environment:
    """Builds a scratch world in which only the globals' initialisers have run."""
    scratch = Subsystems(spec.seed, systems.external.source, systems.plugins)
    task = _install(scratch, spec, settings)
    task.effects = [
        each for each in task.effects if isinstance(each, RunCode) and not each.code.is_block
    ]
    scratch.env.scheduler.add_task(task)
    scratch.env.scheduler.run(_PROBE_FUEL)
    return scratch.env


def _last_name(setting: VariableSetting) -> str:
    """Returns the variable's name without its class: "energy" for `Sheep.energy`."""
    return setting.name.replace("::", ".").rpartition(".")[2].strip()


def _not_overridden(systems: Subsystems, spec: WorldSpec) -> list[VariableSetting]:
    """Returns the settings of `world.xml` that stay in force.

    An override for a class beats the file's settings for its subclasses too. Only a compiled
    program knows the subclasses, so one is built if two settings may name the same variable.
    """
    pairs = itertools.product(spec.settings, spec.overrides)
    if not any(a.name != b.name and _last_name(a) == _last_name(b) for a, b in pairs):
        return spec.settings
    scratch = Subsystems(spec.seed, systems.external.source, systems.plugins)
    _install(scratch, spec, [])
    program = scratch.env.program
    overrides = [resolve_setting(program, each) for each in spec.overrides]

    def is_overridden(setting: VariableSetting) -> bool:
        subclass, variable = resolve_setting(program, setting)
        ancestors = program.owners(subclass)
        return any(owner in ancestors and other is variable for owner, other in overrides)

    return [each for each in spec.settings if not is_overridden(each)]


def _check_ranges(systems: Subsystems, spec: WorldSpec, settings: list[VariableSetting]) -> None:
    """Refuses a setting of a bounded number that is outside its range.

    The range is known only by running an initialiser, and may depend on other settings.
    """
    everywhere = [*settings, *(s for agents in spec.agents for s in agents.qualified_settings())]
    bounded = [s for s in everywhere if resolve_setting(systems.env.program, s)[1].type is BOUNDED]
    if not bounded:
        return
    probe = _probe_world(systems, spec, settings)
    for setting in bounded:
        others = [each for each in settings if _last_name(each) != _last_name(setting)]
        bounds = _range_of(probe, setting)
        bounds = bounds or _range_of(_probe_world(systems, spec, others), setting)
        if bounds and not bounds[0] <= float(setting.text) <= bounds[1]:
            cause = f"{setting.text} is outside its range, {bounds[0]!r} to {bounds[1]!r}"
            raise CompileError(setting.span, f"cannot set '{setting.name}': {cause}")


def _range_of(env: Environment, setting: VariableSetting) -> tuple[float, ...]:
    """Returns a setting's range in a probe world.

    It is empty if the initialiser failed, as it does for a value that is out of range.
    """
    owner, variable = resolve_setting(env.program, setting)
    holder = env.state.globals
    if not variable.is_global:
        holder = env.state.create(env.state.classes[owner])
        if code := env.linker.attribute_initialiser(owner, [m.name for m in holder.kind.members]):
            schedule_call(env, code, holder)
            env.scheduler.run(_PROBE_FUEL)
    value = holder.get(env.linker.member(variable.member)) if holder.layout.members else None
    return value[1:] if isinstance(value, tuple) and any(value) else ()  # From (value, low, high).

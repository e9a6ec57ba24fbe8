"""Natives that play a model's animations, and move its named parts."""

import difflib
import math
from collections.abc import Callable, Iterator, Mapping

from oris.scene.behaviour import TIMERS, Event, NodeInfo, Value
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import STRING, array_of
from oris.server.interp.vm.values import Array
from oris.server.library.effects.model_state import (
    BodyModel,
    editing_state,
    models_of,
    world_seconds,
)
from oris.server.library.spatial.shapes import shape_of
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of, check_number, check_vector

topic = Topic("animation", "Animation")

_WORK = 100  # What a call counts as, besides a share for each field that it looks at.
_NAMES_COMPARED = 200  # For a hint.
_SCALARS, _VECTORS = ("SFFloat", "SFInt32", "SFTime"), ("SFVec3f", "SFColor")


def _is_timer(actor: NodeInfo) -> bool:
    return actor.kind in TIMERS


def _is_part(actor: NodeInfo) -> bool:
    return actor.types.get("rotation") == "SFRotation"


def _is_sensor(actor: NodeInfo) -> bool:
    return actor.kind == "Anchor" or (actor.kind.endswith("Sensor") and not _is_timer(actor))


def _models(env: Environment, content: ContentStore, this: Instance) -> Iterator[BodyModel]:
    shape = shape_of(body_of(this))
    env.state.spend(_WORK + len(shape.parts) + 10 * len(shape.settings))
    return models_of(content, body_of(this))


def _all(
    env: Environment, content: ContentStore, this: Instance, wanted: Callable[[NodeInfo], bool]
) -> Iterator[tuple[BodyModel, str]]:
    for model in _models(env, content, this):
        env.state.spend(len(model.behaviour.nodes))
        yield from ((model, name) for name, each in model.behaviour.nodes.items() if wanted(each))


def _named(
    env: Environment,
    content: ContentStore,
    this: Instance,
    name: str,
    what: str,
    wanted: Callable[[NodeInfo], bool],
) -> tuple[BodyModel, str]:
    for model in _models(env, content, this):
        if (actor := model.behaviour.nodes.get(name)) and wanted(actor):
            return model, name
    known = [each for _, each in _all(env, content, this, wanted)][:_NAMES_COMPARED]
    close = difflib.get_close_matches(name[:100], [each[:100] for each in known], 1)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    raise Fault(f"{this.name} has no {what} called '{name[:100]}'{hint}")


def _timers(
    env: Environment, content: ContentStore, this: Instance, name: str
) -> list[tuple[BodyModel, str]]:
    if name:
        return [_named(env, content, this, name, "animation", _is_timer)]
    return list(_all(env, content, this, _is_timer))


def _assign(env: Environment, model: BodyModel, node: str, values: Mapping[str, Value]) -> None:
    behaviour = model.behaviour
    with editing_state(env, model) as state:
        for field, value in values.items():
            ports = [(node, field), *behaviour.downstream((node, field))]
            env.state.spend(_WORK + 10 * (len(ports) + len(state)))
            # Where the moment cannot matter it is left out, so that bodies in one pose share a
            # shape, and a joint that stands still costs nothing.
            timed = any(
                port in behaviour.drivers
                or port[1].startswith("set_")
                or _is_timer(behaviour.nodes[port[0]])
                for port in ports
            )
            behaviour.assign(state, ports[0], Event(world_seconds(env) if timed else 0.0, value))


@topic.native(
    'void Situated::playAnimation(string name = "")',
    'Starts the TimeSensor or MovieTexture with that DEF name afresh; "" starts them all. '
    "It loops if its file says so.",
)
def play(
    env: Environment, content: ContentStore, this: Instance, name: str, loop: bool | None = None
) -> None:
    now = (world_seconds(env),)
    values: dict[str, Value] = {"startTime": now, "stopTime": now, "enabled": (1.0,)}
    if loop is not None:
        values["loop"] = (float(loop),)
    for model, timer in _timers(env, content, this, name):
        _assign(env, model, timer, values)


topic.add(
    "void Situated::playAnimation(string name, bool loop)", "The same, looping or only once.", play
)


@topic.native(
    'void Situated::stopAnimation(string name = "")', 'Holds it where it is; "" stops them all.'
)
def stop(env: Environment, content: ContentStore, this: Instance, name: str) -> None:
    now = world_seconds(env)
    for model, timer in _timers(env, content, this, name):
        if model.behaviour.is_running(model.state(), timer, now):
            # A stop that is no later than the start would mean "never".
            _assign(env, model, timer, {"stopTime": (math.nextafter(now + 1e-9, math.inf),)})


@topic.native(
    'bool Situated::isPlaying(string name = "")',
    'Whether it runs, or with "" whether any does. One that another timer starts does not count.',
)
def is_playing(env: Environment, content: ContentStore, this: Instance, name: str) -> bool:
    just_after = world_seconds(env) + 1e-6
    timers = _timers(env, content, this, name)
    return any(
        model.behaviour.is_running(model.state(), each, just_after) for model, each in timers
    )


@topic.native(
    "void Situated::movePart(string name, vec3 translation)",
    "Sets the `translation` of a model's DEF-named part. Contours stay as the file has them.",
)
def move_part(
    env: Environment, content: ContentStore, this: Instance, name: str, translation: Vector
) -> None:
    _set(env, content, this, name, "translation", _VECTORS, check_vector(translation), "part")


@topic.native(
    "void Situated::turnPart(string name, vec3 axis, float angle)",
    "Sets its `rotation`, as for a robot's joint.",
)
def turn_part(
    env: Environment, content: ContentStore, this: Instance, name: str, axis: Vector, angle: float
) -> None:
    if algebra.is_zero(check_vector(axis)):
        raise Fault("a part needs an axis that is not zero to turn about")
    _set(
        env, content, this, name, "rotation", ("SFRotation",), (*axis, check_number(angle)), "part"
    )


@topic.native("void Situated::setField(string node, string field, bool value)")
def set_flag(
    env: Environment, content: ContentStore, this: Instance, node: str, field: str, value: bool
) -> None:
    _set(env, content, this, node, field, ("SFBool",), (float(value),))


@topic.native("void Situated::setField(string node, string field, vec2 value)")
def set_pair(
    env: Environment, content: ContentStore, this: Instance, node: str, field: str, value: Value
) -> None:
    _set(env, content, this, node, field, ("SFVec2f",), tuple(map(check_number, value)))


@topic.native("void Situated::setField(string node, string field, vec3 value)")
def set_vector(
    env: Environment, content: ContentStore, this: Instance, node: str, field: str, value: Vector
) -> None:
    _set(env, content, this, node, field, _VECTORS, check_vector(value))


@topic.native(
    "void Situated::setField(string node, string field, float value)",
    "Sends a number, a bool, a vector or a colour to a DEF-named node, as a ROUTE would: "
    "a Switch's `whichChoice`, a light's `on`, a Material's `diffuseColor`.",
)
def set_number(
    env: Environment, content: ContentStore, this: Instance, node: str, field: str, value: float
) -> None:
    _set(env, content, this, node, field, _SCALARS, (check_number(value),))


def _set(
    env: Environment,
    content: ContentStore,
    this: Instance,
    node: str,
    field: str,
    types: tuple[str, ...],
    value: Value,
    what: str = "node",
) -> None:
    model, _ = _named(env, content, this, node, what, _is_part if what == "part" else bool)
    declared = model.behaviour.nodes[node].types
    name = next((each for each in (field, f"set_{field}") if each in declared), None)
    if name is None:
        raise Fault(f"'{node}' has no field '{field[:100]}' that a program can set")
    if declared[name] not in types:
        raise Fault(f"{node}.{field} is an {declared[name]}, which this value cannot be")
    _assign(env, model, node, {name: value})


def _lister(wanted: Callable[[NodeInfo], bool]) -> Callable[..., Array]:
    def list_names(env: Environment, content: ContentStore, this: Instance) -> Array:
        names = _all(env, content, this, wanted)
        return env.new_array(array_of(STRING), [name for _, name in names])

    return list_names


topic.add("string[] Situated::getAnimations()", "The names that can be played.", _lister(_is_timer))
topic.add("string[] Situated::getParts()", "The names that can be moved.", _lister(_is_part))
topic.add(
    "string[] Situated::getSensors()", "The names that its callbacks can get.", _lister(_is_sensor)
)

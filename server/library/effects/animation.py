"""This module has the natives that play a model's animations and set its named nodes' fields."""

import difflib
import itertools
import math
from collections.abc import Callable, Iterator

from oris.scene.behaviour import TIMERS, Behaviour, Event, NodeInfo, Port, Value
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import STRING, array_of
from oris.server.library.effects import model_state
from oris.server.library.effects.model_state import BodyModel, world_seconds
from oris.server.library.spatial.appearance import PART_DESCRIPTION_WORK, shape_of
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.subsystems import Subsystem
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of, check_number, check_vector

topic = Topic("animation", "Animation")

_BASE_COST = 100  # A call is charged this many instructions, and more for each field it reads.
_PORT_WORK = 400  # Each field that an event reaches costs this.
_SETTING_WORK = 40  # Each field that is set already costs this, since all are copied.
_MAX_HINT_NAMES = 200  # A "did you mean" hint compares at most this many names.
_SCALARS, _VECTORS = ("SFFloat", "SFInt32", "SFTime"), ("SFVec3f", "SFColor")

_Filter = Callable[[NodeInfo], bool]
_Types = tuple[str, ...]  # These are names of VRML field types.


def _is_timer(node: NodeInfo) -> bool:
    return node.kind in TIMERS


def _is_part(node: NodeInfo) -> bool:
    """Tells whether a node can be moved and turned, as a Transform can."""
    return node.types.get("rotation") == "SFRotation"


def _is_sensor(node: NodeInfo) -> bool:
    return node.kind == "Anchor" or (node.kind.endswith("Sensor") and not _is_timer(node))


_FILTERS: dict[str, _Filter] = {"animation": _is_timer, "part": _is_part, "node": bool}


class ModelNodes(Subsystem):
    """This subsystem finds and sets the named nodes in bodies' models, and charges for the work."""

    def __init__(self, env: Environment, content: ContentStore) -> None:
        self.env = env
        self._content = content

    def by_model(self, this: Instance, wanted: _Filter) -> Iterator[tuple[BodyModel, list[str]]]:
        """Yields each model of a body, with the names of its nodes that pass a filter."""
        for model in self._models(this):
            nodes = model.behaviour.nodes
            self.env.state.spend(len(nodes))
            yield model, [name for name, each in nodes.items() if wanted(each)]

    def names(self, this: Instance, wanted: _Filter) -> list[str]:
        return [name for _, names in self.by_model(this, wanted) for name in names]

    def model_with(self, this: Instance, name: str, what: str) -> BodyModel:
        """Returns the first model with a node of that name, or raises a fault with a hint.

        `what` is the kind of node wanted: "animation", "part", or "node" for any.
        """
        for model in self._models(this):
            if (node := model.behaviour.nodes.get(name)) and _FILTERS[what](node):
                return model
        known = [each[:100] for each in self.names(this, _FILTERS[what])[:_MAX_HINT_NAMES]]
        close = difflib.get_close_matches(name[:100], known, 1)
        hint = f"; did you mean '{close[0]}'?" if close else ""
        raise Fault(f"{this.name} has no {what} called '{name[:100]}'{hint}")

    def timers(self, this: Instance, name: str) -> list[tuple[BodyModel, list[str]]]:
        """Returns the timer with this name, or every timer if the name is empty."""
        if name:
            return [(self.model_with(this, name, "animation"), [name])]
        found = [each for each in self.by_model(this, _is_timer) if each[1]]
        self.env.state.spend(_SETTING_WORK * len(shape_of(body_of(this)).settings) * len(found))
        return found

    def running(self, model: BodyModel, timers: list[str], time: float) -> list[str]:
        self.env.state.spend(_PORT_WORK * len(timers))
        state = model.state()
        return [each for each in timers if model.behaviour.is_running(state, each, time)]

    def set(
        self, this: Instance, node: str, field: str, types: _Types, value: Value, what: str = "node"
    ) -> None:
        """Sends a value to a node's field, which must have one of the VRML `types`."""
        model = self.model_with(this, node, what)
        declared = model.behaviour.nodes[node].types
        name = field if field in declared else f"set_{field}"
        if name not in declared:
            raise Fault(f"'{node}' has no field '{field[:100]}' that a program can set")
        if declared[name] not in types:
            raise Fault(f"{node}.{field} is an {declared[name]}, which this value cannot be")
        _assign(self.env, model, [node], {name: value})

    def _models(self, this: Instance) -> Iterator[BodyModel]:
        body = body_of(this)
        shape = shape_of(body)
        work = PART_DESCRIPTION_WORK * len(shape.parts) + _SETTING_WORK * len(shape.settings)
        self.env.state.spend(_BASE_COST + work)
        return model_state.models_of(self._content, body)


def _assign(env: Environment, model: BodyModel, nodes: list[str], values: dict[str, Value]) -> None:
    """Sends values to some nodes' fields, and through their routes to the fields downstream."""
    behaviour, events = model.behaviour, dict[Port, Event]()
    for node, (field, value) in itertools.product(nodes, values.items()):
        ports = [(node, field), *behaviour.downstream((node, field))]
        env.state.spend(_BASE_COST + _PORT_WORK * len(ports))
        # Where the time cannot matter it is left out, so that bodies in one pose share a shape,
        # and a joint that stands still costs nothing.
        is_timed = any(_depends_on_time(behaviour, port) for port in ports)
        events |= dict.fromkeys(ports, Event(world_seconds(env) if is_timed else 0.0, value))
    model_state.store_events(env, model, events)


def _depends_on_time(behaviour: Behaviour, port: Port) -> bool:
    node, field = port
    return port in behaviour.drivers or field.startswith("set_") or _is_timer(behaviour.nodes[node])


@topic.native(
    'void Situated::playAnimation(string name = "")',
    'Starts the TimeSensor or MovieTexture with that DEF name afresh; "" starts them all. '
    "It loops if its file says so.",
)
def play(nodes: ModelNodes, this: Instance, name: str, loop: bool | None = None) -> None:
    now = (world_seconds(nodes.env),)  # Every field's value is a tuple of floats.
    values: dict[str, Value] = {"startTime": now, "stopTime": now, "enabled": (1.0,)}
    if loop is not None:
        values["loop"] = (float(loop),)
    for model, timers in nodes.timers(this, name):
        _assign(nodes.env, model, timers, values)


topic.add(
    "void Situated::playAnimation(string name, bool loop)", "Starts it, to loop or play once.", play
)


@topic.native(
    'void Situated::stopAnimation(string name = "")', 'Freezes an animation; "" means them all.'
)
def stop(nodes: ModelNodes, this: Instance, name: str) -> None:
    now = world_seconds(nodes.env)
    for model, timers in nodes.timers(this, name):
        if running := nodes.running(model, timers, now):
            # A stop that is no later than the start would mean "never".
            stop_time = math.nextafter(now + 1e-9, math.inf)
            _assign(nodes.env, model, running, {"stopTime": (stop_time,)})


@topic.native(
    'bool Situated::isPlaying(string name = "")',
    'Whether an animation runs; "" means any. One that another timer starts does not count.',
)
def is_playing(nodes: ModelNodes, this: Instance, name: str) -> bool:
    soon = world_seconds(nodes.env) + 1e-6  # This is past the `stopTime` of one just stopped.
    return any(nodes.running(model, timers, soon) for model, timers in nodes.timers(this, name))


@topic.native(
    "void Situated::movePart(string name, vec3 translation)",
    "Sets the `translation` of a model's DEF-named part. Contours stay as the file has them.",
)
def move_part(nodes: ModelNodes, this: Instance, name: str, translation: Vector) -> None:
    nodes.set(this, name, "translation", _VECTORS, check_vector(translation), "part")


@topic.native(
    "void Situated::turnPart(string name, vec3 axis, float angle)",
    "Sets the `rotation` of a model's DEF-named part, as for a robot's joint.",
)
def turn_part(nodes: ModelNodes, this: Instance, name: str, axis: Vector, angle: float) -> None:
    if algebra.is_zero(check_vector(axis)):
        raise Fault("a part needs an axis that is not zero to turn about")
    rotation = (*axis, check_number(angle))
    nodes.set(this, name, "rotation", ("SFRotation",), rotation, "part")


@topic.native("void Situated::setField(string node, string field, bool value)")
def set_flag(nodes: ModelNodes, this: Instance, node: str, field: str, value: bool) -> None:
    nodes.set(this, node, field, ("SFBool",), (float(value),))


@topic.native("void Situated::setField(string node, string field, vec2 value)")
def set_pair(nodes: ModelNodes, this: Instance, node: str, field: str, value: Value) -> None:
    nodes.set(this, node, field, ("SFVec2f",), tuple(map(check_number, value)))


@topic.native("void Situated::setField(string node, string field, vec3 value)")
def set_vector(nodes: ModelNodes, this: Instance, node: str, field: str, value: Vector) -> None:
    nodes.set(this, node, field, _VECTORS, check_vector(value))


@topic.native(
    "void Situated::setField(string node, string field, float value)",
    "Sends a number, a bool, a vector or a colour to a DEF-named node, as a ROUTE would: "
    "a Switch's `whichChoice`, a light's `on`, a Material's `diffuseColor`.",
)
def set_number(nodes: ModelNodes, this: Instance, node: str, field: str, value: float) -> None:
    nodes.set(this, node, field, _SCALARS, (check_number(value),))


def _lister(wanted: _Filter) -> Callable[..., Array]:
    def list_names(nodes: ModelNodes, this: Instance) -> Array:
        return nodes.env.new_array(array_of(STRING), nodes.names(this, wanted))

    return list_names


topic.add("string[] Situated::getAnimations()", "The names that can be played.", _lister(_is_timer))
topic.add("string[] Situated::getParts()", "The names that can be moved.", _lister(_is_part))
topic.add(
    "string[] Situated::getSensors()", "The names that its callbacks can get.", _lister(_is_sensor)
)

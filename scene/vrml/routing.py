"""This module names a linked graph's nodes, and turns its ROUTEs and IS links into a behaviour."""

import math
from collections import Counter, deque
from collections.abc import Iterator
from functools import cache

import numpy as np

from oris.scene.behaviour import TIMERS, Behaviour, Keyframes, NodeInfo, Port, Value
from oris.scene.errors import FileLocation
from oris.scene.limits import Quota
from oris.scene.reading import LoadContext
from oris.scene.vrml.graph import NodeType, Route, Strings, VrmlNode, VrmlScene
from oris.scene.vrml.standard import default_node

MOVABLE = frozenset(
    {"Anchor", "Billboard", "Collision", "Group", "Inline", "LOD", "Shape", "Switch", "Transform"}
)
POSE_FIELDS = ("translation", "rotation", "scale", "scaleOrientation", "center")

# These types can be animated, and have this many numbers. A list of points has a frame's number.
_WIDTHS = {"SFVec2f": 2, "SFVec3f": 3, "SFColor": 3, "SFRotation": 4}
_WIDTHS |= dict.fromkeys(("SFBool", "SFFloat", "SFInt32", "SFTime", "MFVec3f"), 1)
_TIMED_OUTPUTS = ("fraction_changed", "isActive", "cycleTime", "time")


class Routing:
    """Routing builds a model's behaviour. Its `names` has every node that could be addressed."""

    def __init__(self, scene: VrmlScene, context: LoadContext) -> None:
        self.behaviour = Behaviour()
        self.names: dict[VrmlNode, str] = {}
        self.nodes: dict[str, VrmlNode] = {}
        self._context = context
        self._uses: Counter[str] = Counter()  # How many times each name has been taken again.
        self._frames = 1  # The next unused number of a morph frame.
        self._followed = Quota(context.limits.nodes, "ROUTEs, counting each one followed")
        self._locations: dict[Port, FileLocation] = {}
        scopes = list(self._name_scopes(scene))
        for scope, instance in scopes:
            for route in scope.routes:
                self._route(route)
            if instance is not None:
                self._link(scope, instance)
        self._find_drivers()

    def name(self, node: VrmlNode, prefix: str = "") -> str:
        """Returns a node's unique name, registering the node if it is new.

        That is its DEF name, or else its kind. The second use of a name ends in `#2`.
        """
        if node not in self.names:
            wanted = name = prefix + (node.name or node.kind)
            while name in self.nodes:
                self._uses[wanted] += 1
                name = f"{wanted}#{self._uses[wanted] + 1}"
            self.names[node], self.nodes[name] = name, node
            self.behaviour.nodes[name] = info = _node_info(node)
            if info.kind.endswith("Interpolator"):
                self._add_keyframes(name, node)
            elif info.kind in TIMERS:
                set_timing(info, info.values.get("cycleInterval", (1.0,))[0])
        return self.names[node]

    def _name_scopes(self, scene: VrmlScene) -> Iterator[tuple[VrmlScene, VrmlNode | None]]:
        """Names the nodes, and yields each scope with its PROTO instance, if that is addressable.

        Outer scopes come first, so that the main file's names stay as it wrote them.
        """
        queue: deque[tuple[VrmlScene, VrmlNode | None, str]] = deque([(scene, None, "")])
        seen = {scene}
        while queue:
            scope, owner, prefix = queue.popleft()
            instance = owner if owner is not None and owner.type.is_prototype else None
            reachable = instance is not None and (instance in self.names or bool(scope.routes))
            for node in scope.members:
                if node.name or (reachable and node.links) or node.kind.endswith("Sensor"):
                    self.name(node, prefix)
                if node.content is not None and node.content not in seen:
                    seen.add(node.content)
                    own = node.name and node.type.is_prototype
                    queue.append((node.content, node, f"{self.names[node]}/" if own else prefix))
            if instance is not None and instance in self.names and scope.nodes:
                self.name(scope.nodes[0], prefix)
            yield scope, instance if reachable else None

    def _route(self, route: Route) -> None:
        ends = (route.source, route.event_out), (route.target, route.event_in)
        # Scripts and unknown or missing nodes have been warned about already.
        if any(node.kind == "Script" or not node.type.field_types for node, _ in ends):
            return
        fields = [_field_of(node.type, event) for node, event in ends]
        for (node, event), field in zip(ends, fields, strict=True):
            if field not in node.type.field_types:
                self._context.warn(route.location, f"ROUTE is ignored: {node.kind} has no {event}")
                return
        sent, taken = (n.type.field_types[f] for (n, _), f in zip(ends, fields, strict=True))
        if sent != taken:
            self._context.warn(route.location, f"ROUTE is ignored: it goes from {sent} to {taken}")
        else:
            self._connect(route.source, fields[0], route.target, fields[1], route.location)

    def _link(self, body: VrmlScene, instance: VrmlNode) -> None:
        """Connects a PROTO instance to its body, since events pass through IS as along a ROUTE."""
        for node in body.members:
            for event, outer in node.links:
                inner, access = _field_of(node.type, event), instance.type.access.get(outer)
                if access in ("eventIn", "exposedField", "field"):
                    self._connect(instance, outer, node, inner, node.location)
                if access in ("eventOut", "exposedField"):
                    self._connect(node, inner, instance, outer, node.location)
        # An instance moves as its first node does, unless it declares a field of that name.
        if body.nodes and (first := instance.standard()) and first.kind in MOVABLE:
            for field in POSE_FIELDS:
                if field not in instance.type.field_types:
                    self._connect(instance, field, body.nodes[0], field, instance.location)

    def _connect(
        self, source: VrmlNode, output: str, target: VrmlNode, field: str, location: FileLocation
    ) -> None:
        """Adds a route, unless its ends differ in type, or have one that cannot be animated."""
        start, end = (self.name(source), output), (self.name(target), field)
        infos = self.behaviour.nodes
        if infos[start[0]].types.get(output, "none") == infos[end[0]].types.get(field):
            self.behaviour.routes.setdefault(start, []).append(end)
            self._locations[start] = location

    def _find_drivers(self) -> None:
        """Marks the nodes that timers and sensors reach, and lists each field's timed sources."""
        behaviour = self.behaviour
        for port in behaviour.routes:
            node, output = port
            kind = behaviour.nodes[node].kind
            timed = kind in TIMERS and output in _TIMED_OUTPUTS
            timed |= node in behaviour.keyframes and output == "value_changed"
            if timed or kind.endswith("Sensor"):
                reached = behaviour.downstream(port)
                self._followed.spend(len(reached), self._locations[port])
                behaviour.dynamic.update(name for name, _ in reached)
                for target in reached if timed else ():
                    behaviour.drivers.setdefault(target, []).append(port)

    def _add_keyframes(self, name: str, node: VrmlNode) -> None:
        """Stores an interpolator's keys. Lists of points are replaced by morph frame numbers."""
        keys, values = np.maximum.accumulate(node.floats("key")), node.floats("keyValue")
        if node.type.field_types["value_changed"] == "MFVec3f":
            count = len(keys) if 0 < len(keys) <= len(values) else 0
            values = self._frames + np.arange(count, dtype=float)
            self._frames += count
        if len(keys) != len(values):
            self._context.warn(node.location, f"{node.kind} has unequal numbers of keys and values")
        if count := min(len(keys), len(values)):
            rows = tuple(map(tuple, values[:count].reshape(count, -1).tolist()))
            self.behaviour.keyframes[name] = Keyframes(tuple(keys[:count].tolist()), rows)


def set_timing(timer: NodeInfo, interval: float) -> None:
    """Sets a timer's cycle, and moves the file's times to before world time began.

    A file's times count from 1970, so what it plays once is long over, and what it loops is under
    way.

    The start moves by whole cycles, which keeps its phase, to at least one cycle before 0. A stop
    that came after the start moves to halfway between that and 0.
    """
    values = timer.values
    (start,), (stop,) = values["startTime"], values["stopTime"]
    interval = max(interval, 1e-6)
    shifted = math.fmod(start, interval) - interval * (2 if math.fmod(start, interval) > 0 else 1)
    values["startTime"] = (shifted,)
    values["stopTime"] = (shifted / 2 if stop > start else shifted,)
    values["cycleInterval"] = (interval,)
    values.setdefault("enabled", (1.0,))


def set_media_timing(timer: NodeInfo, node: VrmlNode, cycle: float, *, enabled: bool) -> None:
    """Times a video or a clip again from its node's own fields, once its length is known."""
    timer.values.update({end: (node.number(end),) for end in ("startTime", "stopTime")})
    timer.values["enabled"] = (float(enabled),)
    set_timing(timer, cycle)


def _field_of(node_type: NodeType, event: str) -> str:
    """Returns the field that an event names. Exporters add and drop `set_` and `_changed`."""
    bare = event.removeprefix("set_").removesuffix("_changed")
    spellings = event, bare, f"set_{bare}", f"{bare}_changed"
    return next((each for each in spellings if each in node_type.field_types), event)


def _node_info(node: VrmlNode) -> NodeInfo:
    standard = node.standard()
    types, values = _interface(node.type, standard is not None and standard.kind in MOVABLE)
    values = values | {
        name: _value(value, types[name]) for name, value in node.fields.items() if name in types
    }
    strings = {
        name: "\n".join(value.items)
        for name, value in (node.type.defaults | node.fields).items()
        if isinstance(value, Strings)
    }
    return NodeInfo("PROTO" if node.type.is_prototype else node.kind, types, values, strings)


def _interface(node_type: NodeType, movable: bool) -> tuple[dict[str, str], dict[str, Value]]:
    """Returns a node type's field types and defaults.

    Any movable node also gets the fields of a Transform, for programs to set.
    """
    declare = _declare if node_type.is_prototype else _declare_once
    types, values = declare(node_type)
    if movable and node_type.name != "Transform":
        pose_types, pose = _declare_once(default_node("Transform").type)
        types = {name: pose_types[name] for name in POSE_FIELDS} | types
        values = {name: pose[name] for name in POSE_FIELDS} | values
    return types, values


def _declare(node_type: NodeType) -> tuple[dict[str, str], dict[str, Value]]:
    """Returns the types and the defaults of a node type's fields that can be animated."""
    types = {name: kind for name, kind in node_type.field_types.items() if kind in _WIDTHS}
    return types, {name: _value(node_type.defaults.get(name), kind) for name, kind in types.items()}


_declare_once = cache(_declare)  # Only the standard types are cached: they are never freed.


def _value(value: object, field_type: str) -> Value:
    if value is None or field_type == "MFVec3f":
        return (0.0,) * _WIDTHS[field_type]
    return tuple(np.asarray(value, float).ravel().tolist())

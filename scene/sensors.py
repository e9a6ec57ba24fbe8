"""This module applies users' input on VRML sensors to a model's state. No input is trusted.

A user holds a sensor in one of two ways: "over" while pointing at it, and "active" while pressing
it or being in its region. The values of "over" are a point, and those of "move" are a position, an
axis and an angle. A "drag" has a translation, an angle, or an axis and an angle.
"""

import math
from typing import TypeAlias

from oris.scene.behaviour import Behaviour, Event, Port, Value

# By sensor and hold, these are the users who hold it, in order of arrival.
Holders: TypeAlias = dict[tuple[str, str], list[int]]
_Outputs: TypeAlias = dict[str, Value]

DRAG_OUTPUTS = {
    "PlaneSensor": "translation_changed",
    "CylinderSensor": "rotation_changed",
    "SphereSensor": "rotation_changed",
}
POINTING_SENSORS = ("TouchSensor", "Anchor", *DRAG_OUTPUTS)
REGION_SENSORS = ("ProximitySensor", "VisibilitySensor")

# The events of each kind of sensor, with how many values each may carry.
_EVENTS: dict[str, dict[str, tuple[int, ...]]] = {
    "TouchSensor": {"over": (0, 3), "out": (0,), "press": (0,), "release": (0,), "touch": (0,)},
    "Anchor": {"touch": (0,)},
    "PlaneSensor": {"press": (0,), "drag": (3,), "release": (0,)},
    "CylinderSensor": {"press": (0,), "drag": (1,), "release": (0,)},
    "SphereSensor": {"press": (0,), "drag": (4,), "release": (0,)},
    "ProximitySensor": {"enter": (0,), "move": (7,), "exit": (0,)},
    "VisibilitySensor": {"enter": (0,), "exit": (0,)},
}
_RELEASE_EVENTS = ("out", "release", "exit")
_FLAGS = {"over": "isOver", "active": "isActive"}  # The output that reports each hold.
_MAX_VALUE = 1e9


def release_event(kind: str, hold: str) -> str:
    """Returns the event by which a user stops hovering over a sensor, or stops activating it."""
    return "out" if hold == "over" else "exit" if kind in REGION_SENSORS else "release"


class SensorInput:
    """Sensor input drives the sensors of one copy of a model.

    It updates the state and the holders that it is given, in place.
    """

    def __init__(self, behaviour: Behaviour, state: dict[Port, Event], holders: Holders) -> None:
        self._behaviour = behaviour
        self._state = state
        self._holders = holders

    def handle(self, user: int, sensor: str, event: str, values: Value, now: float) -> Value | None:
        """Applies one event from a user.

        Returns None if the event is refused or changes nothing, the sensor's new output for a drag,
        and otherwise an empty value.
        """
        info = self._behaviour.nodes.get(sensor)
        if info is None or len(values) not in _EVENTS.get(info.kind, {}).get(event, ()):
            return None
        if not all(abs(each) <= _MAX_VALUE for each in values):
            return None
        if event not in _RELEASE_EVENTS and not self._is_enabled(sensor):
            return None
        if (outputs := self._outputs(user, sensor, event, values, now)) is None:
            return None
        for name, value in outputs.items():
            self._behaviour.send(self._state, (sensor, name), Event(now, value))
        return outputs[DRAG_OUTPUTS[info.kind]] if event == "drag" else ()

    def _is_enabled(self, sensor: str) -> bool:
        """Returns whether a sensor is enabled. If a timer drives that, the client is believed."""
        port = sensor, "enabled"
        if "enabled" not in self._behaviour.nodes[sensor].values:
            return True
        return port in self._behaviour.drivers or bool(self._field(*port)[0])

    def _outputs(
        self, user: int, sensor: str, event: str, values: Value, now: float
    ) -> _Outputs | None:
        """Returns what an event makes the sensor send, or None if the event is ignored."""
        kind, holders = self._behaviour.nodes[sensor].kind, self._holders.get((sensor, "active"))
        match event:
            case "touch":
                return {"touchTime": (now,)}
            case "over" if values:
                acquired = self._acquire(user, sensor, "over", now) or {}
                return acquired | {"hitPoint_changed": values}
            case "over" | "press" | "enter":
                return self._acquire(user, sensor, "over" if event == "over" else "active", now)
            case "out" | "release" | "exit":
                return self._release(user, sensor, "over" if event == "out" else "active", now)
            case "drag" if holders == [user]:
                output = self._limited(sensor, kind, values)
                self._state[sensor, DRAG_OUTPUTS[kind]] = Event(now, output)  # For `autoOffset`.
                return {DRAG_OUTPUTS[kind]: output}
            case "move" if holders and holders[0] == user:
                return {"position_changed": values[:3], "orientation_changed": values[3:]}
        return None

    def _acquire(self, user: int, sensor: str, hold: str, now: float) -> _Outputs | None:
        """Adds a holder. The first one turns the sensor on, and a drag sensor takes only one."""
        kind, holders = self._behaviour.nodes[sensor].kind, self._holders.get((sensor, hold), [])
        if user in holders or (holders and kind in DRAG_OUTPUTS):
            return None
        self._holders[sensor, hold] = [*holders, user]
        if holders:
            return {}
        return {_FLAGS[hold]: (1.0,), **({"enterTime": (now,)} if kind in REGION_SENSORS else {})}

    def _release(self, user: int, sensor: str, hold: str, now: float) -> _Outputs | None:
        """Removes a holder. The last one turns the sensor off.

        With `autoOffset`, the next drag starts where this one ended. A CylinderSensor's offset is
        only the angle, which follows the axis in its output.
        """
        kind, holders = self._behaviour.nodes[sensor].kind, self._holders.get((sensor, hold), [])
        if user not in holders:
            return None
        holders.remove(user)
        if holders:
            return {}
        del self._holders[sensor, hold]
        outputs: _Outputs = {_FLAGS[hold]: (0.0,)}
        if kind in REGION_SENSORS:
            outputs["exitTime"] = (now,)
        dragged = self._state.get((sensor, DRAG_OUTPUTS.get(kind, "")))
        if dragged and self._field(sensor, "autoOffset")[0]:
            outputs["offset"] = dragged.value[3:] if kind == "CylinderSensor" else dragged.value
            self._state[sensor, "offset"] = Event(now, outputs["offset"])
        return outputs

    def _limited(self, sensor: str, kind: str, values: Value) -> Value:
        """Returns a drag's output within the sensor's limits. The client has added the offset."""
        if kind == "PlaneSensor":
            low, high = self._field(sensor, "minPosition"), self._field(sensor, "maxPosition")
            return *map(_clamped, values, low, high), self._field(sensor, "offset")[2]
        if kind == "CylinderSensor":
            low, high = self._field(sensor, "minAngle"), self._field(sensor, "maxAngle")
            return 0.0, 1.0, 0.0, _clamped(values[0], low[0], high[0])
        x, y, z, angle = values
        length = math.sqrt(x * x + y * y + z * z)
        return (x / length, y / length, z / length, angle) if length else (0.0, 1.0, 0.0, 0.0)

    def _field(self, sensor: str, name: str) -> Value:
        return self._behaviour.last_event(self._state, sensor, name).value


def _clamped(value: float, low: float, high: float) -> float:
    """Clamps a value. As in VRML, a low limit above the high one means no limit."""
    return min(max(value, low), high) if low <= high else value

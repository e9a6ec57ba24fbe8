"""From what controllers report to named axes and buttons, with dead zones."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from oris.client.devices.settings import AxisMapping, ControllerMapping
from oris.protocol.intents import Pad
from oris.protocol.limits import MAX_PAD_AXES, MAX_PAD_BUTTONS

# In GLFW's order.
_STICKS = ("left", "right")
_GAMEPAD_BUTTONS = (
    *("a", "b", "x", "y", "left_bumper", "right_bumper", "back", "start", "guide"),
    *("left_thumb", "right_thumb", "dpad_up", "dpad_right", "dpad_down", "dpad_left"),
)
_JITTER = 0.004  # A hand at rest, or a worn sensor, moves an axis by less.


class DeviceState(NamedTuple):
    axes: Sequence[float]  # Each from -1 to 1.
    buttons: Sequence[bool]


class Joystick(NamedTuple):
    name: str
    raw: DeviceState  # A hat is four buttons, after the others.
    gamepad: DeviceState | None = None  # In an Xbox pad's layout, if GLFW knows this one.


def mapping_for(device: Joystick, mappings: Iterable[ControllerMapping]) -> ControllerMapping:
    name = _normalise_name(device.name)
    matches = (each for each in mappings if _normalise_name(each.name) in name)
    return next(matches, ControllerMapping())


def _normalise_name(name: str) -> str:
    """Devices pad their names with spaces, which `oris doctor` does not show."""
    return " ".join(name.casefold().split())


def merge_devices(devices: Iterable[Joystick], mappings: Sequence[ControllerMapping]) -> Pad:
    """A wheel and its pedals may be two devices. Where two have one axis, the farther counts."""
    axes: dict[str, float] = {}
    buttons: set[str] = set()
    for device in devices:
        pad = _map_device(device, mapping_for(device, mappings))
        buttons.update(pad.buttons)
        for name, value in pad.axes.items():
            if abs(rounded := round(value, 3)) > abs(axes.get(name, 0.0)):
                axes[name] = rounded
    return Pad(dict(islice(axes.items(), MAX_PAD_AXES)), tuple(sorted(buttons)[:MAX_PAD_BUTTONS]))


def filter_jitter(pad: Pad, before: Pad) -> Pad:
    """With each axis that has hardly moved where it was. Rest and full travel are exact."""

    def steady(name: str, value: float) -> float:
        old = before.axes.get(name, 0.0)
        return old if abs(value - old) < _JITTER and abs(value) < 1 else value

    axes = {name: steady(name, value) for name, value in pad.axes.items()}
    return Pad({name: value for name, value in axes.items() if value}, pad.buttons)


def _map_device(device: Joystick, mapping: ControllerMapping) -> Pad:
    if mapping.ignore:
        return Pad()
    if mapping.axes or mapping.buttons:
        return _apply_mapping(device.raw, mapping)
    if device.gamepad:
        return _map_gamepad(device.gamepad, mapping.dead_zone)
    axes, buttons = device.raw
    return Pad(
        {f"axis{n}": _apply_dead_zone(value, mapping.dead_zone) for n, value in enumerate(axes)},
        tuple(f"button{n}" for n, down in enumerate(buttons) if down),
    )


def _apply_mapping(state: DeviceState, mapping: ControllerMapping) -> Pad:
    """What the device lacks stays at rest."""
    axes = {}
    for name, written in mapping.axes.items():
        axis = AxisMapping(written) if isinstance(written, int) else written
        if axis.number < len(state.axes):
            value = state.axes[axis.number] * (-1 if axis.invert else 1)
            zone = mapping.dead_zone if axis.dead_zone is None else axis.dead_zone
            axes[name] = _apply_dead_zone((value + 1) / 2 if axis.pedal else value, zone)
    down = {n for n, is_down in enumerate(state.buttons) if is_down}
    return Pad(axes, tuple(name for name, number in mapping.buttons.items() if number in down))


def _map_gamepad(state: DeviceState, zone: float) -> Pad:
    axes: dict[str, float] = {}
    for n, side in enumerate(_STICKS):
        # A stick's dead zone is round: one for each axis would pull it to the compass points.
        x, y = state.axes[2 * n], -state.axes[2 * n + 1]
        tilt = math.hypot(x, y)
        gain = _apply_dead_zone(tilt, zone) / tilt if tilt else 0.0
        axes |= {f"{side}_x": x * gain, f"{side}_y": y * gain}
        axes[f"{side}_trigger"] = _apply_dead_zone((state.axes[4 + n] + 1) / 2, zone)
    pairs = zip(_GAMEPAD_BUTTONS, state.buttons, strict=True)
    return Pad(axes, tuple(name for name, down in pairs if down))


def _apply_dead_zone(value: float, zone: float) -> float:
    """0 within the dead zone, from whose edge it rises to 1 with no jump."""
    size = min((abs(value) - zone) / (1 - zone), 1.0)
    return math.copysign(size, value) if abs(value) > zone else 0.0

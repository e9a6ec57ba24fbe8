"""This module maps controllers' raw readings to named axes and buttons, with dead zones."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from oris.client.devices.settings import AxisMapping, ControllerMapping
from oris.protocol.intents import Pad
from oris.protocol.limits import MAX_PAD_AXES, MAX_PAD_BUTTONS

# These are in the order of GLFW's gamepad state.
_STICKS = ("left", "right")
_GAMEPAD_BUTTONS = (
    *("a", "b", "x", "y", "left_bumper", "right_bumper", "back", "start", "guide"),
    *("left_thumb", "right_thumb", "dpad_up", "dpad_right", "dpad_down", "dpad_left"),
)
_JITTER = 0.004  # A resting hand or a worn sensor moves an axis by less than this.


class DeviceState(NamedTuple):
    """A device state is one reading of a controller's axes and buttons."""

    axes: Sequence[float]  # Each axis runs from -1 to 1.
    buttons: Sequence[bool]


class Joystick(NamedTuple):
    """A joystick is any controller that GLFW reports, such as a gamepad, a wheel or pedals."""

    name: str
    raw: DeviceState  # A hat switch (a D-pad) is reported as four more buttons.
    gamepad: DeviceState | None = None  # If GLFW knows the device, this has the Xbox layout.


def mapping_for(device: Joystick, mappings: Iterable[ControllerMapping]) -> ControllerMapping:
    """Returns the first mapping whose name is part of the device's name, or the default."""
    name = _normalise_name(device.name)
    matches = (each for each in mappings if _normalise_name(each.name) in name)
    return next(matches, ControllerMapping())


def _normalise_name(name: str) -> str:
    """Folds case and spaces. Devices pad their names, which `oris doctor` does not show."""
    return " ".join(name.casefold().split())


def merge_devices(devices: Iterable[Joystick], mappings: Sequence[ControllerMapping]) -> Pad:
    """Merges all devices into one pad, since a wheel and its pedals may be two devices.

    Where two have the same axis, the larger deflection wins.
    """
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
    """Keeps the old value of each axis that has barely moved. Rest and full travel are exact."""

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
    """Applies a user's mapping. An axis or a button that the device lacks stays at rest."""
    axes = {}
    for name, given in mapping.axes.items():
        axis = AxisMapping(given) if isinstance(given, int) else given
        if axis.number < len(state.axes):
            value = state.axes[axis.number] * (-1 if axis.invert else 1)
            dead_zone = mapping.dead_zone if axis.dead_zone is None else axis.dead_zone
            axes[name] = _apply_dead_zone((value + 1) / 2 if axis.pedal else value, dead_zone)
    down = {n for n, is_down in enumerate(state.buttons) if is_down}
    return Pad(axes, tuple(name for name, number in mapping.buttons.items() if number in down))


def _map_gamepad(state: DeviceState, dead_zone: float) -> Pad:
    """Names the inputs of a gamepad that GLFW knows.

    Its axes are the left stick's x and y, the right stick's, and the two triggers. A stick's y
    points down, and a trigger rests at -1.
    """
    axes: dict[str, float] = {}
    for n, side in enumerate(_STICKS):
        # The dead zone is radial, since one for each axis would snap the stick to the axes.
        x, y = state.axes[2 * n], -state.axes[2 * n + 1]
        tilt = math.hypot(x, y)
        gain = _apply_dead_zone(tilt, dead_zone) / tilt if tilt else 0.0
        axes |= {f"{side}_x": x * gain, f"{side}_y": y * gain}
        axes[f"{side}_trigger"] = _apply_dead_zone((state.axes[4 + n] + 1) / 2, dead_zone)
    pairs = zip(_GAMEPAD_BUTTONS, state.buttons, strict=True)
    return Pad(axes, tuple(name for name, down in pairs if down))


def _apply_dead_zone(value: float, dead_zone: float) -> float:
    """Returns 0 inside the dead zone, and rescales the rest so that there is no jump."""
    size = min((abs(value) - dead_zone) / (1 - dead_zone), 1.0)
    return math.copysign(size, value) if abs(value) > dead_zone else 0.0

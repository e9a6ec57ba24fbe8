"""This module reads the connected gamepads, joysticks and wheels. GLFW must be initialised."""

from typing import Any

import glfw

from oris.client.devices.mapping import DeviceState, Joystick


def read_devices() -> list[Joystick]:
    slots = range(glfw.JOYSTICK_1, glfw.JOYSTICK_LAST + 1)
    return [device for slot in slots if (device := _read(slot))]


def _read(slot: int) -> Joystick | None:
    """Reads one slot, or returns None if it is empty. A device may vanish between any two calls."""
    if not glfw.joystick_present(slot):
        return None
    values, count = glfw.get_joystick_axes(slot)
    axes = values[:count] if values else []
    values, count = glfw.get_joystick_buttons(slot)
    buttons = [bool(each) for each in values[:count]] if values else []
    state = glfw.get_gamepad_state(slot)
    gamepad = state and DeviceState(state.axes, [bool(each) for each in state.buttons])
    name: Any = glfw.get_joystick_name(slot)  # This is bytes, despite its annotation.
    if name is None:
        return None
    return Joystick(name.decode(errors="replace"), DeviceState(axes, buttons), gamepad)

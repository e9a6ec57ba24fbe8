"""This module passes the input of gamepads, joysticks and wheels to the bodies that users steer."""

from oris.protocol.intents import Pad
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import BOOL, FLOAT, STRING
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.topic import Topic

topic = Topic("pad", "Controllers")

_CONTROL_BYTES = 150


class PadState(NativeState):
    """This state has the controls that the user of an avatar, or of an agent, is holding."""

    format = StateFormat("controller", 1, "axes buttons")

    def __init__(self) -> None:
        self.axes: dict[str, float] = {}  # An axis at rest is left out.
        self.buttons: list[str] = []

    def byte_size(self) -> int:
        return _CONTROL_BYTES * (1 + len(self.axes) + len(self.buttons))


def apply_pad(env: Environment, body: Instance, pad: Pad) -> None:
    """Starts the body's `onAxis` or `onButton` for each control that has changed."""
    held, selector = find_state(body, PadState) or PadState(), env.linker.selector
    axes = {name: float(value) for name, value in sorted(pad.axes.items()) if value}
    buttons = sorted(set(pad.buttons))
    moved = sorted({name for name, _ in axes.items() ^ held.axes.items()})
    switched = sorted(set(buttons) ^ set(held.buttons))
    if moved or switched:
        held = state_of(body, PadState)
        held.axes, held.buttons = axes, buttons
    for name in moved:
        env.start_callback(body, selector("onAxis", STRING, FLOAT), [name, axes.get(name, 0.0)])
    for name in switched:
        env.start_callback(body, selector("onButton", STRING, BOOL), [name, name in buttons])


def transfer_pad(env: Environment, old: Instance, new: Instance) -> None:
    """Moves the held controls to another body, so that a car is not left with its pedal down."""
    if old is not new and (held := find_state(old, PadState)):
        pad = Pad(held.axes, tuple(held.buttons))
        apply_pad(env, old, Pad())
        apply_pad(env, new, pad)


@topic.native(
    "float Situated::getAxis(string axis)",
    "Where its user holds that stick, wheel or pedal: from -1 to 1, and 0 at rest.",
)
def get_axis(this: Instance, axis: str) -> float:
    held = find_state(this, PadState)
    return held.axes.get(axis, 0.0) if held else 0.0


@topic.native("bool Situated::isButtonDown(string button)", "Whether its user holds it down.")
def is_button_down(this: Instance, button: str) -> bool:
    held = find_state(this, PadState)
    return held is not None and button in held.buttons

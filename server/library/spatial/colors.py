"""This module packs colours, and has the native that gives a body one."""

import math

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.kernel.directives import inline
from oris.server.space.body import body_of


@inline
def clamp_channel(value: float) -> float:
    if math.isnan(value):
        raise Fault("a colour cannot be nan")
    return min(max(value, 0.0), 1.0)


@inline
def _byte(value: float) -> int:
    return int(clamp_channel(value) * 255.0 + 0.5)


@inline
def pack_color(red: float, green: float, blue: float, opacity: float) -> int:
    """Returns a colour as a body keeps it, with red in the lowest byte."""
    return _byte(red) | _byte(green) << 8 | _byte(blue) << 16 | _byte(opacity) << 24


@inline
def set_color(this: Instance, red: float, green: float, blue: float, opacity: float) -> None:
    """Is the native `Situated::setColor`, which `shapes` declares."""
    body_of(this).color = pack_color(red, green, blue, opacity)

"""This module packs colours. It is compiled, since many models colour each agent in each cycle."""

import math

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.runtime.binding import Raw
from oris.server.space.body import body_of


def clamp_channel(value: float) -> float:
    if math.isnan(value):
        raise Fault("a colour cannot be nan")
    return 0.0 if value < 0.0 else 1.0 if value > 1.0 else value


def _byte(value: float) -> i64:
    return i64(clamp_channel(value) * 255.0 + 0.5)


def pack_color(red: float, green: float, blue: float, opacity: float) -> i64:
    """Returns a colour as a body keeps it, with red in the lowest byte."""
    return _byte(red) | _byte(green) << 8 | _byte(blue) << 16 | _byte(opacity) << 24


class SetColor(Raw):
    """This is the native `Situated::setColor`, which `shapes` declares."""

    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        floats = flow.floats
        color = pack_color(floats[f], floats[f + 1], floats[f + 2], floats[f + 3])
        body_of(flow.refs[r]).color = color

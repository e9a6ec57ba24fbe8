"""This module clamps the colours found in files, which are often out of range."""

from collections.abc import Iterable

from oris.scene.mesh import Rgb

WHITE: Rgb = (1.0, 1.0, 1.0)


def clamp(value: float) -> float:
    return min(1.0, max(0.0, float(value)))


def rgb(channels: Iterable[float]) -> Rgb:
    red, green, blue = map(clamp, channels)
    return red, green, blue

"""This module names the renderer's array types, and has two helpers that all its parts use."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Floats32: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Size: TypeAlias = tuple[int, int]  # Width and height, in pixels.
Bools: TypeAlias = NDArray[np.bool_]

MAX_COORDINATE = 1e7  # In metres. At this size, single precision has steps of one metre.


def clamp(values: ArrayLike, limit: float = MAX_COORDINATE) -> Floats:
    """Bounds numbers that a world sent, which could overflow the GPU's single precision."""
    return np.asarray(values, np.float64).clip(-limit, limit)


def to_linear(srgb: ArrayLike) -> Floats:
    """Converts sRGB colours to linear light."""
    values = np.asarray(srgb, np.float64).clip(0, 1)
    light: Floats = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return light

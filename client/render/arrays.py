"""Names for the arrays that the renderer passes about, and the bound on what they hold."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Floats32: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Size: TypeAlias = tuple[int, int]  # Width and height, in pixels.
Bools: TypeAlias = NDArray[np.bool_]

MAX_COORDINATE = 1e7


def clamp(lengths: ArrayLike, limit: float = MAX_COORDINATE) -> Floats:
    """A world may send any finite number, and the GPU's single precision would overflow."""
    return np.asarray(lengths, np.float64).clip(-limit, limit)


def to_linear(srgb: ArrayLike) -> Floats:
    values = np.asarray(srgb, np.float64).clip(0, 1)
    light: Floats = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return light

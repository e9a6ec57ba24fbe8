"""Finds where a ray meets a mesh, testing few of its triangles."""

import numpy as np

from oris.client.render.arrays import Floats, Floats32
from oris.scene.transforms import dots

_CLUSTER_SIZE = 32  # Triangles to a box.
_MORTON_BITS = 10  # Of each coordinate, in a place's number on the Z-order curve.


class RayAccelerator:
    """Triangles that lie near each other share a box. One level does for a million of them."""

    def __init__(self, triangles: Floats32) -> None:
        order = (
            _morton_order(triangles.mean(axis=1)) if len(triangles) > _CLUSTER_SIZE else slice(None)
        )
        ordered = triangles[order]
        self._clusters = np.concatenate(
            [ordered, ordered[-1:].repeat(-len(ordered) % _CLUSTER_SIZE, 0)]
        )
        self._clusters = self._clusters.reshape(-1, _CLUSTER_SIZE, 3, 3)
        corners = self._clusters.reshape(-1, _CLUSTER_SIZE * 3, 3).transpose(2, 0, 1)
        self._boxes = np.stack([corners.min(axis=2), corners.max(axis=2)]).astype(np.float64)

    def distance(self, origin: Floats, direction: Floats, farthest: float = np.inf) -> float:
        """In lengths of `direction`, or infinity. The test is Möller and Trumbore's."""
        with np.errstate(all="ignore"):
            steep = np.where(direction == 0, 1e-30, direction)
            first, second = (self._boxes - origin[:, None]) / steep[:, None]
            entries = np.minimum(first, second).max(axis=0).clip(0)
            crossed = (
                entries <= np.minimum(np.maximum(first, second).min(axis=0), farthest) * 1.0001
            )
            if not crossed.any():
                return np.inf
            a, b, c = (
                self._clusters[crossed].reshape(-1, 3, 3).transpose(1, 0, 2).astype(np.float64)
            )
            side, other_side, start = b - a, c - a, origin - a
            across, lean = np.cross(direction, other_side), np.cross(start, side)
            u, v, distances = np.stack(
                [dots(start, across), lean @ direction, dots(other_side, lean)]
            ) / dots(side, across)
            met = (u >= 0) & (v >= 0) & (u + v <= 1) & (distances > 0) & (distances <= farthest)
        return float(distances[met].min(initial=np.inf))


def _morton_order(points: Floats32) -> np.ndarray:
    low, side = points.min(axis=0), float(np.ptp(points, axis=0).max()) or 1.0
    cells = ((points - low) / side * (2**_MORTON_BITS - 1)).astype(np.int64)
    numbers = np.arange(2**_MORTON_BITS)
    spread = sum((numbers >> bit & 1) << 3 * bit for bit in range(_MORTON_BITS))
    return np.argsort(np.take(spread, cells) @ (1, 2, 4))

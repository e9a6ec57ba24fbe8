"""This module intersects a ray with a mesh, and tests few of its triangles to do so."""

import numpy as np

from oris.client.render.arrays import Floats, Floats32
from oris.scene.transforms import dots

_CLUSTER_SIZE = 32  # This many triangles share a bounding box.
_MORTON_BITS = 10  # A Morton code takes this many bits from each coordinate.


class RayAccelerator:
    """A ray accelerator is a bounding volume hierarchy of one level.

    Triangles are sorted along a Morton (Z-order) curve, and neighbours share a box. With NumPy,
    one level is enough for a million triangles.
    """

    def __init__(self, triangles: Floats32) -> None:
        if len(triangles) > _CLUSTER_SIZE:
            triangles = triangles[_morton_order(triangles.mean(axis=1))]
        padding = triangles[-1:].repeat(-len(triangles) % _CLUSTER_SIZE, 0)  # To fill a cluster.
        self._clusters = np.concatenate([triangles, padding]).reshape(-1, _CLUSTER_SIZE, 3, 3)
        corners = self._clusters.reshape(-1, _CLUSTER_SIZE * 3, 3).transpose(2, 0, 1)
        self._boxes = np.stack([corners.min(axis=2), corners.max(axis=2)]).astype(np.float64)

    def distance(self, origin: Floats, direction: Floats, limit: float = np.inf) -> float:
        """Returns the distance to the first hit, in lengths of `direction`, or else infinity.

        Boxes get the slab test, with a little tolerance for rounding. Triangles get the
        Möller-Trumbore test, in which u and v are barycentric and t is the distance.
        """
        with np.errstate(all="ignore"):
            nonzero = np.where(direction == 0, 1e-30, direction)
            low, high = (self._boxes - origin[:, None]) / nonzero[:, None]
            entries = np.minimum(low, high).max(axis=0).clip(0)
            crossed = entries <= np.minimum(np.maximum(low, high).min(axis=0), limit) * 1.0001
            if not crossed.any():
                return np.inf
            a, b, c = self._clusters[crossed].reshape(-1, 3, 3).swapaxes(0, 1).astype(np.float64)
            edge1, edge2, start = b - a, c - a, origin - a
            p, q = np.cross(direction, edge2), np.cross(start, edge1)
            u, v, t = np.stack([dots(start, p), q @ direction, dots(edge2, q)]) / dots(edge1, p)
            hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0) & (t <= limit)
        return float(t[hit].min(initial=np.inf))


def _morton_order(points: Floats32) -> np.ndarray:
    """Returns the order of points by Morton code, which interleaves their coordinates' bits.

    `interleaved` gives any coordinate with its bits spread three apart. Multiplying those of X, Y
    and Z by 1, 2 and 4 shifts each into the others' gaps.
    """
    low, side = points.min(axis=0), float(np.ptp(points, axis=0).max()) or 1.0
    cells = ((points - low) / side * (2**_MORTON_BITS - 1)).astype(np.int64)
    numbers = np.arange(2**_MORTON_BITS)
    interleaved = sum((numbers >> bit & 1) << 3 * bit for bit in range(_MORTON_BITS))
    return np.argsort(np.take(interleaved, cells) @ (1, 2, 4))

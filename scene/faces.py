"""This module triangulates polygons and computes their normals, with whole-array operations."""

from functools import cached_property
from typing import Self, TypeAlias

import mapbox_earcut
import numpy as np
from numpy.typing import NDArray

from oris.scene.mesh import Mesh
from oris.scene.transforms import dots, unit

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

# Smoothing compares the faces round a point in pairs. Where more than this many meet, it takes an
# even sample of them, which keeps the cost linear.
_MAX_NEIGHBOURS = 48
_CORNERS_PER_BATCH = 1 << 15  # Bounds the memory that those pairs take.


class Faces:
    """Faces are polygons whose corners are stored end to end.

    `corners` indexes `points`, and `sizes` has each polygon's number of corners, which is at least
    3. Normals, texture coordinates and colours are given per corner. For each corner, `face_of` has
    its face and `_next` the following corner round that face. `_starts` has each face's first.
    """

    def __init__(self, points: Floats, corners: Integers, sizes: Integers) -> None:
        self.corners = corners
        self.sizes = sizes
        self.positions: Floats = points[corners]
        self.face_of = np.repeat(np.arange(len(sizes)), sizes)
        self._starts = np.cumsum(sizes) - sizes
        self._next = np.arange(1, len(corners) + 1)
        self._next[self._starts + sizes - 1] = self._starts

    @classmethod
    def regular(cls, points: Floats, rows: Integers) -> Self:
        """Makes faces that all have the same number of corners, from one row of indices each."""
        return cls(points, rows.ravel(), np.full(len(rows), rows.shape[1]))

    @cached_property
    def face_normals(self) -> Floats:
        """Returns each face's normal by Newell's method, which suits concave and warped faces.

        A face with no area gets zero.
        """
        spokes = self.positions - self.positions[self._starts][self.face_of]
        return unit(np.add.reduceat(_cross(spokes, spokes[self._next]), self._starts))

    @cached_property
    def concave(self) -> NDArray[np.intp]:
        """Returns the indices of the faces that a triangle fan would not cover."""
        if self.sizes.max() == 3:
            return np.empty(0, np.intp)
        edges = unit(self.positions[self._next] - self.positions)
        turns = dots(_cross(edges, edges[self._next]), self.face_normals[self.face_of])
        # A repeated point could hide an inward turn.
        suspect = (turns < -1e-9) | ~edges.any(axis=1)
        return np.flatnonzero(np.logical_or.reduceat(suspect, self._starts) & (self.sizes > 3))

    def triangulate(self) -> Integers:
        """Returns three corner indices for each triangle, wound the same way as its face.

        A convex face is a fan about its first corner, the hub. A concave face has its ears clipped.
        """
        counts = self.sizes - 2
        counts[self.concave] = 0
        hubs = np.repeat(self._starts, counts)
        rims = hubs + ranks(counts) + 1
        fans = np.column_stack([hubs, rims, rims + 1])
        clipped = (self._starts[face] + self.clip_ears(face) for face in self.concave.tolist())
        return np.concatenate([fans, *clipped])

    def clip_ears(self, face: int) -> Integers:
        """Triangulates one face by ear clipping. The face's corners are numbered from 0."""
        start, normal = self._starts[face], self.face_normals[face]
        outline = self.positions[start : start + self.sizes[face]]
        axis = int(np.abs(normal).argmax())  # Dropping this axis flattens the face best.
        flat = np.ascontiguousarray(outline[:, [(axis + 1) % 3, (axis + 2) % 3]])
        ends = np.array([len(flat)], np.uint32)
        triangles = mapbox_earcut.triangulate_float64(flat, ends).reshape(-1, 3).astype(np.int64)
        # Earcut winds counter-clockwise in the plane, whichever way the outline runs.
        return triangles if normal[axis] > 0 else triangles[:, ::-1]

    def smooth_normals(self, crease_angle: float) -> Floats:
        """Returns each corner's normal: the mean of the adjacent faces within the crease angle.

        The corners are sorted by point, so that the `valence` corners that meet at a point lie
        together, from `first` on. Each corner is compared with those, starting at itself.
        """
        flat = self.face_normals[self.face_of]
        if crease_angle <= 0:
            return flat
        threshold = np.cos(crease_angle) if crease_angle < np.pi else -2.0  # -2 lets all pass.
        order = np.argsort(self.corners, kind="stable")
        _, firsts, valences = np.unique(self.corners[order], return_index=True, return_counts=True)
        first, valence = np.repeat(firsts, valences), np.repeat(valences, valences)
        by_point = flat[order]
        sums = np.empty_like(flat)
        for start in range(0, len(order), _CORNERS_PER_BATCH):
            batch = np.arange(start, min(start + _CORNERS_PER_BATCH, len(order)))
            counts = np.minimum(valence[batch], _MAX_NEIGHBOURS)
            own = np.repeat(batch, counts)
            steps = ranks(counts) * valence[own] // np.repeat(counts, counts)
            neighbours = by_point[first[own] + (own - first[own] + steps) % valence[own]]
            neighbours[dots(neighbours, by_point[own]) < threshold] = 0
            sums[order[batch]] = np.add.reduceat(neighbours, np.cumsum(counts) - counts)
        return np.where(dots(sums, sums)[:, None] > 1e-12, unit(sums), flat)

    def planar_uvs(self) -> Floats:
        """Returns VRML's default texture coordinates.

        S runs from 0 to 1 along the longest side of the bounding box, and T along the next longest,
        at the same scale.
        """
        low = self.positions.min(axis=0)
        extent = self.positions.max(axis=0) - low
        axes = np.argsort(-extent, kind="stable")[:2]
        uvs: Floats = (self.positions - low)[:, axes] / (extent.max() or 1)
        return uvs

    def mesh(
        self,
        normals: Floats,
        uvs: Floats | None = None,
        colors: Floats | None = None,
        *,
        clockwise: bool = False,
        double_sided: bool = False,
        welded: bool = True,
    ) -> Mesh:
        """Builds the triangle mesh.

        Welding lets the corners at a point share a vertex if their attributes are equal. Without
        it, every corner becomes its own vertex.
        """
        # A shader would turn a zero normal into NaN.
        normals = np.where(normals.any(axis=1, keepdims=True), normals, (0.0, 1.0, 0.0))
        if welded:
            kept, vertex_of = self._weld([a for a in (normals, uvs, colors) if a is not None])
        else:
            kept, vertex_of = np.ones(len(normals), bool), np.arange(len(normals))
        triangles = vertex_of[self.triangulate()]
        return Mesh(
            self.positions[kept].astype(np.float32),
            np.ascontiguousarray(triangles[:, ::-1] if clockwise else triangles, np.uint32),
            normals[kept].astype(np.float32),
            None if uvs is None else uvs[kept].astype(np.float32),
            None if colors is None else colors[kept].astype(np.float32),
            double_sided=double_sided,
        )

    def _weld(self, attributes: list[Floats]) -> tuple[NDArray[np.bool_], Integers]:
        """Returns a mask of the corners that become vertices, and each corner's vertex.

        A corner shares the vertex of its point's first corner if their attributes are equal.
        """
        _, firsts, point_of = np.unique(self.corners, return_index=True, return_inverse=True)
        first, own = firsts[point_of], np.arange(len(self.corners))
        values = np.hstack(attributes)
        owner = np.where((np.abs(values - values[first]) < 1e-6).all(axis=1), first, own)
        kept = owner == own
        return kept, (np.cumsum(kept) - 1)[owner]  # The sum numbers the kept corners.


def ranks(counts: Integers) -> Integers:
    """Counts from 0 within each run: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def grid_quads(rows: int, columns: int) -> Integers:
    """Returns the four point indices of each cell, in a grid whose points are numbered row by row.

    Each quad runs along its row and comes back along the next.
    """
    firsts = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    quads: Integers = firsts + np.array([0, 1, columns + 1, columns])
    return quads


def _cross(a: Floats, b: Floats) -> Floats:
    """Computes cross products several times faster than `np.cross` does on small arrays."""
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]

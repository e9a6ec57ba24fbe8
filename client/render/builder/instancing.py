"""This module prepares instancing: each part of each body is an instance, grouped by drawable.

The groups last until a body appears, disappears or changes its parts. A frame only moves them.
"""

from typing import NamedTuple

import numpy as np

from oris.client.render.animation.skeleton import compose
from oris.client.render.arrays import Floats, Floats32, Indices, clamp
from oris.client.render.builder.shape_cache import Drawable, ResolvedShape
from oris.client.render.scene import instances
from oris.client.render.scene.instances import DEFAULT_EXTRAS, InstanceBatch
from oris.client.render.scene.mesh import bake
from oris.protocol.picture import Picture
from oris.scene.transforms import rotation_rows

_NO_MESH = bake([])
_IDENTITY = np.eye(4, dtype=np.float32)[:, :3, None]
_DEFAULT_SURFACE = (1.0, 1.0, 0.0, 0.0, 0.0)  # As in `InstanceGroup.surfaces`.
_ANY_DISTANCE = (0.0, np.inf)


def body_transforms(picture: Picture) -> Floats32:
    """Returns every body's world transform, as 4 x 3 x rows."""
    world = np.empty((4, 3, len(picture.serials)), np.float32)
    world[:3] = rotation_rows(*np.ascontiguousarray(picture.orientations.T, np.float32))
    world[:3] *= clamp(picture.scales).astype(np.float32)
    world[3] = clamp(picture.positions).T
    return world


class InstanceGroup(NamedTuple):
    """An instance group is all the parts, in all bodies, that have the same drawable.

    Each array has an entry for each instance. An array that would change nothing is None.
    """

    drawable: Drawable
    rows: Indices  # The row of each part's body.
    parts: Indices  # Each part's index in its shape.
    offsets: Floats32 | None  # 4 x 3 x instances: each part's transform in its body's frame.
    colors: Floats32 | None  # Each part's own colour, or -1s if it takes its body's.
    surfaces: Floats | None  # A texture's repeats in u and v, its speed in each, and the glow.
    distances: Floats | None  # The nearest and the farthest from which each part is seen.

    def in_lod_range(self, picture: Picture, eye: Floats | None) -> "InstanceGroup":
        """Returns the instances that are seen from the eye. With no eye, the distance is zero."""
        if self.distances is None:
            return self
        near, far = self.distances.T
        distances = 0.0 if eye is None else self._eye_distances(picture, eye)
        return self._subset(np.flatnonzero((near <= distances) & (distances < far)))

    def nearest(self, picture: Picture, eye: Floats | None, count: int) -> "InstanceGroup":
        if len(self.rows) <= count:
            return self
        distances = self._eye_distances(picture, np.zeros(3) if eye is None else eye)
        return self._subset(np.sort(np.argpartition(distances, count)[:count]))

    def to_batch(self, picture: Picture, bodies: Floats32) -> InstanceBatch:
        """Places the instances on their bodies. The caller must give the batch its mesh."""
        # `take` gathers several times faster than indexing does.
        world = bodies.take(self.rows, axis=2)
        if self.offsets is not None:
            world = compose(self.offsets, world)
        colors = picture.colors.take(self.rows, axis=0) * np.float32(1 / 255)
        if self.colors is not None:
            np.copyto(colors, self.colors, where=self.colors >= 0)
        return InstanceBatch(_NO_MESH, self.rows, world, colors, self._extras(picture.time))

    def _eye_distances(self, picture: Picture, eye: Floats) -> Floats:
        distances: Floats = np.linalg.norm(clamp(picture.positions[self.rows]) - eye, axis=1)
        return distances

    def _subset(self, kept: Indices) -> "InstanceGroup":
        return self._replace(
            rows=self.rows[kept],
            parts=self.parts[kept],
            offsets=None if self.offsets is None else self.offsets.take(kept, axis=2),
            colors=None if self.colors is None else self.colors[kept],
            surfaces=None if self.surfaces is None else self.surfaces[kept],
            distances=None,
        )

    def _extras(self, time: float) -> Floats32 | None:
        video = self.drawable.texture.video if self.drawable.texture else None
        if self.surfaces is None and video is None:
            return None
        extras = np.tile(DEFAULT_EXTRAS, (len(self.rows), 1))
        if video is not None:
            extras[:, instances.VIDEO_PROGRESS] = time / video.seconds % 1
        if self.surfaces is not None:
            extras[:, instances.UV_MATRIX][:, ::3] = self.surfaces[:, :2]  # The diagonal.
            extras[:, instances.UV_OFFSET] = self.surfaces[:, 2:4] * -time % 1
            extras[:, instances.GLOW] = self.surfaces[:, 4]
        return extras


class Instancer:
    """An instancer expands bodies into instance groups.

    It keeps the parts of all shapes in parallel arrays, in which a shape's parts are adjacent. An
    "entry" is an index into those arrays.
    """

    def __init__(self, shapes: list[ResolvedShape]) -> None:
        self.shapes = shapes
        resolved = [each for shape in shapes for each in shape.parts]
        parts = [each.part for each in resolved]
        self._drawables = list(dict.fromkeys(each.drawable for each in resolved))
        index_of = {drawable: index for index, drawable in enumerate(self._drawables)}

        # These count each shape's parts. A body with no shape has the index -1, and gets the zero.
        self._counts = np.array([*(len(shape.parts) for shape in shapes), 0])
        self._drawable_indices = np.array([index_of[each.drawable] for each in resolved], np.int64)
        self._parts = np.array([each.number for each in resolved], np.int64)
        offsets = np.array([each.transform for each in resolved], np.float32).reshape(-1, 4, 4)
        self._offsets = np.ascontiguousarray(offsets[..., :3].transpose(1, 2, 0))
        self._colors = clamp([each.color or (-1,) * 4 for each in parts], 1).astype(np.float32)
        self._surfaces = clamp([(*each.repeat, *each.flow, each.glow) for each in parts])
        self._distances = np.array([each.distances or _ANY_DISTANCE for each in parts])
        self._shape_indices = np.empty(0, np.int64)
        self._groups: list[InstanceGroup] = []

    def groups(self, shape_indices: Indices) -> list[InstanceGroup]:
        """Returns the groups for bodies whose shapes have these indices in `shapes`.

        Each body is repeated once for each of its parts, whose entries count up from its shape's
        first. Sorting the entries by drawable then leaves each group as one run.
        """
        if not np.array_equal(shape_indices, self._shape_indices):
            counts = self._counts[shape_indices]
            starts = (np.cumsum(self._counts) - self._counts)[shape_indices]
            rows = np.repeat(np.arange(len(shape_indices)), counts)
            entries = np.arange(len(rows)) + (starts - np.cumsum(counts) + counts)[rows]
            drawables = self._drawable_indices[entries]
            order = np.argsort(drawables, kind="stable")
            runs = np.split(order, np.flatnonzero(np.diff(drawables[order], prepend=-1)))[1:]
            self._shape_indices = shape_indices
            self._groups = [self._group(rows[run], entries[run]) for run in runs]
        return self._groups

    def _group(self, rows: Indices, entries: Indices) -> InstanceGroup:
        offsets, distances = self._offsets.take(entries, 2), self._distances.take(entries, 0)
        colors, surfaces = self._colors.take(entries, 0), self._surfaces.take(entries, 0)
        return InstanceGroup(
            self._drawables[self._drawable_indices[entries[0]]],
            rows,
            self._parts[entries],
            offsets if (offsets != _IDENTITY).any() else None,
            colors if (colors >= 0).any() else None,
            surfaces if (surfaces != _DEFAULT_SURFACE).any() else None,
            distances if (distances != _ANY_DISTANCE).any() else None,
        )

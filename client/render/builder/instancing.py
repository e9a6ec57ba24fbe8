"""Makes an instance of every part of every body, and groups those that wear one costume.

The groups last until a body comes, goes or changes its outfit. A frame only moves them.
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
from oris.scene import transforms

_NO_MESH = bake([])
_IDENTITY = np.eye(4, dtype=np.float32)[:, :3, None]
_DEFAULT_SURFACE = (1.0, 1.0, 0.0, 0.0, 0.0)
_ANY_DISTANCE = (0.0, np.inf)


def body_transforms(picture: Picture) -> Floats32:
    """4 x 3 x rows, as a troupe's."""
    frames = np.empty((4, 3, len(picture.serials)), np.float32)
    frames[:3] = transforms.rotation_rows(*np.ascontiguousarray(picture.orientations.T, np.float32))
    frames[:3] *= clamp(picture.scales).astype(np.float32)
    frames[3] = clamp(picture.positions).T
    return frames


class InstanceGroup(NamedTuple):
    """Each array has an entry for each instance. One that would change nothing is None."""

    drawable: Drawable
    rows: Indices
    parts: Indices
    offsets: Floats32 | None  # 4 x 3 x instances, in their bodies' frames.
    colors: Floats32 | None  # A negative one takes its body's.
    surfaces: Floats | None  # Repeat, flow and glow.
    distances: Floats | None

    def in_lod_range(self, picture: Picture, eye: Floats | None) -> "InstanceGroup":
        """Those that are at their level of detail. With no eye, that is the finest."""
        if self.distances is None:
            return self
        gaps = 0.0 if eye is None else self._eye_distances(picture, eye)
        return self._subset(
            np.flatnonzero((self.distances[:, 0] <= gaps) & (gaps < self.distances[:, 1]))
        )

    def nearest(self, picture: Picture, eye: Floats | None, most: int) -> "InstanceGroup":
        if len(self.rows) <= most:
            return self
        gaps = self._eye_distances(picture, np.zeros(3) if eye is None else eye)
        return self._subset(np.sort(np.argpartition(gaps, most)[:most]))

    def _eye_distances(self, picture: Picture, eye: Floats) -> Floats:
        gaps: Floats = np.linalg.norm(clamp(picture.positions[self.rows]) - eye, axis=1)
        return gaps

    def _subset(self, seen: Indices) -> "InstanceGroup":
        return InstanceGroup(
            self.drawable,
            self.rows[seen],
            self.parts[seen],
            None if self.offsets is None else self.offsets.take(seen, axis=2),
            None if self.colors is None else self.colors[seen],
            None if self.surfaces is None else self.surfaces[seen],
            None,
        )

    def to_batch(self, picture: Picture, bodies: Floats32) -> InstanceBatch:
        """With no figure yet."""
        # `take` gathers several times faster than indexing does.
        frames = bodies.take(self.rows, axis=2)
        if self.offsets is not None:
            frames = compose(self.offsets, frames)
        colors = picture.colors.take(self.rows, axis=0) * np.float32(1 / 255)
        if self.colors is not None:
            np.copyto(colors, self.colors, where=self.colors >= 0)
        return InstanceBatch(_NO_MESH, self.rows, frames, colors, self._extras(picture.time))

    def _extras(self, time: float) -> Floats32 | None:
        film = self.drawable.texture.film if self.drawable.texture else None
        if self.surfaces is None and film is None:
            return None
        extras = np.tile(DEFAULT_EXTRAS, (len(self.rows), 1))
        if film is not None:
            extras[:, instances.VIDEO_PROGRESS] = time / film.seconds % 1
        if self.surfaces is not None:
            extras[:, instances.UV_MATRIX][:, ::3] = self.surfaces[:, :2]
            extras[:, instances.UV_OFFSET] = self.surfaces[:, 2:4] * -time % 1
            extras[:, instances.GLOW] = self.surfaces[:, 4]
        return extras


class Instancer:
    """The fittings of all outfits, in columns. Those of one outfit lie side by side."""

    def __init__(self, outfits: list[ResolvedShape]) -> None:
        self.shapes = outfits
        fittings = [fitting for outfit in outfits for fitting in outfit.parts]
        parts = [each.part for each in fittings]
        self._drawables = list(dict.fromkeys(each.drawable for each in fittings))
        numbers = {drawable: number for number, drawable in enumerate(self._drawables)}

        # Outfit -1 is none, and so has the last count.
        self._counts = np.array([*(len(outfit.parts) for outfit in outfits), 0])
        self._drawable_indices = np.array([numbers[each.drawable] for each in fittings], np.int64)
        self._parts = np.array([each.number for each in fittings], np.int64)
        places = np.array([each.transform for each in fittings], np.float32).reshape(-1, 4, 4)
        self._offsets = np.ascontiguousarray(places[..., :3].transpose(1, 2, 0))
        colors = [each.color or (-1,) * 4 for each in parts]
        self._colors = clamp(colors, 1).astype(np.float32)
        self._surfaces = clamp([(*each.repeat, *each.flow, each.glow) for each in parts])
        self._distances = np.array([each.distances or _ANY_DISTANCE for each in parts])
        self._shape_indices = np.empty(0, np.int64)
        self._groups: list[InstanceGroup] = []

    def groups(self, worn: Indices) -> list[InstanceGroup]:
        """`worn` has the number of each body's outfit."""
        if not np.array_equal(worn, self._shape_indices):
            counts, firsts = self._counts[worn], (np.cumsum(self._counts) - self._counts)[worn]
            rows = np.repeat(np.arange(len(worn)), counts)
            fittings = np.arange(len(rows)) + (firsts - np.cumsum(counts) + counts)[rows]
            costumes = self._drawable_indices[fittings]
            order = np.argsort(costumes, kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(costumes[order], prepend=-1)))[1:]
            self._shape_indices = worn
            self._groups = [self._group(rows[group], fittings[group]) for group in groups]
        return self._groups

    def _group(self, rows: Indices, fittings: Indices) -> InstanceGroup:
        places = self._offsets.take(fittings, axis=2)
        colors, surfaces = self._colors.take(fittings, 0), self._surfaces.take(fittings, 0)
        distances = self._distances.take(fittings, 0)
        return InstanceGroup(
            self._drawables[self._drawable_indices[fittings[0]]],
            rows,
            self._parts[fittings],
            places if (places != _IDENTITY).any() else None,
            colors if (colors >= 0).any() else None,
            surfaces if (surfaces != _DEFAULT_SURFACE).any() else None,
            distances if (distances != _ANY_DISTANCE).any() else None,
        )

"""Chooses what a view can see, and in how much detail."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, Indices
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.instances import InstanceBatch
from oris.client.render.scene.mesh import Submesh


class DrawCall(NamedTuple):
    batch: InstanceBatch
    submesh: Submesh
    instances: Indices

    @property
    def blended(self) -> bool:
        return self.batch.transparent or self.submesh.material.alpha_mode == "blended"


def frustum_planes(view_projection: Floats) -> Floats:
    """The four planes round a view, facing in."""
    x, y, _, w = view_projection.T
    planes = np.stack([w + x, w - x, w + y, w - y])
    sides: Floats = planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    return sides


class FrustumCuller:
    """The sun sees each instance in the detail that the eye does, or it would shadow itself."""

    def __init__(self, batches: list[InstanceBatch], camera: Camera) -> None:
        self._levels = {troupe: _lod_levels(troupe, camera) for troupe in batches}

    def draw_calls(self, view_projection: Floats, hidden: int | None = None) -> Iterator[DrawCall]:
        """Each surface, with the instances whose spheres reach inside the sides of a view."""
        sides = frustum_planes(view_projection)
        for troupe, levels in self._levels.items():
            clearances = sides[:, :3] @ troupe.centres + sides[:, 3:]
            within = clearances.min(axis=0) >= -troupe.radii
            if hidden is not None:
                within &= troupe.rows != hidden
            figures = troupe.mesh, *(figure for _, figure in troupe.mesh.lods)
            for level, figure in enumerate(figures):
                chosen = np.flatnonzero(within if levels is None else within & (levels == level))
                if len(chosen):
                    yield from (DrawCall(troupe, surface, chosen) for surface in figure.submeshes)


def _lod_levels(troupe: InstanceBatch, camera: Camera) -> Indices | None:
    if not troupe.mesh.lods:
        return None
    offsets = troupe.centres - camera.eye[:, None]
    distances = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    spans = troupe.radii * (camera.size[1] / 2 / camera.half_extent[1])
    levels: Indices = np.sum([spans < px * distances for px, _ in troupe.mesh.lods], axis=0)
    return levels

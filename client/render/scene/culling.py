"""This module does frustum culling, and chooses each instance's level of detail (LOD)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, Indices
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.instances import InstanceBatch
from oris.client.render.scene.mesh import Submesh


class DrawCall(NamedTuple):
    """A draw call is one submesh, with the instances of its batch that are to be drawn."""

    batch: InstanceBatch
    submesh: Submesh
    instances: Indices

    @property
    def blended(self) -> bool:
        return self.batch.transparent or self.submesh.material.alpha_mode == "blended"


def frustum_planes(view_projection: Floats) -> Floats:
    """Returns the four side planes of a view frustum, with unit normals that point inward.

    They are sums and differences of the matrix's columns, by Gribb and Hartmann's method.
    """
    x, y, _, w = view_projection.T
    planes = np.stack([w + x, w - x, w + y, w - y])
    normalised: Floats = planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    return normalised


class FrustumCuller:
    """A frustum culler lists the draw calls of each pass in a frame.

    Every pass uses the camera's levels of detail, or an instance would shadow itself.
    """

    def __init__(self, batches: list[InstanceBatch], camera: Camera) -> None:
        self._levels = {batch: _lod_levels(batch, camera) for batch in batches}

    def draw_calls(self, view_projection: Floats, hidden: int | None = None) -> Iterator[DrawCall]:
        """Yields the instances whose bounding spheres reach the frustum, but for row `hidden`."""
        planes = frustum_planes(view_projection)
        for batch, levels in self._levels.items():
            distances = planes[:, :3] @ batch.centres + planes[:, 3:]
            inside = distances.min(axis=0) >= -batch.radii
            if hidden is not None:
                inside &= batch.rows != hidden
            for level, mesh in enumerate([batch.mesh, *(lod for _, lod in batch.mesh.lods)]):
                instances = np.flatnonzero(inside if levels is None else inside & (levels == level))
                if len(instances):
                    yield from (DrawCall(batch, each, instances) for each in mesh.submeshes)


def _lod_levels(batch: InstanceBatch, camera: Camera) -> Indices | None:
    """Returns each instance's level of detail, where 0 is the finest, or None with no LODs."""
    if not batch.mesh.lods:
        return None
    offsets = batch.centres - camera.eye[:, None]
    distances = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    spans = batch.radii * (camera.size[1] / 2 / camera.half_extent[1])  # In pixels, at one metre.
    levels: Indices = np.sum([spans < pixels * distances for pixels, _ in batch.mesh.lods], axis=0)
    return levels

"""This module casts rays into a scene, to pick the body under the pointer and to find obstacles."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oris.client.render.arrays import Floats, Indices
from oris.client.render.scene.camera import Ray
from oris.client.render.scene.instances import InstanceBatch, SensorInstance
from oris.client.render.scene.raycast import RayAccelerator
from oris.client.render.scene.scene import Scene

# A body whose radius spans less than this angle is hit anywhere on its bounding sphere. Nobody can
# aim between the legs of a distant, running sheep.
SMALL_ANGLE = 0.02


@dataclass(frozen=True)
class Hit:
    """A hit is the body that a ray meets first."""

    row: int
    distance: float
    radius: float  # The bounding radius of the instance that was hit.
    sensors: tuple[SensorInstance, ...] = ()  # The sensors that pointing there operates.


def pick(
    scene: Scene, ray: Ray, ignored: int | None = None, small: float = SMALL_ANGLE
) -> Hit | None:
    """Returns the nearest body along the ray, other than the one in row `ignored`.

    A body whose radius spans less than the angle `small` is hit anywhere on its bounding sphere.
    """
    return _nearest_hit(scene.batches, ray, ignored, small)


def pick_sensors(scene: Scene, ray: Ray, ignored: int | None = None) -> Hit | None:
    """Returns the nearest hit along the ray, if it has sensors."""
    # This runs in every frame, so it first tries only the few batches that have sensors.
    if _nearest_hit((each for each in scene.batches if each.sensors), ray, ignored) is None:
        return None
    hit = pick(scene, ray, ignored)
    return hit if hit and hit.sensors else None


def distance_to_obstacle(
    scene: Scene, ray: Ray, limit: float, min_radius: float, ignored: int
) -> float:
    """Returns how far the ray goes, up to `limit`, before something large and opaque stops it."""
    for batch in scene.batches:
        if not batch.transparent and batch.radii.max() >= min_radius:
            along, crossed = _intersect_spheres(batch, ray, ignored)
            radii = batch.radii[crossed]
            for index in crossed[(radii >= min_radius) & (along[crossed] - radii < limit)]:
                opaque = batch.mesh.opaque_accelerator
                limit = min(limit, _intersect_mesh(batch, opaque, index, ray, limit))
    return limit


def _nearest_hit(
    batches: Iterable[InstanceBatch], ray: Ray, ignored: int | None, small: float = SMALL_ANGLE
) -> Hit | None:
    nearest, best = np.inf, None
    for batch in batches:
        along, crossed = _intersect_spheres(batch, ray, ignored)
        entries = along - batch.radii  # No hit on an instance can be nearer than this.
        for index in sorted(crossed.tolist(), key=entries.__getitem__):
            if entries[index] >= nearest:
                break
            if batch.radii[index] < along[index] * small:
                distance = float(entries[index])
            else:
                distance = _intersect_mesh(batch, batch.mesh.accelerator, index, ray, nearest)
            if distance < nearest:
                nearest, best = distance, (batch, index)
    if best is None:
        return None
    batch, index = best
    sensors = batch.sensors(index) if batch.sensors else ()
    return Hit(int(batch.rows[index]), nearest, float(batch.radii[index]), sensors)


def _intersect_spheres(batch: InstanceBatch, ray: Ray, skip: int | None) -> tuple[Floats, Indices]:
    """Returns how far along the ray each centre lies, and the instances whose spheres it meets."""
    offsets = batch.centres - ray.origin[:, None]
    along = ray.direction @ offsets
    aside = offsets - along * ray.direction[:, None]
    hit = (np.einsum("ij,ij->j", aside, aside) <= batch.radii**2) & (along > -batch.radii)
    return along, np.flatnonzero(hit if skip is None else hit & (batch.rows != skip))


def _intersect_mesh(
    batch: InstanceBatch, mesh: RayAccelerator, index: int, ray: Ray, limit: float
) -> float:
    """Returns the distance along the ray to one instance's triangles, or else infinity."""
    transform = batch.transforms[..., index].astype(np.float64)
    to_local = np.linalg.pinv(transform[:3])
    return mesh.distance((ray.origin - transform[3]) @ to_local, ray.direction @ to_local, limit)

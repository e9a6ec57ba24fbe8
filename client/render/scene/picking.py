"""Finds the body under the pointer, and the wall behind the camera."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oris.client.render.arrays import Floats, Indices
from oris.client.render.scene.camera import Ray
from oris.client.render.scene.instances import InstanceBatch, SensorInstance
from oris.client.render.scene.raycast import RayAccelerator
from oris.client.render.scene.scene import Scene

# A body that looks smaller than this angle is hit anywhere on its bounding sphere: nobody can aim
# between the legs of a distant, running sheep.
SMALL_ANGLE = 0.02


@dataclass(frozen=True)
class Hit:
    row: int
    distance: float
    radius: float  # Of the part that was hit.
    sensors: tuple[SensorInstance, ...] = ()  # Those that pointing there works.


def pick(
    scene: Scene, ray: Ray, ignored: int | None = None, small: float = SMALL_ANGLE
) -> Hit | None:
    """The nearest body along the ray, other than the one in row `ignored`."""
    return _nearest_hit(scene.batches, ray, ignored, small)


def pick_sensors(scene: Scene, ray: Ray, ignored: int | None = None) -> Hit | None:
    """As `pick`, if that has sensors. It is asked in every frame, so it looks at those first."""
    if _nearest_hit((each for each in scene.batches if each.sensors), ray, ignored) is None:
        return None
    hit = pick(scene, ray, ignored)
    return hit if hit and hit.sensors else None


def distance_to_obstacle(
    scene: Scene, ray: Ray, farthest: float, least_radius: float, ignored: int
) -> float:
    """How far the ray goes before anything large and opaque stops it."""
    for troupe in scene.batches:
        if not troupe.transparent and troupe.radii.max() >= least_radius:
            along, crossed = _intersect_spheres(troupe, ray, ignored)
            radii = troupe.radii[crossed]
            for index in crossed[(radii >= least_radius) & (along[crossed] - radii < farthest)]:
                farthest = min(
                    farthest,
                    _intersect_mesh(troupe, troupe.mesh.opaque_accelerator, index, ray, farthest),
                )
    return farthest


def _nearest_hit(
    batches: Iterable[InstanceBatch], ray: Ray, ignored: int | None, small: float = SMALL_ANGLE
) -> Hit | None:
    nearest, best = np.inf, None
    for troupe in batches:
        along, crossed = _intersect_spheres(troupe, ray, ignored)
        entries = along - troupe.radii
        for index in sorted(crossed.tolist(), key=entries.__getitem__):
            if entries[index] >= nearest:
                break
            if troupe.radii[index] < along[index] * small:
                distance = float(entries[index])
            else:
                distance = _intersect_mesh(troupe, troupe.mesh.accelerator, index, ray, nearest)
            if distance < nearest:
                nearest, best = distance, (troupe, index)
    if best is None:
        return None
    troupe, index = best
    sensors = troupe.sensors(index) if troupe.sensors else ()
    return Hit(int(troupe.rows[index]), nearest, float(troupe.radii[index]), sensors)


def _intersect_spheres(
    troupe: InstanceBatch, ray: Ray, ignored: int | None
) -> tuple[Floats, Indices]:
    """How far along the ray each instance's centre lies, and those whose spheres it meets."""
    offsets = troupe.centres - ray.origin[:, None]
    along = ray.direction @ offsets
    aside = offsets - along * ray.direction[:, None]
    met = (np.einsum("ij,ij->j", aside, aside) <= troupe.radii**2) & (along > -troupe.radii)
    return along, np.flatnonzero(met if ignored is None else met & (troupe.rows != ignored))


def _intersect_mesh(
    troupe: InstanceBatch, sieve: RayAccelerator, index: int, ray: Ray, farthest: float
) -> float:
    frame = troupe.transforms[..., index].astype(np.float64)
    to_local = np.linalg.pinv(frame[:3])
    return sieve.distance((ray.origin - frame[3]) @ to_local, ray.direction @ to_local, farthest)

"""What there is to draw in one frame: figures in their places, and what surrounds them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, Indices, clamp
from oris.client.render.effects.emitters import ParticleCloud
from oris.client.render.scene.instances import InstanceBatch, SensorInstance
from oris.client.render.scene.lighting import DEFAULT_DAYLIGHT, Daylight, blank_lights
from oris.client.render.scene.sounds import SoundInstances
from oris.protocol.picture import Ground, SpaceBounds
from oris.scene.mesh import Sky


class Fog(NamedTuple):
    color: Floats  # sRGB
    range: float  # Where nothing shows through it.
    exponential: bool


class Viewpoint(NamedTuple):
    name: str
    description: str
    eye: Floats
    axes: Floats  # The rows right, up and forward.
    field_of_view: float  # Across the view's shorter side.
    bound: bool


class Navigation(NamedTuple):
    headlight: bool = True  # Daylight stands in for it.
    speed: float | None = None
    flying: bool = False
    visibility: float = np.inf


class SensorVolumes(NamedTuple):
    """The box of a ProximitySensor or a VisibilitySensor, in each body that has it enabled."""

    kind: str
    boxes: Floats  # instances x 4 x 4: from the cube of side 2 to the world.
    bodies: Indices
    transforms: Floats  # From the sensor's own coordinates to the world.
    make_sensor: Callable[[int, Floats], SensorInstance]

    def sensor(self, index: int) -> SensorInstance:
        return self.make_sensor(int(self.bodies[index]), self.transforms[index])


@dataclass(eq=False)
class Scene:
    """A stage fills it in. After that it does not change."""

    batches: list[InstanceBatch] = field(default_factory=list)
    floor_height: float = 0.0  # The height of the default ground, which nothing is beneath.
    sky: Sky | None = None
    grounds: tuple[Ground, ...] = ()
    space: SpaceBounds | None = None
    framed_points: Floats = field(default_factory=lambda: np.empty((0, 3)))  # To be kept in view.
    daylight: Daylight = DEFAULT_DAYLIGHT
    lights: Floats = field(default_factory=blank_lights)
    fog: Fog | None = None
    navigation: Navigation = field(default_factory=Navigation)
    viewpoints: list[Viewpoint] = field(default_factory=list)
    sensor_volumes: list[SensorVolumes] = field(default_factory=list)
    sounds: list[SoundInstances] = field(default_factory=list)
    sprays: list[ParticleCloud] = field(default_factory=list)
    flares: list[tuple[float, ...]] = field(default_factory=list)  # As `flare.vert.glsl` takes.

    @cached_property
    def bounding_sphere(self) -> tuple[Floats, float]:
        """The centre and radius of a sphere that holds everything."""
        dynamic_nodes = self._extra_points()
        centres = np.concatenate(
            [dynamic_nodes.T, *(troupe.centres for troupe in self.batches)], axis=1
        )
        radii = np.concatenate(
            [np.zeros(len(dynamic_nodes)), *(troupe.radii for troupe in self.batches)]
        )
        if not len(radii):
            return np.zeros(3), 1.0
        centres = np.ascontiguousarray(centres)
        middle = ((centres - radii).min(axis=1) + (centres + radii).max(axis=1)) / 2
        offsets = centres - middle[:, None]
        reach = np.sqrt(np.einsum("ij,ij->j", offsets, offsets)) + radii
        return middle, max(float(reach.max()), 1e-3)

    def hull_points(self) -> Floats:
        """Points that a view must hold to show everything."""
        return np.concatenate(
            [self._extra_points(), *(each.hull_points() for each in self.batches)]
        )

    def top_heights(self, rows: Indices) -> Floats:
        """How high each of these bodies reaches: minus infinity for one with no shape."""
        beyond = rows.max(initial=0) + 1
        tops, wanted = np.full(beyond, -np.inf), np.zeros(beyond + 1, bool)
        wanted[rows] = True
        for troupe in self.batches if len(rows) else ():
            if len(chosen := np.flatnonzero(wanted.take(troupe.rows, mode="clip"))):
                heights = troupe.hull_points(chosen)[:, 1].reshape(len(chosen), -1)
                np.maximum.at(tops, troupe.rows[chosen], heights.max(axis=1))
        return tops[rows]

    def _extra_points(self) -> Floats:
        plots: list[tuple[float, float]] = [each.levels.shape for each in self.grounds]
        if self.space is not None:
            plots.append((self.space.height, self.space.width))
        corners = [(x, 0, -y) for deep, wide in plots for x in (0, wide) for y in (0, deep)]
        return clamp(np.concatenate([np.reshape(corners, (-1, 3)), self.framed_points]))

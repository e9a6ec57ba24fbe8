"""This module has `Scene`, which is everything that there is to draw in one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, Indices, clamp
from oris.client.render.scene.instances import InstanceBatch, SensorInstance
from oris.client.render.scene.lighting import DEFAULT_DAYLIGHT, Daylight, blank_lights
from oris.client.render.scene.sounds import SoundInstances
from oris.protocol.picture import Ground, SpaceBounds
from oris.scene.mesh import Sky


class Fog(NamedTuple):
    """Fog holds the fields of the scenery's bound Fog node."""

    color: Floats  # sRGB
    range: float  # Nothing shows through the fog beyond this distance.
    exponential: bool


class Viewpoint(NamedTuple):
    """A viewpoint is one of the scenery's Viewpoint nodes, in the world's coordinates."""

    name: str
    description: str
    eye: Floats
    axes: Floats  # The rows right, up and forward.
    field_of_view: float  # The angle across the view's shorter side.
    bound: bool  # Whether it is the scenery's current viewpoint.


class Navigation(NamedTuple):
    """Navigation holds the fields of the scenery's bound NavigationInfo node."""

    headlight: bool = True  # The default daylight stands in for a headlight.
    speed: float | None = None  # In metres a second, unless the file leaves it at its default.
    flying: bool = False
    visibility: float = np.inf  # Nothing is drawn beyond this distance.


class SensorVolumes(NamedTuple):
    """Sensor volumes are the boxes of one ProximitySensor or VisibilitySensor.

    There is one for each body in which that sensor is enabled.
    """

    kind: str
    boxes: Floats  # volumes x 4 x 4: from the cube of side 2 to the world.
    bodies: Indices  # For each volume, its body's index among the copies of the model.
    transforms: Floats  # volumes x 4 x 4: from the sensor's coordinates to the world's.
    make_sensor: Callable[[int, Floats], SensorInstance]

    def sensor(self, index: int) -> SensorInstance:
        return self.make_sensor(int(self.bodies[index]), self.transforms[index])


@dataclass(eq=False)
class Scene:
    """A scene is one frame's batches, lights and surroundings. It is fixed once it is built."""

    time: float = 0.0  # The world's time, in seconds.
    batches: list[InstanceBatch] = field(default_factory=list)
    floor_height: float = 0.0  # The height of the default ground, which nothing is beneath.
    sky: Sky | None = None
    grounds: tuple[Ground, ...] = ()
    space: SpaceBounds | None = None
    framed_points: list[Floats] = field(default_factory=list)  # The scene's bounds include these.
    daylight: Daylight = DEFAULT_DAYLIGHT
    lights: Floats = field(default_factory=blank_lights)
    fog: Fog | None = None
    navigation: Navigation = field(default_factory=Navigation)
    viewpoints: list[Viewpoint] = field(default_factory=list)
    sensor_volumes: list[SensorVolumes] = field(default_factory=list)
    sounds: list[SoundInstances] = field(default_factory=list)
    effects: list[Any] = field(default_factory=list)  # Each is an `Effect`, a class that uses GL.

    @cached_property
    def bounding_sphere(self) -> tuple[Floats, float]:
        """Returns the centre and the radius of a sphere that holds everything."""
        points = self._extra_points()
        centres = np.concatenate([points.T, *(each.centres for each in self.batches)], axis=1)
        radii = np.concatenate([np.zeros(len(points)), *(each.radii for each in self.batches)])
        if not len(radii):
            return np.zeros(3), 1.0
        centres = np.ascontiguousarray(centres)
        middle = ((centres - radii).min(axis=1) + (centres + radii).max(axis=1)) / 2
        offsets = centres - middle[:, None]
        extents = np.sqrt(np.einsum("ij,ij->j", offsets, offsets)) + radii
        return middle, max(float(extents.max()), 1e-3)

    def hull_points(self) -> Floats:
        """Returns the points that a view must hold to show everything."""
        return np.concatenate([self._extra_points(), *map(InstanceBatch.hull_points, self.batches)])

    def top_heights(self, rows: Indices) -> Floats:
        """Returns the height of each body's top, or minus infinity for a body with no shape.

        `wanted` has one spare, false entry at its end, to which all later rows are clipped.
        """
        end = rows.max(initial=0) + 1
        tops, wanted = np.full(end, -np.inf), np.zeros(end + 1, bool)
        wanted[rows] = True
        for batch in self.batches if len(rows) else ():
            if len(instances := np.flatnonzero(wanted.take(batch.rows, mode="clip"))):
                heights = batch.hull_points(instances)[:, 1].reshape(len(instances), -1)
                np.maximum.at(tops, batch.rows[instances], heights.max(axis=1))
        return tops[rows]

    def _extra_points(self) -> Floats:
        """Returns the framed points, and the corners of the layers and of the bounded plane."""
        sizes: list[tuple[float, float]] = [each.levels.shape for each in self.grounds]
        if self.space is not None:
            sizes.append((self.space.height, self.space.width))
        corners = [(x, 0, -y) for depth, width in sizes for x in (0, width) for y in (0, depth)]
        return clamp(np.array([*corners, *self.framed_points], float)).reshape(-1, 3)

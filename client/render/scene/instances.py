"""This module has the batches for instancing, which draws many copies of a mesh in one call.

Extras are the attributes that an instance needs only if its appearance is animated or unusual.
EMISSIVE is an sRGB colour that it gives off, and GLOW the share of its own colour that it gives off
too. UV_MATRIX (2 x 2) and UV_OFFSET transform its texture coordinates. POSITION_FRAME and
NORMAL_FRAME are its morph's frame numbers, with fractions. VIDEO_PROGRESS runs from 0 to 1.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Bools, Floats, Floats32, Indices
from oris.client.render.scene.mesh import BakedMesh
from oris.scene.behaviour import NodeInfo

# These are the columns of the extras.
EMISSIVE, GLOW, UV_MATRIX, UV_OFFSET = slice(0, 3), 3, slice(4, 8), slice(8, 10)
POSITION_FRAME, NORMAL_FRAME, VIDEO_PROGRESS = 10, 11, 12
DEFAULT_EXTRAS = np.zeros(VIDEO_PROGRESS + 1, np.float32)
DEFAULT_EXTRAS[UV_MATRIX] = np.eye(2).ravel()


class SensorInstance(NamedTuple):
    """A sensor instance is an enabled VRML sensor in one body's model, as posed in this frame."""

    row: int  # The body's index in the picture's arrays.
    part: int  # The model's index among the parts of the body's shape.
    name: str
    node: NodeInfo
    transform: Floats  # Maps the sensor's coordinates to the world's.
    offset: Floats  # A drag sensor's `offset` field. A rotation is a quaternion.
    wants_tracking: bool  # Whether a route reads where the user is, or where they point.


@dataclass(frozen=True, eq=False)
class InstanceBatch:
    """An instance batch is a mesh with a transform and a colour for each of its instances."""

    mesh: BakedMesh
    rows: Indices  # The picture's row for each instance's body.
    # The shape is 4 x 3 x instances: three axes and an origin. NumPy is several times quicker with
    # the long dimension last.
    transforms: Floats32
    colors: Floats32  # instances x 4: sRGB and opacity.
    extras: Floats32 | None = None  # A row for each instance, if any needs one.
    sensors: Callable[[int], tuple[SensorInstance, ...]] | None = None  # By instance index.
    transparent: bool = False  # Whether the instances' colours need blending.
    mirrored: bool = False  # Whether the transforms reflect, which reverses the winding order.

    @cached_property
    def instance_data(self) -> Floats32:
        """Returns the instance buffer, with a row of transform, colour and extras for each."""
        columns = [self.transforms.reshape(12, -1).T, self.colors]
        columns += [] if self.extras is None else [self.extras]
        data = np.empty((len(self.rows), sum(each.shape[1] for each in columns)), np.float32)
        return np.concatenate(columns, axis=1, out=data)

    @cached_property
    def centres(self) -> Floats:
        """Returns the centres of the bounding spheres, as 3 x instances."""
        centre = np.append(self.mesh.centre, 1.0).astype(np.float32)
        centres: Floats = np.einsum("j,jkn->kn", centre, self.transforms).astype(np.float64)
        return centres

    @cached_property
    def radii(self) -> Floats:
        squares = np.einsum("jkn,jkn->jn", self.transforms[:3], self.transforms[:3])
        radii: Floats = np.sqrt(squares.max(axis=0), dtype=np.float64) * self.mesh.radius
        return radii

    def hull_points(self, instances: Indices | slice = slice(None)) -> Floats:
        """Returns the outermost points of the instances, in the world's coordinates."""
        transforms = self.transforms[..., instances].transpose(2, 0, 1)
        points: Floats = self.mesh.hull @ transforms[:, :3] + transforms[:, None, 3]
        return points.reshape(-1, 3)

    def min_height(self, limit: float) -> float:
        """Returns the height of the instances' lowest point, or `limit` if that is lower."""
        ys = self.transforms[:, 1]  # The Y of each axis, and of the origin.
        half_heights = self.mesh.half_size.astype(np.float32) @ np.abs(ys[:3])
        # Only instances whose bounds dip below the limit have their hulls tested. Without the
        # tolerance, rounding would add all those that rest exactly on it.
        low = self.centres[1] - np.minimum(half_heights, self.radii) * 0.9999 < limit
        if not low.any():
            return limit
        ys = ys.compress(low, axis=1)
        heights = self.mesh.hull.astype(np.float32) @ ys[:3]
        return float((heights.min(axis=0) + ys[3]).min(initial=limit))

    def subset(self, instances: Indices) -> "InstanceBatch":
        if len(instances) == len(self.rows):
            return self
        sensors = self.sensors
        return replace(
            self,
            rows=self.rows[instances],
            transforms=self.transforms.take(instances, axis=2),
            colors=self.colors.take(instances, axis=0),
            extras=None if self.extras is None else self.extras.take(instances, axis=0),
            sensors=None if sensors is None else lambda index: sensors(int(instances[index])),
        )

    def split_by_state(self, mirrored: Bools) -> Iterator["InstanceBatch"]:
        """Splits the batch by blending and by winding order, which one draw call cannot mix.

        An instance's state has bit 0 set if it is transparent, and bit 1 if it is mirrored.
        """
        states = (self.colors[:, 3] < 1).view(np.uint8) + 2 * mirrored.view(np.uint8)
        if self.mesh.submeshes and len(states) and not states.any():
            yield self
        elif self.mesh.submeshes:
            for state in np.flatnonzero(np.bincount(states)).tolist():
                subset = self.subset(np.flatnonzero(states == state))
                yield replace(subset, transparent=bool(state & 1), mirrored=bool(state & 2))

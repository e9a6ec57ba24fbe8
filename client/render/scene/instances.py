"""Instances of one figure, which are drawn in one call however many they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Bools, Floats, Floats32, Indices
from oris.client.render.scene.mesh import BakedMesh
from oris.scene.behaviour import NodeInfo

# The columns of an instance's extras.
EMISSIVE, GLOW, UV_MATRIX, UV_OFFSET = slice(0, 3), 3, slice(4, 8), slice(8, 10)
POSITION_FRAME, NORMAL_FRAME, VIDEO_PROGRESS = 10, 11, 12
DEFAULT_EXTRAS = np.array([0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0], np.float32)


class SensorInstance(NamedTuple):
    """An enabled sensor in one body's model, as it stands in this frame."""

    row: int
    part: int
    name: str
    actor: NodeInfo
    transform: Floats  # From its own coordinates to the world's.
    offset: Floats  # A drag sensor's. A rotation is a quaternion.
    wants_tracking: bool  # Whether the model has any use for where the user is, or points.


@dataclass(frozen=True, eq=False)
class InstanceBatch:
    mesh: BakedMesh
    rows: Indices  # The body that each belongs to.
    # 4 x 3 x instances: three axes and an origin. NumPy is several times quicker with the long
    # dimension last.
    transforms: Floats32
    colors: Floats32  # instances x 4, sRGB and opacity
    extras: Floats32 | None = None  # A row for each, if their looks can change.
    sensors: Callable[[int], tuple[SensorInstance, ...]] | None = None  # Those on an instance.
    transparent: bool = False
    mirrored: bool = False

    @cached_property
    def instance_data(self) -> Floats32:
        """Each frame, colour and extras in one row, as the GPU takes them."""
        columns = [self.transforms.reshape(12, -1).T, self.colors]
        rows = np.empty(
            (len(self.rows), 16 + len(DEFAULT_EXTRAS) * (self.extras is not None)), "f4"
        )
        return np.concatenate(columns if self.extras is None else [*columns, self.extras], 1, rows)

    @cached_property
    def centres(self) -> Floats:
        """3 x instances"""
        centre = np.append(self.mesh.centre, 1.0).astype(np.float32)
        centres: Floats = np.einsum("j,jkn->kn", centre, self.transforms).astype(np.float64)
        return centres

    @cached_property
    def radii(self) -> Floats:
        squares = np.einsum("jkn,jkn->jn", self.transforms[:3], self.transforms[:3])
        radii: Floats = np.sqrt(squares.max(axis=0), dtype=np.float64) * self.mesh.radius
        return radii

    def hull_points(self, chosen: Indices | slice = slice(None)) -> Floats:
        """The outermost points of the chosen instances."""
        frames = self.transforms[..., chosen].transpose(2, 0, 1)
        points: Floats = self.mesh.hull @ frames[:, :3] + frames[:, None, 3]
        return points.reshape(-1, 3)

    def min_height(self, ceiling: float) -> float:
        """The height of the lowest point, if that is below `ceiling`; otherwise `ceiling`."""
        rises = self.transforms[:, 1]
        drops = self.mesh.half_size.astype(np.float32) @ np.abs(rises[:3])
        # The slack keeps what stands on the floor from being looked at closely in every frame.
        low = self.centres[1] - np.minimum(drops, self.radii) * 0.9999 < ceiling
        if not low.any():
            return ceiling
        rises = rises.compress(low, axis=1)
        heights = self.mesh.hull.astype(np.float32) @ rises[:3]
        return float((heights.min(axis=0) + rises[3]).min(initial=ceiling))

    def subset(self, chosen: Indices) -> "InstanceBatch":
        if len(chosen) == len(self.rows):
            return self
        sensors = self.sensors
        return replace(
            self,
            rows=self.rows[chosen],
            transforms=self.transforms.take(chosen, axis=2),
            colors=self.colors.take(chosen, axis=0),
            extras=None if self.extras is None else self.extras.take(chosen, axis=0),
            sensors=None if sensors is None else lambda index: sensors(int(chosen[index])),
        )

    def split_by_state(self, mirrored: Bools) -> Iterator["InstanceBatch"]:
        """Into those that the GPU's switches let one call draw."""
        kinds = (self.colors[:, 3] < 1).view(np.uint8) + 2 * mirrored.view(np.uint8)
        if self.mesh.submeshes and len(kinds) and not kinds.any():
            yield self
        elif self.mesh.submeshes:
            for kind in np.flatnonzero(np.bincount(kinds)).tolist():
                alike = self.subset(np.flatnonzero(kinds == kind))
                yield replace(alike, transparent=bool(kind & 1), mirrored=bool(kind & 2))

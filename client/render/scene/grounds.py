"""This module turns each `Ground`, which is how a picture holds a `Layer`, into a textured quad."""

import numpy as np

from oris.client.render.scene.instances import InstanceBatch
from oris.client.render.scene.mesh import bake_mesh
from oris.protocol.picture import Ground
from oris.scene import geometry
from oris.scene.mesh import Material, Texture

_QUAD = geometry.polygons([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], [(0, 1, 2, 3)])
# The opacity is below 1 so that a partly clear colour scale is always blended, and never cut out.
_QUAD_MESH = bake_mesh(_QUAD, Material(diffuse=(1.0, 1.0, 1.0), opacity=0.999))


class GroundCache:
    """A ground cache makes a ground's texture again only when its levels or its colours change."""

    def __init__(self) -> None:
        self._cached: dict[int, tuple[Ground, InstanceBatch]] = {}  # By serial.

    def batches(self, grounds: tuple[Ground, ...]) -> list[InstanceBatch]:
        self._cached = {g.serial: (g, self._batch(g)) for g in grounds if g.levels.size}
        return [batch for _, batch in self._cached.values()]

    def _batch(self, ground: Ground) -> InstanceBatch:
        """Returns a quad that lies on the floor, with a texel for each of the ground's cells.

        A cell's level, from 0 to 255, picks a colour between the ground's `low` and `high`.
        """
        if ground.serial in self._cached:
            old, batch = self._cached[ground.serial]
            same_colors = (old.low, old.high) == (ground.low, ground.high)
            if same_colors and np.array_equal(old.levels, ground.levels):
                return batch
        palette = np.round(np.linspace(ground.low, ground.high, 256).clip(0, 1) * 255)
        texture = Texture(palette.astype(np.uint8)[ground.levels], repeat=(False, False))
        depth, width = ground.levels.shape
        transform = (width, 0, 0), (0, 0, -depth), (0, 1, 0), (0, 0, 0)  # Y turns to -Z.
        return InstanceBatch(
            _QUAD_MESH.with_texture(texture),
            rows=np.array([-1]),  # A ground belongs to no body.
            transforms=np.array(transform, np.float32)[..., None],
            colors=np.ones((1, 4), np.float32),
        )

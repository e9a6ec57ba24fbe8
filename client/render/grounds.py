"""Lays each `Ground` out as a textured sheet."""

import numpy as np

from oris.client.render.figure import bake_mesh
from oris.client.render.troupe import Troupe
from oris.protocol.picture import Ground
from oris.scene import transforms
from oris.scene.mesh import Material, Mesh, Texture

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
_SHEET = Mesh(
    positions=_CORNERS @ np.array([(1, 0, 0), (0, 0, -1)], np.float32),
    indices=np.array([(0, 1, 2), (0, 2, 3)], np.uint32),
    normals=np.tile(np.array([0, 1, 0], np.float32), (4, 1)),
    uvs=_CORNERS,
    double_sided=True,
)
# Not quite opaque, so that a partly clear colour scale is always blended and never cut out.
_FIGURE = bake_mesh(_SHEET, Material(diffuse=(1.0, 1.0, 1.0), opacity=0.999))


class Sheets:
    """Colours a ground again only when its levels or its scale have changed."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[Ground, Troupe]] = {}

    def lay(self, grounds: tuple[Ground, ...]) -> list[Troupe]:
        self._made = {
            each.serial: (each, self._sheet(each)) for each in grounds if each.levels.size
        }
        return [sheet for _, sheet in self._made.values()]

    def _sheet(self, ground: Ground) -> Troupe:
        if ground.serial in self._made:
            old, sheet = self._made[ground.serial]
            same_scale = (old.low, old.high) == (ground.low, ground.high)
            if same_scale and np.array_equal(old.levels, ground.levels):
                return sheet
        palette = np.round(np.linspace(ground.low, ground.high, 256).clip(0, 1) * 255)
        texture = Texture(palette.astype(np.uint8)[ground.levels], repeat=(False, False))
        deep, wide = ground.levels.shape
        return Troupe(
            _FIGURE.dressed(texture),
            rows=np.array([-1]),
            frames=transforms.scaling((wide, 1, deep))[:, :3, None].astype(np.float32),
            colors=np.ones((1, 4), np.float32),
        )

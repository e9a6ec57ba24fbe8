"""The part of the scene that the sun's shadow map covers."""

import math
from dataclasses import dataclass

import numpy as np

from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.scene import transforms

_CLIP_TO_MAP = transforms.scaling((0.5, 0.5, 0.5)) @ transforms.translation((0.5, 0.5, 0.5))
_RADIUS_PER_FOCUS = 7  # The map's radius, in distances to the camera's subject.


@dataclass(frozen=True)
class ShadowView:
    view_projection: Floats
    size: int  # The map's side, in texels.
    texel_size: float  # A texel's side, in metres.

    @property
    def to_map(self) -> Floats:
        return self.view_projection @ _CLIP_TO_MAP


def fit_shadow_view(scene: Scene, camera: Camera, map_size: int) -> ShadowView:
    """Covers the whole scene, or as much of it as lies near the camera's subject."""
    view = transforms.look_at((0, 0, 0), -scene.daylight.sun, (0, 1, 0))
    middle, extent = scene.bounding_sphere
    centre, radius = middle, extent * 1.12  # Shadows fade at the map's edge.
    if (reach := camera.focus * _RADIUS_PER_FOCUS) < radius:
        centre, radius = camera.eye + camera.axes[2] * reach * 0.6, reach

    # Edges would crawl if the map changed size, or moved by part of a texel, from frame to frame.
    radius = 2 ** (math.ceil(math.log2(radius) * 4) / 4)
    texel = 2 * radius / map_size
    x, y, _ = np.round(transforms.apply(view, centre) / texel) * texel
    depth = -transforms.apply(view, middle)[2]
    box = x - radius, x + radius, y - radius, y + radius, depth - extent * 1.1, depth + extent * 1.1
    return ShadowView(view @ transforms.orthographic(*box), map_size, texel)

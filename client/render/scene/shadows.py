"""This module fits the sun's shadow map to the part of the scene that matters to a camera."""

import math
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.scene import transforms

_CLIP_TO_MAP = transforms.scaling((0.5, 0.5, 0.5)) @ transforms.translation((0.5, 0.5, 0.5))
_RADIUS_PER_FOCUS = 7  # The map's greatest radius, in distances to the camera's subject.


class ShadowView(NamedTuple):
    """A shadow view is the orthographic view from the sun that the shadow map is drawn with."""

    view_projection: Floats
    to_map: Floats  # Maps the world to the shadow map's texture coordinates and depth.
    texel_size: tuple[float, float]  # A texel's side in metres, and in texture coordinates.


def fit_shadow_view(scene: Scene, camera: Camera, map_size: int) -> ShadowView:
    """Covers the whole scene, or as much of it as lies near the camera's subject."""
    view = transforms.look_at((0, 0, 0), -scene.daylight.sun_direction, (0, 1, 0))
    middle, extent = scene.bounding_sphere
    centre, radius = middle, extent * 1.12  # Shadows fade out at the map's edge.
    if (max_radius := camera.focus * _RADIUS_PER_FOCUS) < radius:
        centre, radius = camera.eye + camera.axes[2] * max_radius * 0.6, max_radius

    # The size goes in steps and the centre snaps to texels, or shadows' edges would shimmer.
    radius = 2 ** (math.ceil(math.log2(radius) * 4) / 4)  # Four steps for each doubling.
    texel = 2 * radius / map_size
    x, y, _ = np.round(transforms.apply(view, centre) / texel) * texel
    depth = -transforms.apply(view, middle)[2]
    box = x - radius, x + radius, y - radius, y + radius, depth - extent * 1.1, depth + extent * 1.1
    view_projection = view @ transforms.orthographic(*box)
    return ShadowView(view_projection, view_projection @ _CLIP_TO_MAP, (texel, 1 / map_size))

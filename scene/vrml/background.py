"""This module converts a Background node to a sky, with one gradient for the sky and the ground."""

import numpy as np

from oris.scene.colors import rgb
from oris.scene.faces import Floats
from oris.scene.images import ImageLoader
from oris.scene.mesh import Sky
from oris.scene.vrml.graph import VrmlNode

_PANORAMA = ("rightUrl", "leftUrl", "topUrl", "bottomUrl", "backUrl", "frontUrl")
_EDGE = 1e-4  # Radians over which the sky gives way to the ground.


def sky_of(node: VrmlNode, images: ImageLoader) -> Sky:
    panorama = tuple(images.first_usable(*node.strings(side)) for side in _PANORAMA)
    sky = _gradient(node, "sky") or [(0.0, np.zeros(3))]
    ground = [(np.pi - angle, color) for angle, color in reversed(_gradient(node, "ground"))]
    # The ground reaches up to its last angle, so one colour with no angle covers nothing.
    if len(ground) < 2:
        stops = [*sky, (np.pi, sky[-1][1])] if sky[-1][0] < np.pi else sky
    else:
        horizon = max(ground[0][0] - _EDGE, 0.0)
        angles, colors = zip(*sky, strict=True)
        last = np.array([np.interp(horizon, angles, channel) for channel in np.transpose(colors)])
        stops = [*(stop for stop in sky if stop[0] < horizon), (horizon, last), *ground]
    return Sky(
        tuple(float(angle) for angle, _ in stops),
        tuple(rgb(color) for _, color in stops),
        panorama if any(panorama) else (),
    )


def _gradient(node: VrmlNode, part: str) -> list[tuple[float, Floats]]:
    """Returns the stops of the "sky" or the "ground", as (angle, colour).

    Angles count from the zenith or the nadir, where the first colour lies, and never fall.
    """
    angles = np.maximum.accumulate(np.clip([0, *node.floats(f"{part}Angle")], 0, np.pi))
    return list(zip(angles, node.floats(f"{part}Color"), strict=False))

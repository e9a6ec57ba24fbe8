"""How loud a sound is where it is heard."""

import numpy as np

from oris.client.render.arrays import Floats
from oris.scene.transforms import dots, unit

_FULL_VOLUME = 0.1  # Of its reach, within which a program's sound is as loud as it gets.
_OUTER_DECIBELS = -20.0
_EPSILON = 1e-12


def distance_gain(distances: Floats, reaches: Floats | float) -> Floats:
    """A program's sound: as in open air it halves with twice the distance, but it also ends."""
    fractions = distances / np.maximum(reaches, _EPSILON)
    gains: Floats = (
        _FULL_VOLUME / np.maximum(fractions, _FULL_VOLUME) * (1 - fractions.clip(0, 1) ** 4)
    )
    return gains


def ellipsoid_gain(
    offsets: Floats, directions: Floats, inner: tuple[Floats, Floats], outer: tuple[Floats, Floats]
) -> Floats:
    """VRML97's Sound: full in the inner one, down to -20 dB at the outer, and silent beyond.

    `offsets` go from each sound to the listener, and an ellipsoid is its front and its back.
    """
    distances = np.linalg.norm(offsets, axis=-1)
    cosines = dots(unit(offsets), unit(directions)).clip(-1, 1)
    near, far = _radii(*inner, cosines), _radii(*outer, cosines)
    fractions = ((distances - near) / np.maximum(far - near, _EPSILON)).clip(0, 1)
    return np.where(distances <= far, 10 ** (_OUTER_DECIBELS * fractions / 20), 0.0)


def _radii(fronts: Floats, backs: Floats, cosines: Floats) -> Floats:
    """From the focus to the surface: an ellipse's polar equation."""
    front, back = np.maximum(fronts, _EPSILON), np.maximum(backs, _EPSILON)
    radii: Floats = 2 * front * back / (front * (1 - cosines) + back * (1 + cosines))
    return radii

"""This module computes distance attenuation: the gain of a sound where the listener is."""

import numpy as np

from oris.client.render.arrays import Floats
from oris.scene.transforms import dots, unit

_FULL_VOLUME = 0.1  # A program's sound is at full volume within this fraction of its reach.
_OUTER_DECIBELS = -20.0  # VRML97 gives a Sound node this gain at its outer ellipsoid.
_EPSILON = 1e-12  # It guards against a division by zero.


def distance_gain(distances: Floats, reaches: Floats | float) -> Floats:
    """Returns the gain of a program's sound: inverse distance, faded to zero at its reach."""
    fractions = distances / np.maximum(reaches, _EPSILON)
    fade = 1 - fractions.clip(0, 1) ** 4  # The high power leaves all but the edge unfaded.
    gains: Floats = _FULL_VOLUME / np.maximum(fractions, _FULL_VOLUME) * fade
    return gains


def ellipsoid_gain(
    offsets: Floats, directions: Floats, inner: tuple[Floats, Floats], outer: tuple[Floats, Floats]
) -> Floats:
    """Returns the gain of a VRML97 Sound node.

    The gain is full in the inner ellipsoid, falls to -20 dB at the outer one, and is zero beyond.
    `offsets` go from each sound to the listener. An ellipsoid is given as its front and back
    distances.
    """
    distances = np.linalg.norm(offsets, axis=-1)
    cosines = dots(unit(offsets), unit(directions)).clip(-1, 1)
    near, far = _radii(*inner, cosines), _radii(*outer, cosines)
    fractions = ((distances - near) / np.maximum(far - near, _EPSILON)).clip(0, 1)
    return np.where(distances <= far, 10 ** (_OUTER_DECIBELS * fractions / 20), 0.0)


def _radii(fronts: Floats, backs: Floats, cosines: Floats) -> Floats:
    """Returns the distances from an ellipsoid's focus to its surface, by the polar equation."""
    front, back = np.maximum(fronts, _EPSILON), np.maximum(backs, _EPSILON)
    radii: Floats = 2 * front * back / (front * (1 - cosines) + back * (1 + cosines))
    return radii

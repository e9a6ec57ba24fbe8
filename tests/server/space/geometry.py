"""This module is reference geometry for the tests, which shares no code with the engine's."""

import numpy as np


def rotation(yaw, pitch=0.0, roll=0.0):
    (cy, cp, cr), (sy, sp, sr) = np.cos([yaw, pitch, roll]), np.sin([yaw, pitch, roll])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    about_z = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return about_y @ about_x @ about_z


def set_space(space):
    """Returns the text that sets a (width, height, wrap), or none for the endless plane."""
    return f"execute {{ setSpace{str(space).lower()}; }}" if space else ""

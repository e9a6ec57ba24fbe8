"""This module quantises a picture's columns to integers, whose deltas are exact and never drift.

A pose is x, y, z, yaw, pitch and roll. A look is scale, red, green, blue, opacity and shape. Both
are indexed as [column, row]. A code is the integer that stands for a length or an angle. A scale is
sent as the bits of its 32-bit float.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from oris.protocol.codec.tables import Integers
from oris.protocol.picture import Picture

Floats: TypeAlias = NDArray[np.float64]

POSE_COLUMNS = 6
LOOK_COLUMNS = 6
UNITS_PER_METRE = 1024
UNITS_PER_TURN = 1 << 14

# At 2^42 m floats are themselves one unit apart. From there on a code counts floats, not units,
# so every finite coordinate has one.
_FAR = 2.0**42
_FAR_CODE = int(_FAR * UNITS_PER_METRE)
_FAR_BIAS = int(np.float64(_FAR).view(np.int64)) - _FAR_CODE  # A far float's bits minus its code.
_MAX_CODE = int(np.finfo(np.float64).max.view(np.int64)) - _FAR_BIAS
_MAX_SCALE = float(np.finfo(np.float32).max)


def poses_of(picture: Picture) -> Integers:
    with np.errstate(all="ignore"):  # A free row may hold anything.
        poses = np.vstack([_lengths(picture.positions.T), _angles(picture.orientations.T)])
    poses[:, picture.serials == 0] = 0
    return wrap_angles(np.ascontiguousarray(poses))


def looks_of(picture: Picture) -> Integers:
    looks = np.empty((LOOK_COLUMNS, len(picture.serials)), np.int64)
    looks[0] = picture.scales.clip(-_MAX_SCALE, _MAX_SCALE).astype(np.float32).view(np.int32)
    looks[1:5] = picture.colors.T
    looks[5] = picture.shape_ids
    looks[:, picture.serials == 0] = 0
    return looks


def wrap_angles(poses: Integers) -> Integers:
    """Wraps the angles of poses, or of their differences, to within half a turn, in place."""
    half = UNITS_PER_TURN // 2
    angles = poses[3:]  # This is a view, so the lines below change `poses`.
    angles += half
    angles &= UNITS_PER_TURN - 1  # It is the remainder, since a turn is a power of two.
    angles -= half
    return poses


def positions_of(poses: Integers) -> Floats:
    codes = poses[:3].T.clip(-_MAX_CODE, _MAX_CODE)
    metres: Floats = np.ascontiguousarray(codes / UNITS_PER_METRE)
    far = np.abs(codes) > _FAR_CODE
    if far.any():
        metres[far] = np.copysign((np.abs(codes[far]) + _FAR_BIAS).view(np.float64), codes[far])
    return metres


def orientations_of(poses: Integers) -> Floats:
    """Returns the quaternions for yaw about Y, then pitch and roll about the body's X and Z."""
    halves = poses[3:] * (np.pi / UNITS_PER_TURN)
    (cy, cp, cr), (sy, sp, sr) = np.cos(halves), np.sin(halves)  # Of yaw, pitch and roll.
    x = cy * sp * cr + sy * cp * sr
    y = sy * cp * cr - cy * sp * sr
    z = cy * cp * sr - sy * sp * cr
    w = cy * cp * cr + sy * sp * sr
    return np.column_stack([x, y, z, w])


def scales_of(looks: Integers) -> Floats:
    scales: Floats = np.nan_to_num(looks[0].astype(np.int32).view(np.float32)).astype(np.float64)
    return scales


def colors_of(looks: Integers) -> NDArray[np.uint8]:
    return looks[1:5].T.astype(np.uint8, order="C")


def shape_ids_of(looks: Integers) -> Integers:
    return np.array(looks[5])


def _lengths(metres: Floats) -> Integers:
    codes: Integers = np.rint(metres * UNITS_PER_METRE).astype(np.int64)
    far = np.abs(metres) > _FAR
    if far.any():
        magnitudes = np.abs(metres[far]).view(np.int64) - _FAR_BIAS
        codes[far] = np.where(metres[far] < 0, -magnitudes, magnitudes)
    return codes


def _angles(quaternions: Floats) -> Integers:
    """Returns quantised Euler angles, of which a walker changes only one and most fliers two.

    They therefore compress better than a quaternion's components. Going through the half sum and
    half difference of yaw and roll stays accurate when the body points straight up or down, where
    only one of the two matters.
    """
    x, y, z, w = quaternions
    sum_sin, sum_cos, difference_sin, difference_cos = y + z, w - x, y - z, w + x
    half_sum = np.arctan2(sum_sin, sum_cos)
    half_difference = np.arctan2(difference_sin, difference_cos)
    rise = np.sqrt(difference_sin**2 + difference_cos**2)
    fall = np.sqrt(sum_sin**2 + sum_cos**2)
    pitch = 2 * np.arctan2(rise, fall) - np.pi / 2
    radians = np.stack([half_sum + half_difference, pitch, half_sum - half_difference])
    codes: Integers = np.rint(radians * (UNITS_PER_TURN / (2 * np.pi))).astype(np.int64)
    return codes

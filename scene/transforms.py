"""This module builds right-handed 4 x 4 matrices, and does arithmetic on vectors and quaternions.

Vectors are rows, as in `point @ model @ view @ projection`. Quaternions are xyzw, and angles are in
radians. Only this module imports pyrr, because pyrr silently gives zeros for integers, NaN for zero
vectors, and the inverse rotation for a quaternion.
"""

import math
import warnings
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix: TypeAlias = NDArray[np.float64]
Column: TypeAlias = NDArray[np.floating[Any]]


def translation(offset: ArrayLike) -> Matrix:
    matrix = np.eye(4)
    matrix[3, :3] = _floats(offset)[:3]
    return matrix


def scaling(factors: ArrayLike) -> Matrix:
    return np.diag([*_floats(factors)[:3], 1.0])


def rotation(axis: ArrayLike, angle: float) -> Matrix:
    """Returns a counter-clockwise rotation, seen from the axis's tip. A zero axis does not turn."""
    matrix, direction = np.eye(4), _floats(axis)
    if angle != 0 and direction @ direction != 0:  # This is Rodrigues' formula.
        direction = direction / np.sqrt(np.sum(direction * direction))
        (x, y, z), cosine = direction * np.sin(float(angle)), np.cos(float(angle))
        matrix[:3, :3] = np.outer(direction, direction) * (1 - cosine)
        matrix[:3, :3] += [[cosine, z, -y], [-z, cosine, x], [y, -x, cosine]]
    return matrix


def from_quaternion(quaternion: ArrayLike) -> Matrix:
    return _floats(matrices([(0, 0, 0)], _floats(quaternion)[None], [(1, 1, 1)])[0])


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike) -> Matrix:
    """Returns the view matrix, looking down -Z. It stays finite when the view is along `up`."""
    origin, upward = _floats(eye), unit(up)
    forward = unit(_floats(target) - origin)
    if not forward.any():
        forward = np.array([0.0, 0.0, -1.0])
    if np.linalg.norm(np.cross(forward, upward)) < 1e-9:
        upward = -np.roll(np.eye(3)[np.abs(forward).argmax()], 1)  # Any other axis will do.
    return _floats(_matrix44().create_look_at(origin, origin + forward, upward))


def perspective(fov_y_radians: float, aspect: float, near: float, far: float) -> Matrix:
    degrees = math.degrees(fov_y_radians)
    return _floats(
        _matrix44().create_perspective_projection(degrees, aspect, near, far, np.float64)
    )


def orthographic(
    left: float, right: float, bottom: float, top: float, near: float, far: float
) -> Matrix:
    box = left, right, bottom, top, near, far
    return _floats(_matrix44().create_orthogonal_projection(*box, np.float64))


def apply(matrix: Matrix, points: ArrayLike) -> NDArray[np.float64]:
    """Transforms N x 3 points, dividing by w if the matrix is a projection."""
    moved = _floats(points) @ matrix[:3] + matrix[3]
    return _floats(moved[..., :3] / moved[..., 3:])


def rotations(quaternions: ArrayLike) -> Matrix:
    """Converts ... x 4 quaternions to ... x 3 x 3 matrices. A zero quaternion does not turn."""
    x, y, z, w = np.moveaxis(unit(quaternions), -1, 0)
    return np.moveaxis(np.array(rotation_rows(x, y, z, w)), (0, 1), (-2, -1))


def rotation_rows(x: Column, y: Column, z: Column, w: Column) -> list[list[Column]]:
    """Returns the rotation matrix's rows for unit quaternions, in the precision of the input."""
    xx, yy, zz, xy, xz, yz = x * x, y * y, z * z, x * y, x * z, y * z
    xw, yw, zw = x * w, y * w, z * w
    return [
        [1 - 2 * (yy + zz), 2 * (xy + zw), 2 * (xz - yw)],
        [2 * (xy - zw), 1 - 2 * (xx + zz), 2 * (yz + xw)],
        [2 * (xz + yw), 2 * (yz - xw), 1 - 2 * (xx + yy)],
    ]


def matrices(positions: ArrayLike, quaternions: ArrayLike, scales: ArrayLike) -> Matrix:
    """Returns N matrices that scale, rotate and then translate. A zero quaternion does not turn."""
    linear = rotations(quaternions)
    result = np.zeros((len(linear), 4, 4))
    result[:, :3, :3] = linear * _floats(scales)[..., None]
    result[:, 3, :3] = positions
    result[:, 3, 3] = 1
    return result


def quaternions_of(axis_angles: ArrayLike) -> NDArray[np.float64]:
    """Converts rows of an axis and an angle to quaternions. A zero axis does not turn."""
    axes, halves = unit(_floats(axis_angles)[..., :3]), _floats(axis_angles)[..., 3:] / 2
    halves = halves * axes.any(axis=-1, keepdims=True)
    return np.concatenate([axes * np.sin(halves), np.cos(halves)], axis=-1)


def axis_and_angle(turn: Matrix) -> tuple[float, float, float, float]:
    """Returns the axis and the angle of the rotation in a matrix that does not scale."""
    turn = turn[:3, :3]
    # The axis is the null vector of R - I, which is well defined even at half a turn.
    axis = np.linalg.svd(turn - np.eye(3))[2][-1]
    sine = axis @ (turn - turn.T)[[1, 2, 0], [2, 0, 1]] / 2  # R - R.T holds 2 * sine * axis.
    x, y, z = axis.tolist()
    return x, y, z, math.atan2(sine, (np.trace(turn) - 1) / 2)


def nlerp(a: ArrayLike, b: ArrayLike, t: ArrayLike) -> NDArray[np.float64]:
    """Blends quaternions linearly along the shorter arc, and normalises the result.

    `t` is one number, or one for each row.
    """
    start, end, share = _floats(a), _floats(b), _floats(t)[..., None]
    end = np.where((start * end).sum(axis=-1, keepdims=True) < 0, -end, end)
    return unit(start + (end - start) * share)


def dots(left: Column, right: Column) -> NDArray[np.float64]:
    """Returns the dot product of each pair of rows."""
    products: NDArray[np.float64] = np.einsum("ij,ij->i", left, right)
    return products


def unit(vectors: ArrayLike) -> NDArray[np.float64]:
    """Scales vectors along the last axis to length 1. Zero stays zero."""
    values = _floats(vectors)
    lengths = np.sqrt(np.einsum("...i,...i->...", values, values))[..., None]
    return _floats(values / np.where(lengths > 0, lengths, 1))


@cache
def _matrix44() -> Any:
    """Returns pyrr's module of matrices, which is slow to import, and which only cameras need."""
    with warnings.catch_warnings():
        # Its docstrings have escapes that Python 3.12 warns of, when it compiles them.
        warnings.simplefilter("ignore", SyntaxWarning)
        from pyrr import matrix44
    return matrix44


def _floats(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values, dtype=np.float64)

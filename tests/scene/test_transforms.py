from math import pi

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oris.scene import transforms as t


def close(actual, expected):
    assert_allclose(actual, expected, atol=1e-9)


def test_a_quarter_turn_about_y_takes_x_to_minus_z_even_from_integers():
    close(t.apply(t.rotation([0, 1, 0], pi / 2), [[1, 0, 0]]), [[0, 0, -1]])
    close(t.apply(t.from_quaternion([0, 1, 0, 1]), [[1, 0, 0]]), [[0, 0, -1]])


def test_zero_axes_and_quaternions_do_not_turn():
    close(t.rotation([0, 0, 0], 1), np.eye(4))
    close(t.from_quaternion([0, 0, 0, 0]), np.eye(4))


def test_batched_matrices_scale_then_turn_then_move():
    random = np.random.default_rng(1)
    positions, axes, scales = random.normal(size=(3, 20, 3))
    angles = random.uniform(-pi, pi, (20, 1))
    quaternions = np.hstack([t.unit(axes) * np.sin(angles / 2), np.cos(angles / 2)])
    one_by_one = [
        t.scaling(scale) @ t.rotation(axis, angle) @ t.translation(position)
        for position, axis, (angle,), scale in zip(positions, axes, angles, scales, strict=True)
    ]
    close(t.matrices(positions, quaternions, scales), one_by_one)


def test_an_empty_batch_gives_no_matrices():
    assert t.matrices(np.empty((0, 3)), np.empty((0, 4)), np.empty((0, 3))).shape == (0, 4, 4)


def test_a_view_puts_the_target_down_minus_z():
    view = t.look_at([5, 0, 0], [0, 0, 0], [0, 1, 0])
    close(t.apply(view, [[0, 0, 0], [5, 1, 0], [5, 0, -1]]), [[0, 0, -5], [0, 1, 0], [1, 0, 0]])


@pytest.mark.parametrize("eye", [(0, 5, 0), (0, -5, 0), (0, 0, 0)])
def test_a_view_along_up_is_still_rigid(eye):
    view = t.look_at(eye, [0, 0, 0], [0, 1, 0])
    close(view[:3, :3] @ view[:3, :3].T, np.eye(3))
    close(t.apply(view, [[0, 0, 0]]), [[0, 0, -abs(eye[1])]])


def test_projections_map_their_volume_to_the_unit_cube():
    corners = [[1, 1, -1], [-1, -1, 1]]
    close(t.apply(t.perspective(pi / 2, 2, 1, 10), [[2, 1, -1], [-20, -10, -10]]), corners)
    close(t.apply(t.orthographic(0, 4, 0, 2, 1, 10), [[4, 2, -1], [0, 0, -10]]), corners)


def test_blending_takes_the_shorter_arc():
    start, quarter = np.array([0, 0, 0, 1]), t.unit([0, 1, 0, 1])
    eighth = [0, np.sin(pi / 8), 0, np.cos(pi / 8)]
    blended = t.nlerp([start] * 3, [quarter, -quarter, -start], 0.5)
    close(blended, [eighth, eighth, start])
    close(t.nlerp([start] * 2, [quarter] * 2, [0, 1]), [start, quarter])

from math import pi, sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oris.scene import geometry, measure
from oris.scene.mesh import Material, ModelPiece
from oris.scene.model import Model
from oris.scene.transforms import translation


def summary(mesh):
    return measure.summary(Model([ModelPiece(mesh, Material(), np.eye(4))]))


@pytest.mark.parametrize(
    ("mesh", "half_size", "area"),
    [
        (geometry.box(2, 4, 6), (1, 2, 3), 88),
        (geometry.sphere(2), (2, 2, 2), 16 * pi),
        (geometry.cylinder(1, 4), (1, 2, 1), 10 * pi),
        (geometry.cone(1, 4), (1, 2, 1), pi * (1 + sqrt(17))),
    ],
)
def test_primitives_are_centred_and_face_outward(mesh, half_size, area, fronts):
    assert summary(mesh)["area"] == pytest.approx(area, rel=0.01)
    assert_allclose(summary(mesh)["bounds"], [np.negative(half_size), half_size])
    assert ((fronts(mesh) * mesh.positions[mesh.indices].mean(axis=1)).sum(axis=1) > 0).all()
    assert ((fronts(mesh)[:, None] * mesh.normals[mesh.indices]).sum(axis=2) > 0.95).all()


@pytest.mark.parametrize(
    "mesh",
    [geometry.box(1, 1, 1), geometry.sphere(1), geometry.cylinder(1, 1), geometry.cone(1, 1)],
)
def test_textures_on_primitives_are_never_mirrored(mesh):
    a, b, c = mesh.uvs[mesh.indices].transpose(1, 2, 0)
    assert ((b - a)[0] * (c - a)[1] - (b - a)[1] * (c - a)[0] > 0).all()


def test_a_spheres_texture_has_its_middle_at_the_front():
    mesh = geometry.sphere(1)
    assert_allclose(mesh.uvs[mesh.positions[:, 2].argmax()], (0.5, 0.5))


@pytest.mark.parametrize("seed", range(20))
def test_any_star_shaped_polygon_keeps_its_area_and_its_front(seed, fronts):
    random = np.random.default_rng(seed)
    angles, radii = np.linspace(0, 2 * pi, 12, endpoint=False), random.uniform(0.2, 1, 12)
    right, up, _ = np.linalg.qr(random.normal(size=(3, 3))).Q
    points = np.outer(radii * np.cos(angles), right) + np.outer(radii * np.sin(angles), up)
    mesh = geometry.polygons(points.tolist(), [range(12)])
    assert summary(mesh)["area"] == pytest.approx((radii * np.roll(radii, 1)).sum() / 4, rel=1e-5)
    assert_allclose(fronts(mesh), np.tile(np.cross(right, up), (10, 1)), atol=1e-3)
    assert mesh.double_sided


def test_a_repeated_point_does_not_hide_a_notch():
    points = [(0, 0, 0), (4, 0, 0), (1, 1, 0), (0, 4, 0)]
    assert summary(geometry.polygons(points, [(1, 2, 2, 3, 0)]))["area"] == pytest.approx(4)


def test_polygons_refuse_a_point_that_does_not_exist():
    with pytest.raises(ValueError, match="point 3, but there are 3 points"):
        geometry.polygons([(0, 0, 0)] * 3, [(0, 1, 3)])


def test_an_empty_model_has_an_empty_summary():
    assert summary(geometry.polygons([], [])) == {"triangles": 0, "area": 0, "bounds": None}
    assert measure.triangles(Model([])).shape == (0, 3, 3)


def test_triangles_are_in_the_models_space():
    model = Model([ModelPiece(geometry.box(2, 2, 2), Material(), translation((10, 0, 0)))])
    assert measure.triangles(model).shape == (12, 3, 3)
    assert set(measure.triangles(model)[..., 0].ravel()) == {9, 11}

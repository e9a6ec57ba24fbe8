"""These tests check the sizes and shapes that worlds rely on in the bundled models."""

from importlib import resources

import numpy as np
import pytest

from oris.client.render.scene.mesh import bake
from oris.scene.loading import load_model

FOLDER = resources.files("oris.assets") / "vrml"


def mesh_of(name):
    model = load_model(f"{name}.wrl", lambda file: (FOLDER / file).read_bytes())
    assert model.warnings == []
    return bake(model.pieces)


@pytest.mark.parametrize(
    ("name", "axis", "length", "most_triangles"),
    [("sheep", 2, 1.2, 200), ("bird", 0, 1.0, 20), ("dog", 2, 1.1, 600), ("avatar", 1, 1.75, 600)],
)
def test_a_creature_is_light_and_stands_on_its_origin(name, axis, length, most_triangles):
    mesh = mesh_of(name)
    assert np.ptp(mesh.hull[:, axis]) == pytest.approx(length, rel=0.08)
    assert mesh.hull[:, 1].min() == pytest.approx(0, abs=1e-3)
    assert len(mesh.triangles) <= most_triangles
    assert len(mesh.submeshes) == 1


def test_the_village_has_a_clear_meadow():
    village = mesh_of("village")
    assert len(village.submeshes) <= 10
    corners = village.triangles.reshape(-1, 3)
    raised = corners[corners[:, 1] > 0]
    assert np.hypot(raised[:, 0], raised[:, 2]).min() > 28

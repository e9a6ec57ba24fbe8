"""Gathers placed meshes into a model, and holds what `Piece` promises."""

import numpy as np

from oris.scene.errors import Place, SceneError
from oris.scene.geometry import mirrored
from oris.scene.limits import Allowance, Limits
from oris.scene.mesh import Material, Mesh, Piece
from oris.scene.transforms import Matrix, scaling

ELEMENTS = "triangles, line segments and points"

_MIRROR = scaling((-1, 1, 1))
_LARGEST = float(np.finfo(np.float32).max)


class Assembly:
    def __init__(self, limits: Limits) -> None:
        self.pieces: list[Piece] = []
        self._elements = Allowance(limits.elements, ELEMENTS)
        self._checked: set[Mesh] = set()
        self._mirrored: dict[Mesh, Mesh] = {}

    def add(self, mesh: Mesh, material: Material, transform: Matrix, place: Place) -> None:
        if not len(mesh.indices):
            return
        self._elements.spend(len(mesh.indices), place)
        if mesh not in self._checked and not np.isfinite(mesh.positions).all():
            raise SceneError(place, "a coordinate is too large, or not a number")
        self._checked.add(mesh)
        if not np.abs(transform).max() <= _LARGEST:
            raise SceneError(place, "a transform is too large, or not a number")
        if np.linalg.det(transform) < 0:
            if mesh not in self._mirrored:
                self._mirrored[mesh] = mirrored(mesh)
            mesh, transform = self._mirrored[mesh], _MIRROR @ transform
        self.pieces.append(Piece(mesh, material, transform))

"""This module collects the pieces of a model, checking each one against the limits."""

from functools import cache

import numpy as np

from oris.scene.errors import FileLocation, SceneError
from oris.scene.geometry import mirrored
from oris.scene.limits import MAX_FLOAT32, Limits, element_quota
from oris.scene.mesh import Mesh, ModelPiece
from oris.scene.transforms import scaling

_MIRROR = scaling((-1, 1, 1))


class ModelBuilder:
    """A model builder validates pieces, and moves any mirroring from a transform into its mesh."""

    def __init__(self, limits: Limits) -> None:
        self.pieces: list[ModelPiece] = []
        self._elements = element_quota(limits)
        self._checked: set[Mesh] = set()
        self._mirrored = cache(mirrored)

    def add(self, piece: ModelPiece, location: FileLocation) -> None:
        mesh, transform = piece.mesh, piece.transform
        if not len(mesh.indices):
            return
        self._elements.spend(len(mesh.indices), location)
        if mesh not in self._checked and not np.isfinite(mesh.positions).all():
            raise SceneError(location, "a coordinate is too large, or not a number")
        self._checked.add(mesh)
        if not np.abs(transform).max() <= MAX_FLOAT32:  # NaN fails this comparison too.
            raise SceneError(location, "a transform is too large, or not a number")
        if np.linalg.det(transform) < 0:
            mesh, transform = self._mirrored(mesh), _MIRROR @ transform
        self.pieces.append(ModelPiece(mesh, piece.material, transform))

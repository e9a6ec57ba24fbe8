"""This module measures a model's triangles, area and bounds, in the model's own space."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from oris.scene.mesh import ModelPiece
from oris.scene.model import Model
from oris.scene.transforms import apply


class Summary(TypedDict):
    """A summary is what `oris asset --json` prints about a model."""

    triangles: int
    area: float
    bounds: list[list[float]] | None


def triangles(model: Model) -> NDArray[np.float64]:
    """Returns the solid triangles, with the shape triangles x 3 corners x 3 coordinates."""
    solid = _surfaces(model.pieces if model.obstacles is None else model.obstacles)
    return np.concatenate([np.empty((0, 3, 3)), *map(_elements, solid)])


def bounds(model: Model) -> NDArray[np.float64] | None:
    """Returns the lowest and highest corners of the box round all triangles, lines and points."""
    extremes = []
    for piece in model.pieces:
        if len(points := _elements(piece).reshape(-1, 3)):
            extremes += [points.min(axis=0), points.max(axis=0)]
    return np.array([np.min(extremes, axis=0), np.max(extremes, axis=0)]) if extremes else None


def summary(model: Model) -> Summary:
    surfaces, box = _surfaces(model.pieces), bounds(model)
    return Summary(
        triangles=sum(len(piece.mesh.indices) for piece in surfaces),
        area=sum(map(_area, surfaces), 0.0),
        bounds=None if box is None else box.tolist(),
    )


def _surfaces(pieces: list[ModelPiece]) -> list[ModelPiece]:
    return [piece for piece in pieces if piece.mesh.kind == "triangles"]


def _elements(piece: ModelPiece) -> NDArray[np.float64]:
    """Returns the transformed corners of each of a piece's triangles, lines or points."""
    return apply(piece.transform, piece.mesh.positions)[piece.mesh.indices]


def _area(piece: ModelPiece) -> float:
    a, b, c = _elements(piece).transpose(1, 0, 2)
    return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)

"""This module builds meshes. As in VRML, a primitive is centred on the origin, along the Y axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from oris.scene.faces import Faces, Floats, Integers, grid_quads
from oris.scene.mesh import Mesh
from oris.scene.transforms import unit

SIDES = 32  # The default number of sides of a round shape.

_UP = np.array([0.0, 1.0, 0.0])

# The right and up directions on each side of a box, seen from outside.
_BOX_RIGHTS = np.array([(1, 0, 0), (-1, 0, 0), (0, 0, -1), (0, 0, 1), (1, 0, 0), (1, 0, 0)])
_BOX_UPS = np.array([(0, 1, 0), (0, 1, 0), (0, 1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)])
_BOX_NORMALS = np.cross(_BOX_RIGHTS, _BOX_UPS)
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def box(x: float, y: float, z: float) -> Mesh:
    corners = (_SQUARE - 0.5) @ np.stack([_BOX_RIGHTS, _BOX_UPS], 1) + _BOX_NORMALS[:, None] / 2
    return _mesh(
        corners * np.abs([x, y, z]),
        np.arange(24).reshape(6, 4)[:, [0, 1, 2, 0, 2, 3]],  # Two triangles for each of six sides.
        np.repeat(_BOX_NORMALS, 4, axis=0),
        np.tile(_SQUARE, (6, 1)),
    )


def sphere(radius: float, sides: int = SIDES) -> Mesh:
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, sides // 2 + 1)
    profile = np.column_stack([np.cos(latitudes), np.sin(latitudes)])
    profile[[0, -1], 0] = 0  # Rounding would leave the poles a tiny radius.
    return _lathe(profile * abs(radius), profile, sides)


def cylinder(
    radius: float,
    height: float,
    sides: int = SIDES,
    *,
    side: bool = True,
    top: bool = True,
    bottom: bool = True,
) -> Mesh:
    radius, half = abs(radius), abs(height) / 2
    wall = _lathe([(radius, -half), (radius, half)], [(1, 0), (1, 0)], sides)
    top_cap, bottom_cap = _cap(radius, half, 1, sides), _cap(radius, half, -1, sides)
    return _join([(wall, side), (top_cap, top), (bottom_cap, bottom)])


def cone(
    radius: float, height: float, sides: int = SIDES, *, side: bool = True, bottom: bool = True
) -> Mesh:
    radius, half = abs(radius), abs(height) / 2
    wall = _lathe([(radius, -half), (0, half)], unit([(2 * half, radius)] * 2), sides)
    return _join([(wall, side), (_cap(radius, half, -1, sides), bottom)])


def polygons(points: Sequence[Sequence[float]], faces: Sequence[Sequence[int]]) -> Mesh:
    """Builds flat-shaded, double-sided faces, which may be concave.

    Faces with fewer than 3 corners are left out. Raises ValueError if a face names a point that
    does not exist.
    """
    whole = [face for face in faces if len(face) >= 3]
    corners = [corner for face in whole for corner in face]
    if not corners:
        return _join([])
    for corner in (min(corners), max(corners)):
        if not 0 <= corner < len(points):
            raise ValueError(f"a face names point {corner}, but there are {len(points)} points")
    surface = Faces(np.array(points, float), np.array(corners), np.array([len(f) for f in whole]))
    return surface.mesh(surface.smooth_normals(0), surface.planar_uvs(), double_sided=True)


def lines_or_points(points: Floats, indices: Integers, colors: Floats | None) -> Mesh:
    """Builds line segments if each row of `indices` has two entries, and otherwise points."""
    return Mesh(
        points.astype(np.float32),
        indices.astype(np.uint32),
        colors=None if colors is None else colors.astype(np.float32),
        kind="lines" if indices.shape[1] == 2 else "points",
    )


def mirrored(mesh: Mesh) -> Mesh:
    """Returns the mesh reflected in X, with its front faces still pointing outward."""
    flip = np.array([-1, 1, 1], np.float32)
    return replace(
        mesh,
        positions=mesh.positions * flip,
        indices=np.ascontiguousarray(mesh.indices[:, ::-1]),
        normals=None if mesh.normals is None else mesh.normals * flip,
    )


def _ring(sides: int) -> Floats:
    """Returns a unit circle that starts at the back and runs counter-clockwise seen from above.

    VRML wraps textures that way.
    """
    angles = 2 * np.pi * (np.arange(sides + 1) % sides) / sides
    return np.column_stack([-np.sin(angles), 0 * angles, -np.cos(angles)])


def _lathe(profile: ArrayLike, normals: ArrayLike, sides: int) -> Mesh:
    """Revolves a profile of (radius, y) pairs about Y. The pairs and their normals run upward."""
    outline = np.asarray(profile, float)
    positions, turned_normals = (
        pairs[:, 0, None, None] * _ring(sides) + pairs[:, 1, None, None] * _UP
        for pairs in (outline, np.asarray(normals, float))
    )
    quads = grid_quads(len(outline), sides + 1)
    # Where the radius is zero, half of each quad has no area.
    lower = quads[np.repeat(outline[:-1, 0] > 0, sides)][:, [0, 1, 2]]
    upper = quads[np.repeat(outline[1:, 0] > 0, sides)][:, [0, 2, 3]]
    uvs = np.dstack(np.meshgrid(np.linspace(0, 1, sides + 1), np.linspace(0, 1, len(outline))))
    return _mesh(positions, np.concatenate([lower, upper]), turned_normals, uvs)


def _cap(radius: float, half_height: float, facing: int, sides: int) -> Mesh:
    """Returns a disc at the top, if `facing` is 1, or at the bottom, if it is -1."""
    ring = _ring(sides)[:-1][::facing]
    rim = np.arange(1, sides - 1)
    return _mesh(
        ring * radius + facing * half_height * _UP,
        np.column_stack([0 * rim, rim, rim + 1]),
        np.tile(facing * _UP, (sides, 1)),
        ring[:, [0, 2]] * (0.5, -0.5 * facing) + 0.5,
    )


def _join(parts: list[tuple[Mesh, bool]]) -> Mesh:
    """Merges the meshes whose flag is true.

    An empty mesh goes first, since NumPy cannot concatenate no arrays.
    """
    meshes = [_mesh([], [], [], []), *(mesh for mesh, wanted in parts if wanted)]
    offsets = np.cumsum([0, *(len(mesh.positions) for mesh in meshes[:-1])])
    return _mesh(
        np.concatenate([mesh.positions for mesh in meshes]),
        np.concatenate([mesh.indices + at for mesh, at in zip(meshes, offsets, strict=True)]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.uvs for mesh in meshes]),
    )


def _mesh(positions: ArrayLike, indices: ArrayLike, normals: ArrayLike, uvs: ArrayLike) -> Mesh:
    return Mesh(
        np.ascontiguousarray(positions, np.float32).reshape(-1, 3),
        np.ascontiguousarray(indices, np.uint32).reshape(-1, 3),
        np.ascontiguousarray(normals, np.float32).reshape(-1, 3),
        np.ascontiguousarray(uvs, np.float32).reshape(-1, 2),
    )

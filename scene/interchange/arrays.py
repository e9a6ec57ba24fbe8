"""This module converts the arrays that trimesh's loaders return into meshes."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oris.scene.colors import WHITE
from oris.scene.errors import FileLocation
from oris.scene.faces import Faces, Floats, Integers
from oris.scene.geometry import lines_or_points
from oris.scene.limits import check_concave_faces, element_quota
from oris.scene.mesh import Material, Mesh, ModelPiece
from oris.scene.reading import LoadContext
from oris.scene.transforms import unit

Loaded: TypeAlias = dict[str, Any]  # The arguments for a trimesh.Trimesh, Path3D or PointCloud.

_CREASE_ANGLE = 0.7  # In radians, for formats whose surfaces may be smooth but lack normals.


def piece_of(mesh: Mesh, material: Material) -> ModelPiece:
    """Makes an untransformed piece. Vertex colours and textures replace the diffuse colour."""
    is_colored = mesh.colors is not None or material.texture is not None
    diffuse = WHITE if is_colored else material.diffuse
    lit = mesh.kind == "triangles"
    return ModelPiece(mesh, replace(material, diffuse=diffuse, lit=lit), np.eye(4))


def geometries(loaded: Loaded) -> list[Loaded]:
    """Returns the geometries in a loader's result, which is either one or several by name."""
    return list(loaded["geometry"].values()) if "geometry" in loaded else [loaded]


def mesh_of(loaded: Loaded, location: FileLocation, context: LoadContext, *, smooth: bool) -> Mesh:
    """Builds a double-sided mesh from one geometry. `smooth` applies only if it has no normals."""
    points, visual = np.asarray(loaded["vertices"], np.float64), loaded.get("visual")
    attributes = getattr(visual, "vertex_attributes", {})
    colors = _rgba(attributes.get("color", loaded.get("vertex_colors")))
    if not len(loaded.get("faces", ())):
        return lines_or_points(points, _segments_or_points(loaded, len(points)), colors)
    rows = np.asarray(loaded["faces"], np.int64)
    check_vertices(rows, len(points))
    element_quota(context.limits).spend(rows.size - 2 * len(rows), location)  # In triangles.
    faces = Faces.regular(points, rows)
    check_concave_faces(faces, context.limits, location)
    given, uvs = loaded.get("vertex_normals"), getattr(visual, "uv", None)
    if colors is not None:
        colors = colors[faces.corners]
    elif (by_face := _rgba(loaded.get("face_colors"))) is not None and len(by_face) == len(rows):
        colors = by_face[faces.face_of]
    crease_angle = _CREASE_ANGLE if smooth else 0
    normals = faces.smooth_normals(crease_angle) if given is None else unit(given)[faces.corners]
    uvs = faces.planar_uvs() if uvs is None else np.asarray(uvs, np.float64)[faces.corners]
    return faces.mesh(normals, uvs, colors, double_sided=True)


def _segments_or_points(loaded: Loaded, count: int) -> Integers:
    """Returns the indices of a path or a point cloud. A surface with no faces gets none."""
    if not len(loaded.get("entities", ())):
        return np.arange(0 if "faces" in loaded else count)[:, None]
    segments: Integers = np.concatenate([line.nodes for line in loaded["entities"]])
    check_vertices(segments, count)
    return segments


def check_vertices(indices: Integers, count: int, first: int = 0) -> None:
    """Raises ValueError unless each index names one of `count` vertices, counted from `first`."""
    for index in (indices.min(), indices.max()):
        if not 0 <= index - first < count:
            raise ValueError(f"it uses vertex {index}, but has {count}, numbered from {first}")


def _rgba(colors: ArrayLike | None) -> Floats | None:
    """Scales colours to RGBA from 0 to 1.

    Integers count up to 255 or 65535, and floats to 1, though some scanners write floats up to 255.
    """
    if colors is None:
        return None
    values = np.asarray(colors)
    if values.dtype.kind == "f":
        full = 255 if values.max() > 2 else 1
    else:
        full = 65535 if values.dtype == np.uint16 else 255
    rgba = np.ones((len(values), 4))
    rgba[:, : values.shape[1]] = (values / full).clip(0, 1)
    return rgba

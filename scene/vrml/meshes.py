"""This module converts VRML's geometry nodes to meshes."""

import numpy as np

from oris.scene import geometry
from oris.scene.errors import SceneError
from oris.scene.faces import Faces, Floats, grid_quads
from oris.scene.limits import check_concave_faces, element_quota
from oris.scene.mesh import Mesh
from oris.scene.reading import LoadContext
from oris.scene.transforms import unit
from oris.scene.vrml.bindings import IndexRuns, bind, bind_colors, check_indices, field_values
from oris.scene.vrml.extrusion import extrude
from oris.scene.vrml.graph import VrmlNode

GEOMETRY_KINDS = frozenset(
    {"Box", "Cone", "Cylinder", "Sphere", "Text"}
    | {"ElevationGrid", "Extrusion", "IndexedFaceSet", "IndexedLineSet", "PointSet"}
)


class MeshBuilder:
    """A mesh builder makes one mesh for each geometry node, and charges it to the element quota."""

    def __init__(self, context: LoadContext, *, welded: bool = True) -> None:
        self._context = context
        self._welded = welded
        self._elements = element_quota(context.limits)
        self._built: dict[VrmlNode, Mesh | None] = {}
        self._primitives: dict[tuple[object, ...], Mesh] = {}

    def of(self, node: VrmlNode) -> Mesh | None:
        if node not in self._built:
            self._built[node] = self._build(node)
        return self._built[node]

    def _build(self, node: VrmlNode) -> Mesh | None:
        match node.kind:
            case "IndexedFaceSet":
                return self._face_set(node)
            case "IndexedLineSet":
                return self._line_set(node)
            case "PointSet":
                return self._point_set(node)
            case "ElevationGrid":
                return self._elevation_grid(node)
            case "Extrusion":
                return self._extrusion(node)
            case "Text":
                from oris.scene.vrml.text import text_mesh  # Fonts are slow to import.

                return text_mesh(node, self._context, self._elements)
        # Equal primitives share a mesh, so that they can be drawn as instances.
        key = (node.kind, *(np.array(node.value(name)).tobytes() for name in node.type.defaults))
        if key not in self._primitives:
            self._primitives[key] = _primitive(node)
        return self._primitives[key]

    def _face_set(self, node: VrmlNode) -> Mesh | None:
        if (indexed := self._indexed(node, shortest=3)) is None:
            return None
        points, runs = indexed
        faces = Faces(points, runs.points, runs.sizes)
        uvs = bind(node, "texCoord", runs, self._context)
        return self._surface(node, faces, faces.planar_uvs() if uvs is None else uvs, runs)

    def _line_set(self, node: VrmlNode) -> Mesh | None:
        if (indexed := self._indexed(node, shortest=2)) is None:
            return None
        points, runs = indexed
        firsts = np.flatnonzero(runs.numbers[:-1] == runs.numbers[1:])  # All but each line's last.
        segments = np.column_stack([firsts, firsts + 1])
        colors = bind_colors(node, runs, self._context)
        return geometry.lines_or_points(points[runs.points], segments, colors)

    def _point_set(self, node: VrmlNode) -> Mesh | None:
        points = field_values(node, "coord", self._context)
        if points is None:
            return None
        self._elements.spend(len(points), node.location)
        each = np.arange(len(points))
        colors = bind_colors(node, IndexRuns(each, each, each, np.ones_like(each)), self._context)
        return geometry.lines_or_points(points, each[:, None], colors)

    def _elevation_grid(self, node: VrmlNode) -> Mesh | None:
        columns, rows = int(node.number("xDimension")), int(node.number("zDimension"))
        heights, count = node.floats("height"), rows * columns
        if min(columns, rows) < 2:
            return None
        if len(heights) < count:
            cause = f"a grid of {columns} x {rows} needs {count} heights, not {len(heights)}"
            raise SceneError(node.location, cause)
        self._elements.spend(2 * (columns - 1) * (rows - 1), node.location)
        z, x = np.divmod(np.arange(count), columns)
        across, along = x * node.number("xSpacing"), z * node.number("zSpacing")
        points = np.column_stack([across, heights[:count], along])
        faces = Faces.regular(points, grid_quads(rows, columns)[:, [0, 3, 2, 1]])  # Facing up.
        runs = IndexRuns(faces.corners, np.arange(len(faces.corners)), faces.face_of, faces.sizes)
        uvs = bind(node, "texCoord", runs, self._context)
        if uvs is None:
            uvs = np.column_stack([x / (columns - 1), z / (rows - 1)])[faces.corners]
        return self._surface(node, faces, uvs, runs)

    def _extrusion(self, node: VrmlNode) -> Mesh | None:
        rings, corners = len(node.floats("spine")), len(node.floats("crossSection"))
        if min(rings, corners) < 2:
            return None
        self._elements.spend(2 * rings * corners, node.location)
        return self._surface(node, *extrude(node), None)

    def _indexed(self, node: VrmlNode, shortest: int) -> tuple[Floats, IndexRuns] | None:
        points, index = field_values(node, "coord", self._context), node.integers("coordIndex")
        if points is None:
            return None
        # No element takes more of the index list than a lone triangle: three points and a -1.
        self._elements.spend(len(index) // 4, node.location)
        runs = IndexRuns.split(index, shortest)
        if not len(runs.sizes):
            return None
        check_indices(node, "coord", runs.points, len(points))
        return points, runs

    def _surface(self, node: VrmlNode, faces: Faces, uvs: Floats, runs: IndexRuns | None) -> Mesh:
        check_concave_faces(faces, self._context.limits, node.location)
        given = bind(node, "normal", runs, self._context) if runs else None
        if given is None:
            normals = faces.smooth_normals(node.number("creaseAngle"))
            normals *= 1 if node.flag("ccw") else -1
        else:
            normals = unit(given)
        return faces.mesh(
            normals,
            uvs,
            bind_colors(node, runs, self._context) if runs else None,
            clockwise=not node.flag("ccw"),
            double_sided=not node.flag("solid"),
            welded=self._welded,
        )


def _primitive(node: VrmlNode) -> Mesh:
    if node.kind == "Box":
        return geometry.box(*node.floats("size"))
    if node.kind == "Sphere":
        return geometry.sphere(node.number("radius"))
    height, side, bottom = node.number("height"), node.flag("side"), node.flag("bottom")
    if node.kind == "Cone":
        return geometry.cone(node.number("bottomRadius"), height, side=side, bottom=bottom)
    radius, top = node.number("radius"), node.flag("top")
    return geometry.cylinder(radius, height, side=side, top=top, bottom=bottom)

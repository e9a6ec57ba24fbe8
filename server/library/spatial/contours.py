"""This module builds a body's collision geometry, its contour, from the parts of its shape."""

from collections.abc import Callable
from functools import lru_cache

from oris.protocol.picture import Part
from oris.server.library.spatial.shapes import shape_of
from oris.server.space.body import Body
from oris.server.space.contour import Contour
from oris.server.space.convex import SolidPose
from oris.server.space.mesh import CollisionMesh
from oris.server.space.solids import BoxSolid, FrustumSolid, Solid, SphereSolid


def contour_maker(triangles_of: Callable[[Part], list[float]]) -> Callable[[Body], Contour | None]:
    """Returns a function from a body to its contour. Bodies with the same parts share one.

    A mesh is cached without its part's pose and colour, so that all copies of it share one too.
    """

    @lru_cache(maxsize=256)
    def mesh_of(part: Part) -> CollisionMesh | None:
        coordinates = triangles_of(part)
        return CollisionMesh(coordinates) if coordinates else None

    def solid_of(part: Part) -> Solid | None:
        match part.kind, part.size:
            case "box", (x, y, z):
                return BoxSolid((x, y, z))
            case "sphere", (radius,):
                return SphereSolid(radius)
            case "cylinder" | "cone", (radius, height):
                return FrustumSolid(radius, radius if part.kind == "cylinder" else 0.0, height)
        return mesh_of(Part(part.kind, points=part.points, faces=part.faces, model=part.model))

    @lru_cache(maxsize=1024)
    def contour_of(parts: tuple[Part, ...]) -> Contour | None:
        solids = [
            (solid, SolidPose(part.position, part.orientation, 1.0))
            for part in parts
            if _is_finest(part) and (solid := solid_of(part))
        ]
        return Contour(solids) if solids else None

    return lambda body: contour_of(shape_of(body).parts)


def _is_finest(part: Part) -> bool:
    """Tells whether a part is seen from near. Coarser levels of detail are not in a contour."""
    return part.distances is None or part.distances[0] <= 0.0

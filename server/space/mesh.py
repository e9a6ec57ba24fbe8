"""This module tests triangle meshes, through a bounding volume hierarchy (BVH)."""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Final, TypeVar

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.sorting import Keyed, float_key, sort_by_key
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.space import algebra
from oris.server.space.algebra import ZERO, Vector, dot, maximum, minimum, minus, plus
from oris.server.space.query_budget import QueryBudget
from oris.server.space.rays import CONTACT_TOLERANCE, Hit, Ray, box_entry, nearer_hit, no_hit
from oris.server.space.solids import Solid, Triangle, new_triangle

T = TypeVar("T")

_LEAF_SIZE: Final = 6
_SKEW: Final = algebra.normalized((0.5377, 0.6916, 0.4823))  # Few edges are parallel to this.
_NODE_WORK: Final = 5  # Testing a node's box costs this many micro-instructions,
_LEAF_WORK: Final = 20  # and going through a leaf's triangles this many more.


class BvhNode(Record):
    """A BVH node bounds a run of its mesh's triangles.

    The tree is threaded: `after` is the node after this subtree, so a search needs no stack.
    """

    low: Vector
    high: Vector
    start: u32
    end: u32
    first_child: "BvhNode | None"
    after: "BvhNode | None"

    def is_leaf(self) -> bool:
        return self.end - self.start <= _LEAF_SIZE


class CollisionMesh(Solid, tag=20):
    """A collision mesh is a solid made of triangles, which need not be convex or closed."""

    root: BvhNode
    triangles: Buffer[Triangle]
    some_point: Vector  # Any point of the surface serves to test containment.

    def support(self, direction: Vector) -> Vector:
        """Returns the support point of the bounding box, since a mesh is not convex."""
        x, y, z = direction
        low, high = self.root.low, self.root.high
        return (
            high[0] if x > 0.0 else low[0],
            high[1] if y > 0.0 else low[1],
            high[2] if z > 0.0 else low[2],
        )

    @noinline
    def intersect_ray(self, ray: Ray, hit: Hit) -> Hit:
        leaf = self._leaf_along(self.root, ray, hit[0])
        while leaf is not None:
            for at in range(leaf.start, leaf.end):
                triangle = self.triangles[at]
                hit = nearer_hit(ray, hit, triangle.ray_distance(ray), triangle.normal())
            leaf = self._leaf_along(leaf.after, ray, hit[0])
        return hit

    @noinline
    def contains(self, point: Vector) -> bool:
        """Tells whether a point is on the surface, or inside it by rays in two opposite directions.

        So an open mesh has no inside. An odd count of crossings means inside, however the faces are
        wound. Where a model's closed pieces overlap the count is even, but the winding number is
        not 0.
        """
        reach = 2.0 * CONTACT_TOLERANCE
        if self.intersect_ray((point, _SKEW, -reach), no_hit(reach))[2]:
            return True
        ahead = self._winding((point, _SKEW, 0.0))
        if ahead == 0:
            return False
        behind = self._winding((point, minus(ZERO, _SKEW), 0.0))
        return ahead & behind & 1 == 1 or ahead == behind  # Both are odd, or they agree.

    @noinline
    def _winding(self, ray: Ray) -> int:
        """Returns the count of faces that a ray crosses from behind, less those from the front."""
        count, leaf = 0, self._leaf_along(self.root, ray, math.inf)
        while leaf is not None:
            for at in range(leaf.start, leaf.end):
                if self.triangles[at].ray_distance(ray) >= 0.0:
                    count += 1 if dot(self.triangles[at].normal(), ray[1]) > 0.0 else -1
            leaf = self._leaf_along(leaf.after, ray, math.inf)
        return count

    @noinline
    def _leaf_along(self, node: BvhNode | None, ray: Ray, length: float) -> BvhNode | None:
        return self._next_leaf(node, _is_crossed, (ray, length))

    @noinline
    def leaf_in(self, node: BvhNode | None, low: Vector, high: Vector) -> BvhNode | None:
        return self._next_leaf(node, _is_met, (low, high))

    @inline
    def _next_leaf(
        self, node: BvhNode | None, test: Callable[[BvhNode, T], bool], probe: T
    ) -> BvhNode | None:
        """Returns the next leaf, from this node on, whose box passes a test against a probe."""
        budget = self.singleton(QueryBudget)
        while node is not None and budget.take(_NODE_WORK):
            if not test(node, probe):
                node = node.after
            elif node.is_leaf():
                budget.take(_LEAF_WORK)
                return node
            else:
                node = self._first_child(node)
        return None

    def _first_child(self, node: BvhNode) -> BvhNode | None:
        """Splits a node when first entered, so that a mesh's unused parts cost nothing."""
        if node.first_child is None:
            self._split(node)
        return node.first_child

    @noinline
    def _split(self, node: BvhNode) -> None:
        """Halves a node's triangles, by their centres along its longest side."""
        x, y, z = minus(node.high, node.low)
        axis, pairs = 0 if x >= y and x >= z else 1 if y >= z else 2, new(self, List[Keyed])
        pairs.reserve(node.end - node.start)
        for at in range(node.start, node.end):
            each = self.triangles[at]
            pairs.append((float_key(plus(plus(each.a, each.b), each.c)[axis]), each.address))
        sort_by_key(pairs)
        for at in range(len(pairs)):
            self.triangles[node.start + at] = self.at(Triangle, pairs[at][1])
        middle = node.start + len(pairs) // 2
        lower = self.new_node(node.start, middle, node.after)
        node.first_child = self.new_node(middle, node.end, lower)

    @noinline
    def new_node(self, start: int, end: int, after: BvhNode | None) -> BvhNode:
        node = new(self, BvhNode)
        node.start, node.end, node.after = start, end, after
        low = high = self.triangles[start].a
        for at in range(start, end):
            low = minimum(low, self.triangles[at].low())
            high = maximum(high, self.triangles[at].high())
        node.low, node.high = low, high
        return node


@inline
def _is_crossed(node: BvhNode, segment: tuple[Ray, float]) -> bool:
    return box_entry(segment[0], segment[1], node.low, node.high, CONTACT_TOLERANCE) != math.inf


@inline
def _is_met(node: BvhNode, box: tuple[Vector, Vector]) -> bool:
    return boxes_meet(node.low, node.high, box[0], box[1])


def boxes_meet(low: Vector, high: Vector, other_low: Vector, other_high: Vector) -> bool:
    x, y, z = minus(minimum(high, other_high), maximum(low, other_low))
    return (x >= 0.0) & (y >= 0.0) & (z >= 0.0)


def new_mesh(world: Record, coordinates: Sequence[float]) -> CollisionMesh:
    """Takes nine numbers for each triangle, and at least one triangle. It is for Python alone."""
    numbers = new_buffer(world, Buffer[float], len(coordinates))
    numbers.raw(len(coordinates))[:] = array("d", coordinates)
    return _mesh_of(world.at(Buffer[Vector], numbers.address), len(coordinates) // 9)


@export
def _mesh_of(corners: Buffer[Vector], count: int) -> CollisionMesh:
    mesh = new(corners, CollisionMesh)
    mesh.triangles, mesh.some_point = new_buffer(mesh, Buffer[Triangle], count), corners[0]
    for at in range(count):
        triangle = new_triangle(mesh, corners[3 * at], corners[3 * at + 1], corners[3 * at + 2])
        mesh.triangles[at] = triangle
        mesh.bounding_radius = max(mesh.bounding_radius, triangle.bounding_radius)
    mesh.root = mesh.new_node(0, count, None)
    return mesh

"""This module is the broad phase of collision detection, for spheres, rays and contacts."""

import math
from collections.abc import Callable
from typing import Final

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.sorting import Keyed
from oris.server.space import algebra
from oris.server.space.algebra import ZERO, Vector
from oris.server.space.body import Body
from oris.server.space.contour import Contour
from oris.server.space.convex import CONTACT_TOLERANCE, Convex, SolidPose
from oris.server.space.kd_tree import SERIAL_AXIS, KdNode, KdTree, new_tree
from oris.server.space.solids import RayCast
from oris.server.space.space import Space
from oris.server.space.volume import new_volume

MAX_LAPS: Final = 4.0  # A ray goes at most this many times round a torus.


class BroadPhase:
    """The broad phase finds shaped bodies by their bounding spheres, and then tests their contours.

    It has one k-d tree for each class, so that a crowd does not slow a ray that is cast at walls.
    Nothing is built until the first query.
    """

    def __init__(self, space: Space, contour_of: Callable[[Body], Contour | None]) -> None:
        self.space = space
        self.trees: dict[Layout, KdTree] = {}
        self._contour_of = contour_of

    def _refresh(self) -> None:
        """Builds the trees on first use, and later updates the bodies whose contours are stale."""
        space = self.space
        if space.stale_contours is None:
            self.trees, stale = {}, space.bodies()
        elif len(space.stale_contours):
            stale = [body for body in space.stale_contours if body.instance.body is body]
        else:
            return
        space.stale_contours = new(space, List[Body])
        for body in stale:
            details = body.ensure_details()
            details.is_contour_stale = False
            if details.contour_entry is not None:
                details.contour_entry.remove()
                details.contour_entry = None
            body.contour = contour = self._contour_of(body) if body.scale > 0.0 else None
            if contour is not None:
                kind = body.instance.kind
                if kind not in self.trees:
                    self.trees[kind] = new_tree(space)
                details.contour_entry = self.trees[kind].add(body, _bounding_radius(body, contour))

    def contour(self, body: Body) -> Contour | None:
        self._refresh()
        return vars(body).get("contour")

    def bounding_radius(self, body: Body) -> float:
        """Returns how far a body's shape reaches from its origin, without building any tree."""
        contour = self._contour_of(body) if body.scale > 0.0 else None
        return 0.0 if contour is None else _bounding_radius(body, contour)

    def _poses(self, body: Body, contour: Contour, point: Vector, radius: float) -> list[SolidPose]:
        """Returns a body's pose relative to a point, for each copy on a torus that may be near."""
        reach = radius + _bounding_radius(body, contour)
        offsets = self.space.plane.offsets(point, body.position, reach)
        return [SolidPose(offset, body.orientation(), body.scale) for offset in offsets]

    def near(self, centre: Vector, radius: float) -> list[Body]:
        """Returns the bodies whose bounding spheres meet a sphere, oldest first."""
        self._refresh()
        plane = self.space.plane
        volume = new_volume(plane, plane.confined(centre) if plane.wrap else centre, radius)
        found = new(plane, List[Keyed])
        for tree in self.trees.values():
            tree.query(volume, found)
        return [plane.at(Body, address) for _, address in sorted(found)]

    def contains(self, body: Body, point: Vector) -> bool:
        contour = self.contour(body)
        if contour is not None:
            for pose in self._poses(body, contour, point, 0.0):
                if contour.contains(ZERO, pose):
                    return True
        return False

    def are_touching(self, body: Body, other: Body) -> bool:
        if other.instance.serial < body.instance.serial:
            body, other = other, body  # A fixed order gives both bodies the same answer.
        contour, other_contour = self.contour(body), self.contour(other)
        if contour is not None and other_contour is not None:
            own = SolidPose(ZERO, body.orientation(), body.scale)
            radius = _bounding_radius(body, contour)
            for pose in self._poses(other, other_contour, body.position, radius):
                if contour.touches(own, other_contour, pose):
                    return True
        return False

    def obstructs(self, body: Body, probe: Convex, at: Vector) -> bool:
        """Tells whether an unrotated probe, put at `at`, meets a body.

        Only a mesh's surface counts, so that one can stand inside a house.
        """
        contour = self.contour(body)
        if contour is not None:
            for pose in self._poses(body, contour, at, probe.bounding_radius):
                if contour.obstructs(pose, probe):
                    return True
        return False

    def contacts(self, bodies: list[Body]) -> list[tuple[Body, Body]]:
        """Returns, once each, the touching pairs that include one of these bodies."""
        pairs: list[tuple[Body, Body]] = []
        tested: set[Body] = set()
        for body in bodies:
            contour = self.contour(body)
            if contour is not None:
                tested.add(body)
                for other in self.near(body.position, _bounding_radius(body, contour)):
                    if other not in tested and self.are_touching(body, other):
                        pairs.append((body, other))
        return pairs

    def cast_ray(
        self, ray: RayCast, kind: Layout | None, accepts: Callable[[Body], bool]
    ) -> Body | None:
        """Returns the first body of a class, or of any, that a ray hits. The oldest wins a tie."""
        self._refresh()
        best: Body | None = None
        for each, tree in self.trees.items():
            if tree.size > 0 and (kind is None or each.is_a(kind)):
                for shift in self._torus_shifts(ray, tree.root.max_radius):
                    best = self._cast_in_tree(tree, ray, shift, accepts, best)
        return best

    def _torus_shifts(self, ray: RayCast, reach: float) -> list[Vector]:
        """Returns the shifts of the copies of a torus that the ray may meet, nearest first.

        It also shortens the ray to `MAX_LAPS`. `reach` is the largest body's radius.
        """
        plane = self.space.plane
        if not plane.wrap:
            return [ZERO]
        x, _, z = ray.origin
        dx, _, dz = ray.direction
        laps_per_metre = max(abs(dx) / plane.width, abs(dz) / plane.height)
        if laps_per_metre > 0.0:
            ray.distance = min(ray.distance, MAX_LAPS / laps_per_metre)
        xs = _tiles(x, dx * ray.distance if dx != 0.0 else 0.0, reach, plane.width)
        ys = _tiles(-z, -dz * ray.distance if dz != 0.0 else 0.0, reach, plane.height)
        return [algebra.from_plane(i, j) for i in xs for j in ys]

    def _cast_in_tree(
        self,
        tree: KdTree,
        ray: RayCast,
        shift: Vector,
        accepts: Callable[[Body], bool],
        best: Body | None,
    ) -> Body | None:
        pending = [tree.root]
        while pending:
            node = pending.pop()
            if node.is_empty() or not _crosses_node(ray, node, shift):
                continue
            tree.enter(node)
            # The nearer half goes on top, so that a hit there rules the other out.
            axis = node.axis
            forwards = axis == SERIAL_AXIS or algebra.component(ray.direction, axis) >= 0.0
            count = 0 if node.first_child is None else 3 if axis == SERIAL_AXIS else 2
            children = [node.child(index) for index in range(count)]
            pending += children[::-1] if forwards else children
            for entry in node.entries:
                origin = algebra.plus(entry.body.position, shift)
                if ray.crosses_box(origin, origin, entry.radius) and accepts(entry.body):
                    best = entry.body if self._hits(ray, entry.body, origin, best) else best
        return best

    def _hits(self, ray: RayCast, body: Body, origin: Vector, best: Body | None) -> bool:
        """Tells whether the ray hits a body before `best`, and if so records that hit in the ray.

        The trial ray is a little longer, so that rounding cannot hide a tie, which the older wins.
        """
        contour = self.contour(body)
        max_distance = ray.distance * (1.0 + 1e-12) + CONTACT_TOLERANCE
        trial = RayCast(ray.origin, ray.direction, ray.min_distance, max_distance)
        pose = SolidPose(origin, body.orientation(), body.scale)
        if contour is None or not contour.intersect_ray(trial, pose):
            return False
        if best is not None and (trial.distance, _serial(body)) >= (ray.distance, _serial(best)):
            return False
        ray.distance, ray.normal, ray.hit = trial.distance, trial.normal, True
        return True


def _bounding_radius(body: Body, contour: Contour) -> float:
    """Returns a body's bounding radius, padded so that rounding never hides a contact."""
    return contour.bounding_radius * body.scale * (1.0 + 1e-12) + 2.0 * CONTACT_TOLERANCE


def _crosses_node(ray: RayCast, node: KdNode, shift: Vector) -> bool:
    low, high = algebra.plus(node.low, shift), algebra.plus(node.high, shift)
    return ray.crosses_box(low, high, node.max_radius)


def _tiles(start: float, run: float, reach: float, size: float) -> list[float]:
    """Returns the offsets of the copies of a torus that a ray may meet along one axis, in order.

    On that axis the ray goes `run` from `start`, the torus is `size` round, and bodies overhang
    their copy by up to `reach`.
    """
    overhang = min(reach, 1.5 * size)
    first = math.floor((start + min(run, 0.0) - overhang) / size)
    last = math.floor((start + max(run, 0.0) + overhang) / size)
    starts = [size * lap for lap in range(first, last + 1)]
    return starts if run >= 0.0 else starts[::-1]


def _serial(body: Body) -> int:
    return int(body.instance.serial)

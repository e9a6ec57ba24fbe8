"""This module is the broad phase of collision detection, which finds the bodies worth testing.

Each query here draws on the `QueryBudget`, which its caller begins and then pays.
"""

from typing import Final, cast

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.units import export
from oris.server.space import contour as contours
from oris.server.space.algebra import ZERO, Vector
from oris.server.space.body import Body
from oris.server.space.kd_tree import KdEntry, KdTree, new_tree
from oris.server.space.query_budget import QueryBudget
from oris.server.space.rays import CONTACT_TOLERANCE
from oris.server.space.shape_record import ShapeRecord
from oris.server.space.solid_pose import SolidPose
from oris.server.space.solids import Solid
from oris.server.space.space import Space
from oris.server.space.volume import QueryVolume

TREE_WORK: Final = 40  # Starting on one class's tree costs this many micro-instructions,
_FIND_WORK: Final = 12  # each body that is found this,
_SORT_WORK: Final = 30  # putting it in order of age this,
POSE_WORK: Final = 20  # and working out where a body lies this.


class BroadPhase(Singleton, slot=18):
    """The broad phase finds shaped bodies by their bounding spheres, and then tests their contours.

    It has one k-d tree for each class, so that a crowd does not slow a ray that is cast at walls.
    Nothing is built until the first query.
    """

    space: Space
    budget: QueryBudget
    trees: List[tuple[Layout, KdTree]]
    places: List[int]  # By class number, the index of its tree plus one.
    volume: QueryVolume
    found: List[Keyed]
    ray_queue: List[tuple[float, int, int]]  # `ray_casts` keeps this here, to use it again.

    def __init__(self, space: Space) -> None:
        super().__init__(space.memory)
        QueryBudget(space.memory)
        self.trees, self.places = new(self, List[tuple[Layout, KdTree]]), new(self, List[int])
        self.volume, self.found = new(self, QueryVolume), new(self, List[Keyed])
        self.ray_queue = new(self, List[tuple[float, int, int]])

    def refresh(self) -> None:
        """Builds the trees on first use, and later updates the bodies whose contours are stale."""
        stale = self.space.stale_contours
        if stale is None or len(stale) > 0:
            self._update_trees()

    @noinline
    def _update_trees(self) -> None:
        stale = self.space.stale_contours
        if stale is None:
            self.trees.clear()
            self.places.clear()
            stale = new(self, List[Body])
            for each in self.space.rows:
                if each is not None and each.shape_record is not None:
                    stale.append(each)
            self.space.stale_contours = stale
        while len(stale) > 0:  # A body stays listed if its model fails to load.
            self._update(stale[len(stale) - 1])
            stale.pop()

    def _update(self, body: Body) -> None:
        radius = bounding_radius(body) if body.instance.body is body else 0.0
        details = body.ensure_details()
        entry, details.is_contour_stale = cast("KdEntry | None", details.contour_entry), False
        if entry is not None:
            if entry.radius == radius:
                return
            entry.remove()
        details.contour_entry = self._tree_of(body).add(body, radius) if radius > 0.0 else None

    def _tree_of(self, body: Body) -> KdTree:
        kind = body.instance.kind
        while len(self.places) <= kind.number:
            self.places.append(0)
        if self.places[kind.number] == 0:
            self.trees.append((kind, new_tree(self)))
            self.places[kind.number] = len(self.trees)
        return self.trees[self.places[kind.number] - 1][1]

    @noinline
    def near(self, centre: Vector, radius: float) -> List[Keyed]:
        """Returns the serial and address of each body whose bounding sphere meets a sphere.

        They are in no order, and last until the next call. If the budget cannot pay for them all,
        it is spent and there are none.
        """
        self.refresh()
        plane, budget, volume, found = self.space.plane, self.budget, self.volume, self.found
        volume.centre, volume.radius = plane.confined(centre) if plane.wrap else centre, radius
        found.clear()
        most = budget.left // _FIND_WORK
        for _, tree in self.trees:
            if tree.size > 0:
                budget.take_search(tree, TREE_WORK)
                tree.query(volume, found, most)
        if not budget.take(_FIND_WORK * min(len(found), max(most + 1, 0))):
            found.clear()
        return found

    def oldest_near(self, centre: Vector, radius: float) -> List[Keyed]:
        """Does the same, and puts the oldest first."""
        found = self.near(centre, radius)
        self.budget.take(_SORT_WORK * len(found))
        sort_by_key(found)
        return found

    def contains(self, body: Body, point: Vector) -> bool:
        reach = bounding_radius(body)
        for copy in range(self._copies(reach) if reach > 0.0 else 0):
            if contours.contains_origin(contour_of(body), self._pose(body, point, copy)):
                return True
        return False

    @noinline
    def are_touching(self, body: Body, other: Body) -> bool:
        if other.instance.serial < body.instance.serial:
            body, other = other, body  # A fixed order gives both bodies the same answer.
        radius, other_radius = bounding_radius(body), bounding_radius(other)
        if radius > 0.0 and other_radius > 0.0:
            own = ZERO, body.orientation(), body.scale
            for copy in range(self._copies(radius + other_radius)):
                pose = self._pose(other, body.position, copy)
                if contours.touches(contour_of(body), own, contour_of(other), pose):
                    return True
        return False

    @noinline
    def obstructs(self, body: Body, probe: Solid, at: Vector) -> bool:
        """Tells whether an unrotated probe, put at `at`, meets a body that `near` has found.

        Only a mesh's surface counts, so that one can stand inside a house.
        """
        for copy in range(self._copies(probe.bounding_radius + bounding_radius(body))):
            if contours.obstructs(contour_of(body), self._pose(body, at, copy), probe):
                return True
        return False

    def _copies(self, reach: float) -> int:
        """Returns how many copies of a body may be within reach: on a small torus, 3 by 3."""
        plane = self.space.plane
        return 9 if plane.wrap and 2.0 * reach >= min(plane.width, plane.height) else 1

    @noinline
    def _pose(self, body: Body, point: Vector, copy: int) -> SolidPose:
        """Returns the pose of a copy of a body, relative to a point. Copy 0 is the nearest."""
        self.budget.take(POSE_WORK)
        plane = self.space.plane
        x, y, z = plane.offset(point, body.position)
        x = (x, x - plane.width, x + plane.width)[copy // 3]
        z = (z, z - plane.height, z + plane.height)[copy % 3]
        return (x, y, z), body.orientation(), body.scale

    def is_carried_by(self, body: Body, other: Body | None) -> bool:
        """Does what `Body.is_carried_by` does, and counts each link of the chain."""
        link: Body | None = body
        while link is not None and link is not other:
            link = link.parent()
            self.budget.take(1)
        return link is not None

    @export
    def all_near(self, centre: Vector, radius: float) -> List[Body]:
        """Returns the bodies that `near` finds, oldest first, however many they are."""
        self.budget.begin(1 << 60)
        bodies = new(self, List[Body])
        for _, address in self.oldest_near(centre, radius):
            bodies.append(self.at(Body, address))
        return bodies


@export
@noinline
def bounding_radius(body: Body) -> float:
    """Returns how far a body's contour reaches from its origin, or 0 if it has none.

    It is padded, so that rounding never hides a contact.
    """
    if not (body.scale > 0.0 and contours.is_contour(body.shape_record)):
        return 0.0
    return contour_of(body).bounding_radius * body.scale * (1.0 + 1e-12) + 2.0 * CONTACT_TOLERANCE


def contour_of(body: Body) -> ShapeRecord:
    """Returns the contour of a body whose bounding radius has been found to be above 0."""
    return cast(ShapeRecord, body.shape_record)

"""This module has a k-d tree of bodies as spheres, which is split lazily and rebuilt by parts.

A tree is only a cache. Callers sort what it finds, and charge nothing by its shape, so its history
cannot show in a world's results. They charge by its bodies instead: `descent_work` and
`crossing_work` give what a search takes in a balanced tree of them. Some layouts make it visit
them all, as a ring round the viewer does, and `risk_search` has a server count that as overtime.
"""

import math
from typing import Final, TypeAlias, cast

from oris.server.interp.vm.state import VmState
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT, bit_length, bits_of, float_of
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Tagged
from oris.server.kernel.sorting import Keyed
from oris.server.kernel.types import u8, u32
from oris.server.kernel.units import export
from oris.server.scheduler.meter import Meter
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.volume import ROUNDING, QueryVolume

Sphere: TypeAlias = tuple[Vector, float]  # Its centre and its radius.

_LEAF_SIZE: Final = 24
_REBUILD_INSERTS_PER_ENTRY: Final = 6  # A node is rebuilt after this many inserts for each entry.
SERIAL_AXIS: Final = 3  # Bodies on one point are split by their serials, as a fourth axis.
_LEVEL_WORK: Final = 16  # Going down one level costs this many micro-instructions,
_CROSSING_WORK: Final = 12  # and a ray this for each row of bodies that it passes.
_VISIT_WORK: Final = 3  # Looking at one body takes this many.
# The top bits of a positive float are close to its logarithm, and add up exactly in any order.
_LOG_SHIFT: Final = 44


class KdEntry(Tagged, tag=11):
    """A k-d entry is one body in a tree, with the leaf and the slot that hold it."""

    body: Body
    tree: "KdTree"
    leaf: "KdNode"
    slot: u32
    radius: float  # The body counts as a sphere of this radius.
    serial: int

    @noinline
    def update(self) -> None:
        """Follows the body, which has moved."""
        leaf, position = self.leaf, self.body.position
        if leaf.covers(position):
            leaf.spheres[self.slot] = position, self.radius
        else:
            leaf.remove(self)
            self.tree.insert(self)

    @noinline
    def remove(self) -> None:
        tree = self.tree
        self.leaf.remove(self)
        tree.size -= 1
        tree.log_radii -= bits_of(self.radius) >> _LOG_SHIFT
        tree.removals += 1
        if tree.removals > tree.size:  # Otherwise searches would visit empty leaves.
            tree.removals = 0
            tree.root.collapse()

    def key(self, axis: int) -> float:
        if axis == SERIAL_AXIS:
            return float(self.serial)
        return algebra.component(self.body.position, axis)


class KdNode(Record):
    """A k-d node bounds every entry beneath it. Its bounds only grow, until it is rebuilt.

    A leaf has `entries`, with a copy of each in `spheres`. An inner node has two children: the
    first for keys up to `split` on its `axis`, and the second for those past it. A crowd of bodies
    on one point is split by serial, and has a third child for any that come later to another point.

    The tree is threaded, so a search needs no stack: `after` is the node that follows this subtree,
    which is its next sibling if it has one.
    """

    low: Vector
    high: Vector
    max_radius: float
    first_child: "KdNode | None"
    after: "KdNode | None"
    spheres: List[Sphere]
    entries: List[KdEntry]
    oldest: int  # No serial beneath it is lower.
    split: float
    inserts_until_rebuild: int
    axis: u8
    crowd_position: Vector  # The crowd's point, if it is split by serial.

    def child(self, index: int) -> "KdNode":
        node = cast(KdNode, self.first_child)
        for _ in range(index):
            node = cast(KdNode, node.after)
        return node

    def is_empty(self) -> bool:
        return self.low[0] > self.high[0]

    def covers(self, point: Vector) -> bool:
        x, y, z = point
        low, high = self.low, self.high
        return low[0] <= x <= high[0] and low[2] <= z <= high[2] and low[1] <= y <= high[1]

    def enclose(self, entry: KdEntry) -> None:
        self.low = algebra.minimum(self.low, entry.body.position)
        self.high = algebra.maximum(self.high, entry.body.position)
        self.max_radius = max(self.max_radius, entry.radius)
        self.oldest = min(self.oldest, entry.serial)

    def add(self, entry: KdEntry) -> None:
        self.enclose(entry)
        entry.leaf, entry.slot = self, len(self.entries)
        self.entries.append(entry)
        self.spheres.append((entry.body.position, entry.radius))

    def remove(self, entry: KdEntry) -> None:
        """Removes an entry from this leaf, by moving the last entry into its slot."""
        last, sphere = self.entries.pop(), self.spheres.pop()
        if last is not entry:
            last.slot = slot = entry.slot
            self.entries[slot], self.spheres[slot] = last, sphere

    def child_for(self, entry: KdEntry) -> "KdNode":
        offset = algebra.minus(entry.body.position, self.crowd_position)
        if self.axis == SERIAL_AXIS and not algebra.is_zero(offset):
            return self.child(2)
        first = self.child(0)
        return first if entry.key(self.axis) <= self.split else self.child(1)

    @noinline
    def clear(self) -> None:
        """Turns the node into an empty leaf."""
        self.first_child, self.max_radius, self.oldest = None, 0.0, MAX_INT
        self.low, self.high = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
        self.drop_entries()

    def drop_entries(self) -> None:
        self.entries, self.spheres = new(self, List[KdEntry]), new(self, List[Sphere])

    @noinline
    def collapse(self) -> None:
        """Turns the node into a leaf with tight bounds."""
        entries, node = self.entries, self.first_child
        while node is not None and node is not self.after:
            for entry in node.entries:
                entries.append(entry)
            node = node.after if node.first_child is None else node.first_child
        self.clear()
        self.entries.reserve(len(entries))
        self.spheres.reserve(len(entries))
        for entry in entries:
            self.add(entry)

    @export
    @noinline
    def divide(self) -> None:
        """Splits a leaf at the mean along its longest side, which balances it with no sorting."""
        entries, spheres = self.entries, self.spheres
        self.low = self.high = spheres[0][0]
        for position, _ in spheres:
            self.low = algebra.minimum(self.low, position)
            self.high = algebra.maximum(self.high, position)
        x, y, z = algebra.minus(self.high, self.low)
        longest = max(x, y, z)
        self.axis = (
            SERIAL_AXIS if longest == 0.0 else 0 if longest == x else 1 if longest == y else 2
        )
        total, low_key, high_key = 0.0, math.inf, -math.inf
        for entry in entries:
            key = entry.key(self.axis)
            total, low_key, high_key = total + key, min(low_key, key), max(high_key, key)
        mean = total / len(entries)
        self.split, self.crowd_position = mean if low_key <= mean < high_key else low_key, self.low
        self.first_child = self.after  # The loop links the children in a chain that ends here.
        for _ in range(3 if self.axis == SERIAL_AXIS else 2):
            child = _new_leaf(self)
            child.after, self.first_child = self.first_child, child
        self.drop_entries()
        self.inserts_until_rebuild = _REBUILD_INSERTS_PER_ENTRY * len(entries)
        for entry in entries:
            self.child_for(entry).add(entry)


def _new_leaf(world: Record) -> KdNode:
    leaf = new(world, KdNode)
    leaf.clear()
    return leaf


class KdTree(Record):
    """A k-d tree answers range and nearest-neighbour queries on moving bodies."""

    root: KdNode
    pending: List[KdNode]  # The stack of a search for the nearest.
    size: int
    log_radii: int  # The sum of the logarithms of its entries' radii.
    removals: int  # The entries removed since the whole tree was last rebuilt.
    visits: int  # Nodes and entries looked at, ever, in queries and in upkeep.

    @export
    @noinline
    def add(self, body: Body, radius: float) -> KdEntry:
        entry = new(self, KdEntry)
        entry.body, entry.tree, entry.radius = body, self, radius
        entry.serial = body.instance.serial
        self.size += 1
        self.log_radii += bits_of(radius) >> _LOG_SHIFT
        self.insert(entry)
        return entry

    def insert(self, entry: KdEntry) -> None:
        node = self.root
        while node.first_child is not None:
            self.visits += 1
            node.inserts_until_rebuild -= 1
            if node.inserts_until_rebuild < 0:
                node.collapse()
            else:
                node.enclose(entry)
                node = node.child_for(entry)
        node.add(entry)

    def descent_work(self) -> int:
        """Returns the price of finding the leaves round a point."""
        return _LEVEL_WORK * bit_length(self.size // _LEAF_SIZE)

    def crossing_work(self, length: float, laps: float) -> int:
        """Returns the price of the nodes along a ray, in a tree that is not empty.

        Bodies that are spread over a plane lie in as many rows as the root of their count. The rows
        are at least a typical body apart, so a short ray passes few.
        """
        radius = float_of(self.log_radii // self.size << _LOG_SHIFT)
        rows = min(length / (2.0 * radius), laps * math.sqrt(float(self.size)))
        return int(_CROSSING_WORK * rows)

    @inline
    def enter(self, node: KdNode) -> None:
        """Splits an overfull leaf. Call this before reading a node's entries or children."""
        self.visits += 1 + len(node.entries)
        if len(node.entries) > _LEAF_SIZE:
            node.divide()

    @export
    @noinline
    def query(self, volume: QueryVolume, found: List[Keyed], most: int = MAX_INT) -> None:
        """Appends the serial and the address of each body whose sphere meets a volume.

        It gives up soon after `found` has grown longer than `most`.
        """
        node: KdNode | None = self.root
        while node is not None and len(found) <= most:
            limit = volume.radius + node.max_radius
            if volume.squared_gap(node.low, node.high) > limit * limit * ROUNDING or (
                volume.is_cone and volume.cone_misses(node.low, node.high)
            ):
                node = node.after
                continue
            self.enter(node)
            for slot in range(len(node.spheres)):
                position, radius = node.spheres[slot]
                if volume.holds(position, volume.squared_distance(position), radius):
                    entry = node.entries[slot]
                    if entry.body is not volume.viewer:
                        found.append((entry.serial, entry.body.address))
            node = node.after if node.first_child is None else node.first_child

    @noinline
    def nearest(self, volume: QueryVolume, best: Body | None) -> Body | None:
        """Returns the nearest body if it beats `best`, and shrinks the volume to its distance.

        The oldest wins a tie.
        """
        pending, oldest = self.pending, MAX_INT if best is None else best.instance.serial
        pending.append(self.root)
        while len(pending) > 0:
            node = pending.pop()
            gap = math.sqrt(volume.squared_gap(node.low, node.high))
            if gap > volume.radius or (gap == volume.radius and node.oldest >= oldest):
                continue
            if volume.is_cone and volume.cone_misses(node.low, node.high):
                continue
            self.enter(node)
            if node.first_child is not None:
                self._push_nearest_last(node, volume)
            for slot in range(len(node.spheres)):
                position = node.spheres[slot][0]
                square = volume.squared_distance(position)
                if volume.holds(position, square, 0.0):
                    entry, distance = node.entries[slot], math.sqrt(square)
                    is_better = distance < volume.radius or entry.serial < oldest
                    if is_better and entry.body is not volume.viewer:
                        best, oldest, volume.radius = entry.body, entry.serial, distance
        return best

    def _push_nearest_last(self, node: KdNode, volume: QueryVolume) -> None:
        near, far = node.child(0), node.child(1)
        if node.axis == SERIAL_AXIS:
            self.pending.append(node.child(2))
        elif volume.squared_gap(far.low, far.high) < volume.squared_gap(near.low, near.high):
            near, far = far, near
        self.pending.append(far)
        self.pending.append(near)


@inline
def risk_search(state: VmState, bodies: int) -> None:
    """Notes that a native searches among so many bodies, whichever index then serves."""
    if state.limits.has_quotas():
        state.singleton(Meter).risk(_VISIT_WORK * bodies)


def new_tree(world: Record) -> KdTree:
    tree = new(world, KdTree)
    tree.root, tree.pending = _new_leaf(world), new(world, List[KdNode])
    return tree

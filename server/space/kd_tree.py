"""This module is the spatial index: a k-d tree of bodies, split lazily and rebuilt by parts.

The tree is only a cache. Callers sort what it finds, so its history cannot show in a world's
results.
"""

import math
from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from oris.server.interp.vm.heap import Instance
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import Body, IndexEntry
from oris.server.space.plane import Plane
from oris.server.space.query_results import QueryResults

_LEAF_SIZE: Final = 24
_STRIDE: Final = 5  # Each entry has this many floats in its leaf's `spheres`.
_CACHED_BODIES: Final = 2000  # This many bodies fit in the CPU's cache, and need no prefetch.
_REBUILD_INSERTS_PER_ENTRY: Final = 6  # A node is rebuilt after this many inserts for each entry.
SERIAL_AXIS: Final = 3  # Bodies on one point are split by their serials, as a fourth axis.
_ROUNDING: Final = 1.0 + 1e-12  # Squares are compared loosely first, and then roots exactly.


class KdEntry(IndexEntry):
    """A k-d entry is one body in a tree, with the leaf and the slot that hold it."""

    def __init__(self, tree: "KdTree", body: Body, radius: float) -> None:
        self.tree = tree
        self.body = body
        self.radius = radius  # The body counts as a sphere of this radius.
        self.serial = float(body.instance.serial)
        self.leaf = tree.root
        self.slot: i64 = 0

    def update(self) -> None:
        self.tree.update(self)

    def remove(self) -> None:
        self.tree.remove(self)

    def prefetch(self) -> float:
        return self.leaf.prefetch()

    def key(self, axis: i64) -> float:
        return self.serial if axis == SERIAL_AXIS else algebra.component(self.body.position, axis)


class KdNode:
    """A k-d node bounds every entry beneath it. Its bounds only grow, until it is rebuilt.

    A leaf has `entries`, with a copy of each in `spheres` and `instances`. An inner node has
    `children`: the first for keys up to `split` on its `axis`, and the second for those past it. A
    crowd of bodies on one point is split by serial, and has a third child for any that come later
    to another point.
    """

    def __init__(self) -> None:
        self.low: Vector = (math.inf, math.inf, math.inf)
        self.high: Vector = (-math.inf, -math.inf, -math.inf)
        self.max_radius = 0.0
        # The tree is threaded: `after` is the node after this subtree, so a search needs no stack.
        self.first_child: KdNode | None = None
        self.after: KdNode | None = None
        # Each entry's x, y, z, radius and serial, and its instance: a search reads nothing else.
        self.spheres = vec[float]()
        self.instances: list[object] = []
        self.entries: list[KdEntry] = []
        self.children: list[KdNode] = []
        self.axis: i64 = 0
        self.split = 0.0
        self.crowd_position: Vector = (0.0, 0.0, 0.0)  # The crowd's point, if split by serial.
        self.inserts_until_rebuild: i64 = 0
        self.oldest: i64 = 1 << 62  # The lowest serial beneath it, or this huge one if none.

    def prefetch(self) -> float:
        """Reads from each cache line that a search of this leaf needs."""
        total = self.low[0] + self.max_radius + float(len(self.instances))
        for at in range(0, len(self.spheres), 8):  # A cache line holds 8 floats.
            total += self.spheres[at]
        return total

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
        self.oldest = min(self.oldest, entry.body.instance.serial)

    def add(self, entry: KdEntry) -> None:
        self.enclose(entry)
        entry.leaf, entry.slot = self, len(self.entries)
        self.entries.append(entry)
        self.instances.append(entry.body.instance)
        while len(self.spheres) < _STRIDE * len(self.entries):
            self.spheres = append(self.spheres, 0.0)
        self.copy_sphere(entry)

    def copy_sphere(self, entry: KdEntry) -> None:
        spheres, at = self.spheres, _STRIDE * entry.slot
        spheres[at], spheres[at + 1], spheres[at + 2] = entry.body.position
        spheres[at + 3], spheres[at + 4] = entry.radius, entry.serial

    def remove(self, entry: KdEntry) -> None:
        """Removes an entry from this leaf, by moving the last entry into its slot."""
        last, instance = self.entries.pop(), self.instances.pop()
        if last is not entry:
            last.slot = index = entry.slot
            self.entries[index], self.instances[index] = last, instance
            self.copy_sphere(last)

    def child_for(self, entry: KdEntry) -> "KdNode":
        if self.axis == SERIAL_AXIS:
            offset = algebra.minus(entry.body.position, self.crowd_position)
            if not algebra.is_zero(offset):
                return self.children[2]
        return self.children[0 if entry.key(self.axis) <= self.split else 1]

    def collapse(self) -> None:
        """Turns the node into a leaf with tight bounds."""
        pending, entries = self.children, self.entries
        while pending:
            node = pending.pop()
            pending += node.children
            entries += node.entries
        self.entries, self.instances, self.first_child = [], [], None
        self.max_radius, self.oldest = 0.0, 1 << 62
        self.low, self.high = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
        for entry in entries:
            self.add(entry)

    def divide(self) -> None:
        """Splits the node at the mean along its longest side, which balances it with no sorting."""
        self.collapse()
        x, y, z = algebra.minus(self.high, self.low)
        longest = max(x, max(y, z))
        self.axis = (
            SERIAL_AXIS if longest == 0.0 else 0 if longest == x else 1 if longest == y else 2
        )
        entries, total, low_key, high_key = self.entries, 0.0, math.inf, -math.inf
        for entry in entries:
            key = entry.key(self.axis)
            total, low_key, high_key = total + key, min(low_key, key), max(high_key, key)
        mean = total / float(len(entries))
        self.split, self.crowd_position = mean if low_key <= mean < high_key else low_key, self.low
        self.children = [KdNode() for _ in range(3 if self.axis == SERIAL_AXIS else 2)]
        self.first_child = self.after  # The loop links the children in a chain that ends here.
        for child in reversed(self.children):
            child.after, self.first_child = self.first_child, child
        self.entries, self.instances, self.spheres = [], [], vec[float]()
        self.inserts_until_rebuild = _REBUILD_INSERTS_PER_ENTRY * len(entries)
        for entry in entries:
            self.child_for(entry).add(entry)


@mypyc_attr(free_list_len=1)
class QueryVolume:
    """A query volume is a sphere, its surface included, or the part of one that lies in a cone."""

    def __init__(self, plane: Plane, centre: Vector, radius: float) -> None:
        self.plane = plane
        self.centre = centre
        self.radius = radius
        self.viewer: Instance | None = None  # This instance is left out of the results.
        self.ignores_height = False
        self.is_cone = False
        self.forward: Vector = (0.0, 0.0, 0.0)
        self.sine = 0.0  # The sine and cosine of half the cone's angle.
        self.cosine = 0.0

    def scan(self, leaf: KdNode, found: QueryResults) -> None:
        """Adds a leaf's instances that are in the volume to `found`, with serials and distances."""
        size: i64 = len(leaf.instances)
        found.reserve(size)
        spheres, serials, distances = leaf.spheres, found.sorter.keys, found.distances
        x, y, z = self.centre
        radius, height, count = self.radius, 0.0 if self.ignores_height else 1.0, found.count
        period_x, period_z = self.plane.period_x, self.plane.period_z
        for index in range(size):
            at = _STRIDE * index
            limit = radius + spheres[at + 3]
            dx, dz = abs(spheres[at] - x), abs(spheres[at + 2] - z)
            dx, dz = min(dx, period_x - dx), min(dz, period_z - dz)
            dy = (spheres[at + 1] - y) * height  # A factor of 0 or 1 saves a branch.
            square = dx * dx + dy * dy + dz * dz
            if square > limit * limit * _ROUNDING:
                continue
            if self.is_cone and self._outside_cone((spheres[at], spheres[at + 1], spheres[at + 2])):
                continue
            distance, instance = math.sqrt(square), leaf.instances[index]
            if distance <= limit and instance is not self.viewer:
                found.instances[count] = instance
                serials[count], distances[count] = spheres[at + 4], distance
                count += 1
        found.count = count

    def _outside_cone(self, point: Vector) -> bool:
        x, y, z = self.plane.offset(self.centre, point)
        return self._cone_distance((x, 0.0 if self.ignores_height else y, z)) > 0.0

    def squared_distance(self, node: KdNode) -> float:
        """Returns an exact lower bound for the origins under a node: infinity if it is empty."""
        x = _gap(self.centre[0], node.low[0], node.high[0], self.plane.period_x)
        z = _gap(self.centre[2], node.low[2], node.high[2], self.plane.period_z)
        flat = self.ignores_height
        y = 0.0 if flat else _gap(self.centre[1], node.low[1], node.high[1], math.inf)
        return x * x + y * y + z * z

    def misses(self, node: KdNode) -> bool:
        """Tells whether the whole node is outside the cone."""
        return self.is_cone and (node.is_empty() or self._node_outside_cone(node))

    def _node_outside_cone(self, node: KdNode) -> bool:
        """Tells whether the sphere round a node's box misses the cone, with slack for rounding."""
        x, y, z = algebra.scaled(algebra.minus(node.high, node.low), 0.5)
        plane = self.plane
        offset = plane.offset(self.centre, algebra.plus(node.low, (x, y, z)))
        slack = 1e-12 * (algebra.length(self.centre) + algebra.length(offset) + x + y + z)
        if plane.wrap and (
            abs(offset[0]) + x + slack >= 0.5 * plane.width
            or abs(offset[2]) + z + slack >= 0.5 * plane.height
        ):
            return False  # The short way to a part of it goes round the other side.
        if self.ignores_height:
            offset, y = (offset[0], 0.0, offset[2]), 0.0
        return self._cone_distance(offset) > algebra.length((x, y, z)) + slack

    def _cone_distance(self, offset: Vector) -> float:
        """Returns a lower bound on the distance to the cone, which is positive only outside it."""
        lateral = algebra.length(algebra.cross(self.forward, offset))
        return lateral * self.cosine - algebra.dot(self.forward, offset) * self.sine


class KdTree:
    """A k-d tree answers range and nearest-neighbour queries on moving bodies."""

    def __init__(self) -> None:
        self.root = KdNode()
        self.size: i64 = 0
        self.visits: i64 = 0  # Nodes and entries looked at, ever, in queries and in upkeep.
        self._removals: i64 = 0  # The entries removed since the whole tree was last rebuilt.

    def add(self, body: Body, radius: float) -> KdEntry:
        entry = KdEntry(self, body, radius)
        self.size += 1
        self._insert(entry)
        return entry

    def remove(self, entry: KdEntry) -> None:
        entry.leaf.remove(entry)
        self.size -= 1
        self._removals += 1
        if self._removals > self.size:  # Otherwise searches would visit empty leaves.
            self._removals = 0
            self.root.collapse()

    def update(self, entry: KdEntry) -> None:
        if entry.leaf.covers(entry.body.position):
            entry.leaf.copy_sphere(entry)
        else:
            entry.leaf.remove(entry)
            self._insert(entry)

    def _insert(self, entry: KdEntry) -> None:
        node = self.root
        while node.children:
            self.visits += 1
            node.inserts_until_rebuild -= 1
            if node.inserts_until_rebuild < 0:
                node.collapse()
            else:
                node.enclose(entry)
                node = node.child_for(entry)
        node.add(entry)

    def enter(self, node: KdNode) -> None:
        """Splits an overfull leaf. Call this before reading a node's entries or children."""
        self.visits += 1 + len(node.entries)
        if len(node.entries) > _LEAF_SIZE:
            node.divide()

    def query(self, volume: QueryVolume, found: QueryResults) -> None:
        node: KdNode | None = self.root
        start = found.count
        while node is not None:
            limit = volume.radius + node.max_radius
            if volume.squared_distance(node) > limit * limit * _ROUNDING or volume.misses(node):
                node = node.after
                continue
            self.enter(node)
            if node.first_child is None:
                volume.scan(node, found)
                node = node.after
            else:
                node = node.first_child
        if self.size > _CACHED_BODIES:
            found.prefetch_bodies(start)

    def nearest(
        self, volume: QueryVolume, best: Instance | None, found: QueryResults
    ) -> Instance | None:
        """Returns the nearest instance if it beats `best`, and shrinks the volume to its distance.

        The oldest wins a tie.
        """
        pending = [self.root]
        while pending:
            node = pending.pop()
            gap = math.sqrt(volume.squared_distance(node))
            is_younger = best is not None and node.oldest >= best.serial
            if gap > volume.radius or (gap == volume.radius and is_younger) or volume.misses(node):
                continue
            self.enter(node)
            if node.children:
                _push_nearest_last(node, volume, pending)
                continue
            volume.scan(node, found.clear())
            for index in range(found.count):
                distance, each = found.distances[index], found.instance(index)
                is_older = best is None or each.serial < best.serial
                if distance < volume.radius or (distance == volume.radius and is_older):
                    best, volume.radius = each, distance
        return best


def _push_nearest_last(node: KdNode, volume: QueryVolume, pending: list[KdNode]) -> None:
    first, second = node.children[0], node.children[1]
    if node.axis == SERIAL_AXIS:
        pending.append(node.children[2])
    elif volume.squared_distance(second) < volume.squared_distance(first):
        first, second = second, first
    pending.append(second)
    pending.append(first)


def _gap(value: float, low: float, high: float, period: float) -> float:
    """Returns the distance from a value to a range, the short way round a torus."""
    near, far = max(low - value, value - high), max(high - value, value - low)
    return max(0.0, min(near, period - far))

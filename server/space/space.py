"""This module places bodies, attaches them to one another, and keeps their indexes current."""

from typing import Final

from librt.vecs import append, pop, vec
from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance, Layout
from oris.server.kernel.heap import new
from oris.server.space import algebra
from oris.server.space.algebra import RIGHT, Rotation, Vector
from oris.server.space.body import Attachment, Body, Kinematics, body_of
from oris.server.space.kd_tree import KdTree
from oris.server.space.plane import Area, Plane
from oris.server.space.query_results import QueryResults

MAX_CHAIN_LENGTH: Final = 1000  # The most ancestors that a body may get by being attached.


class Space:
    """A space holds all of a world's bodies, the plane that they are on, and their k-d trees."""

    def __init__(self) -> None:
        self.plane = Plane()
        self.known_area: Area | None = None  # In a region, the area in which every body is known.
        self.results: Final = QueryResults()
        self.rows: list[Body | None] = []  # Each body keeps its row, and None marks a free one.
        self._free_rows = vec[i64]()
        self.moving: dict[Body, None] = {}  # In the order in which they are integrated.
        self.stale_contours: dict[Body, None] | None = None  # None until the broad phase is used.
        # In a region, the bodies whose shape or scale has changed since their radii were last read.
        self.reshaped: dict[Body, None] | None = None
        self.carried: i64 = 0  # Moves of attached bodies that no native has yet been charged for.
        self.has_solids = False  # Until a body is made solid, walking needs no collision tests.
        self.contacts: set[tuple[int, int]] = set()  # The serials of the pairs that touch.
        self._trees: list[KdTree | None] = []  # By class number. Each is built when first needed.

    def add_body(self, instance: Instance) -> Body:
        kind = instance.kind
        flat = False
        is_avatar = False
        for ancestor in kind.ancestors:
            flat = flat or ancestor.key == "Object2d"
            is_avatar = is_avatar or ancestor.key == "Avatar"
        if len(self._free_rows) == 0:
            self._free_rows = append(self._free_rows, len(self.rows))
            self.rows.append(None)
        self._free_rows, row = pop(self._free_rows)
        body = new(instance, Body)
        body.set_up(instance, flat, row)
        body.is_avatar = is_avatar
        instance.body = self.rows[row] = body
        tree = self._trees[kind.number] if kind.number < len(self._trees) else None
        if tree is not None:
            body.entry = tree.add(body, 0.0)
        return body

    def remove_body(self, instance: Instance) -> None:
        body = body_of(instance)
        if body.attachment is not None:
            self.detach(body)
            for child in list(body.attachment.children):
                self.detach(child)
        if body.entry is not None:
            body.entry.remove()
        if body.contour_entry is not None:
            body.contour_entry.remove()
        if body.motion is not None:
            self.moving.pop(body, None)
        if self.stale_contours is not None:
            self.stale_contours.pop(body, None)
        body.entry = body.contour_entry = instance.body = self.rows[body.row] = None
        self._free_rows = append(self._free_rows, body.row)

    def bodies(self) -> list[Body]:
        return [body for body in self.rows if body is not None]

    def bodies_outside(self, area: Area) -> list[Body]:
        return [
            body for body in self.rows if body is not None and not area.contains(body.position, 0.0)
        ]

    def require_known(self, centre: Vector, reach: float) -> None:
        """Raises `Fault` if a query of that reach would look beyond the region's halo."""
        if self.known_area is not None and not self.known_area.contains(centre, reach):
            raise Fault(
                "this looks farther across a border than the region sees: "
                "shorten the range, or widen the margin of <regions>"
            )

    def set_plane(self, plane: Plane) -> None:
        """Changes the plane, and drops the indexes, whose bounds may lie outside the new one."""
        self.plane, self._trees, self.stale_contours = plane, [], None
        for body in self.bodies():
            body.entry = body.contour_entry = None
            self.put(body, body.position)

    def put(self, body: Body, position: Vector) -> None:
        """Sets a body's position. Unlike `move`, this leaves what is attached to it behind."""
        position = (position[0], 0.0, position[2]) if body.flat else position
        body.position = self.plane.confined(position)
        if body.entry is not None:
            body.entry.update()
        if body.contour_entry is not None:
            body.contour_entry.update()

    def move(self, body: Body, position: Vector) -> None:
        self.put(body, position)
        self.update_attachments(body)

    def set_heading(self, body: Body, theta: float) -> None:
        body.set_theta(theta)
        self.update_attachments(body)

    def set_rotation(self, body: Body, rotation: Rotation) -> None:
        body.rotation = rotation
        self.update_attachments(body)

    def update_attachments(self, body: Body) -> None:
        """Records a body's new pose relative to its parent, and moves its descendants with it."""
        if body.attachment is None:
            return
        self._record_offset(body, body.attachment)
        pending = [body]
        while pending:
            parent = pending.pop()
            for child in _attachment_of(parent).children:
                self._follow(child, parent)
                pending.append(child)
                self.carried += 1

    def _record_offset(self, body: Body, attachment: Attachment) -> None:
        parent = attachment.parent
        if parent is not None:
            attachment.offset = parent.to_local(self.plane.offset(parent.position, body.position))
            if parent.flat and body.flat:
                attachment.theta = body.theta - parent.theta
            else:
                to_parent = algebra.inverse(parent.orientation())
                attachment.rotation = algebra.composed(to_parent, body.orientation())

    def _follow(self, child: Body, parent: Body) -> None:
        attachment = _attachment_of(child)
        self.put(child, algebra.plus(parent.position, parent.to_world(attachment.offset)))
        if parent.flat and child.flat:
            child.set_theta(parent.theta + attachment.theta)
            return
        rotation = algebra.composed(parent.orientation(), attachment.rotation)
        if child.flat:
            ahead = algebra.rotated(rotation, RIGHT)
            child.set_theta(algebra.bearing(0.0 - ahead[2], ahead[0]))
        else:
            child.rotation = rotation

    def attach(self, body: Body, parent: Body) -> None:
        ancestor: Body | None = parent
        for _ in range(MAX_CHAIN_LENGTH):
            if ancestor is body:
                raise Fault(
                    f"attaching {body.instance.name} to {parent.instance.name} makes a loop"
                )
            ancestor = None if ancestor is None else ancestor.parent()
            if ancestor is None:
                self.detach(body)
                _attachment_of(parent).children[body] = None
                _attachment_of(body).parent = parent
                self._record_offset(body, _attachment_of(body))
                return
        raise Fault(f"a chain of attachments is at most {MAX_CHAIN_LENGTH} long")

    def detach(self, body: Body) -> None:
        parent = body.parent()
        if parent is not None:
            del _attachment_of(parent).children[body]
            _attachment_of(body).parent = None

    def motion_of(self, body: Body) -> Kinematics:
        """Returns a body's kinematics for the caller to change, and lists the body as moving."""
        self.moving[body] = None
        if body.motion is None:
            body.motion = Kinematics()
        return body.motion

    def mark_reshaped(self, body: Body) -> None:
        """Notes that a body's shape or scale has changed."""
        if self.stale_contours is not None:
            self.stale_contours[body] = None
        if self.reshaped is not None:
            self.reshaped[body] = None

    def tree_of(self, kind: Layout) -> KdTree:
        """Returns the k-d tree of exactly that class, ghosts included, built on first use."""
        while len(self._trees) <= kind.number:
            self._trees.append(None)
        tree = self._trees[kind.number]
        if tree is None:
            tree = self._trees[kind.number] = KdTree()
            for instance in kind.instances.values():
                body = body_of(instance)
                body.entry = tree.add(body, 0.0)
            for instance in kind.remote_instances.values():
                if isinstance(ghost := instance.body, Body):
                    ghost.entry = tree.add(ghost, 0.0)
        return tree


def _attachment_of(body: Body) -> Attachment:
    if body.attachment is None:
        body.attachment = Attachment()
    return body.attachment

"""This module places bodies, attaches them to one another, and keeps their indexes current."""

from typing import Final, cast

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance, Layout
from oris.server.interp.vm.state import VmState, on_created
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.scheduler.flow_table import FlowTable, on_removed
from oris.server.space import algebra
from oris.server.space.algebra import RIGHT, Rotation, Vector
from oris.server.space.body import WHITE, Attachment, Body, BodyDetails, Kinematics, body_of
from oris.server.space.body_index import BodyIndex, index_of
from oris.server.space.contact_set import ContactSet
from oris.server.space.kd_tree import KdEntry
from oris.server.space.plane import Area, Plane

MAX_CHAIN_LENGTH: Final = 1000  # The most ancestors that a body may get by being attached.


class Space(Singleton, slot=15):
    """Space holds all of a world's bodies, and the plane that they are on.

    Each method that moves or turns a body returns how many attached bodies it took along, for a
    native to charge for.
    """

    state: VmState
    plane: Plane
    known_area: Area | None  # In a region, the area in which every body is known.
    rows: List[Body | None]  # Each body keeps its row, and None marks a free one.
    free_rows: List[u32]
    moving: List[Body | None]  # In the order of their integration, which also closes the gaps.
    moving_count: int
    # These list the bodies whose shape or scale has changed, some of which may have been removed.
    stale_contours: List[Body] | None  # The broad phase reads it. It is None until that is used.
    reshaped: List[Body] | None  # A region reads it.
    contacts: ContactSet  # The pairs that the last collision phase found to touch.
    has_solids: bool  # Until a body is made solid, walking needs no collision tests.
    flat_class: Text  # These are the names of two classes.
    avatar_class: Text

    def __init__(self, state: VmState) -> None:
        super().__init__(state.memory)
        Plane(state.memory)
        self.rows, self.moving = new(self, List[Body | None]), new(self, List[Body | None])
        self.free_rows = new(self, List[u32])
        self.flat_class, self.avatar_class = state.texts.of("Object2d"), state.texts.of("Avatar")
        self.contacts = new(self, ContactSet)

    # Adding and removing.

    @export
    @noinline
    def add_body(self, instance: Instance) -> Body:
        kind = instance.kind
        body = instance.body = new(self, Body)
        body.instance, body.color, body.flat = instance, WHITE, self._is_a(kind, self.flat_class)
        body.is_avatar = self._is_a(kind, self.avatar_class)
        if len(self.free_rows) == 0:
            body.row = len(self.rows)
            self.rows.append(body)
        else:
            body.row = self.free_rows.pop()
            self.rows[body.row] = body
        if kind.body_index is None:
            index = kind.body_index = new(self, BodyIndex)
            index.kind, index.rows = kind, self.rows
        _index_of(body).add(body)
        return body

    def _is_a(self, kind: Layout, name: Text) -> bool:
        base = self.state.find_class_named(name)
        return base is not None and kind.is_a(base)

    @export
    @noinline
    def remove_body(self, instance: Instance) -> None:
        body = body_of(instance)
        details = body.details
        if details is not None:
            body.unlink()
            while details.attachment is not None and details.attachment.first_child is not None:
                details.attachment.first_child.unlink()
            if details.contour_entry is not None:
                cast(KdEntry, details.contour_entry).remove()
                details.contour_entry = None
        _index_of(body).remove(body)
        self.stop(body)
        instance.body = self.rows[body.row] = None
        self.free_rows.append(body.row)

    # Poses.

    @export
    def set_plane(self, width: float, height: float, wrap: bool) -> None:
        """Changes the plane, and drops the indexes, whose bounds may lie outside the new one."""
        self.plane.set_bounds(width, height, wrap)
        self.stale_contours = None
        for body in self.rows:
            if body is not None:
                details = body.details
                if details is not None:
                    details.entry = None
                    details.contour_entry, details.is_contour_stale = None, False
                body.position = self.plane.confined(body.position)
        for kind in self.state.layouts:
            index = index_of(kind)
            if index is not None:
                index.clear()

    @export
    def put(self, body: Body, position: Vector) -> None:
        """Sets a body's position. Unlike `move`, this leaves what is attached to it behind."""
        old, details = body.position, body.details
        body.position = self.plane.confined(
            (position[0], 0.0 if body.flat else position[1], position[2])
        )
        _index_of(body).move(body, old)
        if details is not None and details.contour_entry is not None:
            cast(KdEntry, details.contour_entry).update()

    @export
    @inline
    def move(self, body: Body, position: Vector) -> int:
        self.put(body, position)
        return self._carry(body)

    @export
    def set_heading(self, body: Body, theta: float) -> int:
        body.set_theta(theta)
        return self._carry(body)

    @export
    def set_rotation(self, body: Body, rotation: Rotation) -> int:
        body.rotation = rotation
        return self._carry(body)

    # Attachments.

    @inline
    def _carry(self, body: Body) -> int:
        return 0 if body.attachment is None else self._update_attachments(body)

    @noinline
    def _update_attachments(self, root: Body) -> int:
        """Records a body's new pose relative to its parent, and moves its descendants with it."""
        self._record_offset(root)
        count, body = 0, root.next_descendant(root)
        while body is not None:
            self._follow_parent(body)
            count, body = count + 1, body.next_descendant(root)
        return count

    @noinline
    def _record_offset(self, body: Body) -> None:
        attachment = _attachment_of(body)
        parent = attachment.parent
        if parent is not None:
            attachment.offset = parent.to_local(self.plane.offset(parent.position, body.position))
            if parent.flat and body.flat:
                attachment.theta = body.theta - parent.theta
            else:
                to_parent = algebra.inverse(parent.orientation())
                attachment.rotation = algebra.composed(to_parent, body.orientation())

    def _follow_parent(self, child: Body) -> None:
        attachment = _attachment_of(child)
        parent = cast(Body, attachment.parent)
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

    @export
    def attach(self, body: Body, parent: Body) -> int:
        """Attaches a body to a parent, and returns how many ancestors that gives it."""
        ancestor: Body | None = parent
        length = 0
        while ancestor is not None:
            if length == MAX_CHAIN_LENGTH:
                raise Fault(f"a chain of attachments is at most {MAX_CHAIN_LENGTH} long")
            if ancestor is body:
                raise Fault(
                    f"attaching {body.instance.name} to {parent.instance.name} makes a loop"
                )
            ancestor, length = ancestor.parent(), length + 1
        body.unlink()
        body.link_to(parent)
        self._record_offset(body)
        return length

    def detach(self, body: Body) -> None:
        body.unlink()

    # Motion.

    @export
    def motion_of(self, body: Body) -> Kinematics:
        """Returns a body's kinematics for the caller to change, and lists the body as moving."""
        motion = body.motion
        if motion is None:
            motion = body.motion = new(self, Kinematics)
        if not motion.is_moving:
            if len(self.moving) > 2 * self.moving_count + 16:  # Few gaps are not worth closing.
                self.close_gaps()
            motion.is_moving, motion.slot = True, len(self.moving)
            self.moving.append(body)
            self.moving_count += 1
        return motion

    def stop(self, body: Body) -> None:
        """Takes a body off the list of those that move, if it is on it."""
        motion = body.motion
        if motion is not None and motion.is_moving:
            motion.is_moving, self.moving[motion.slot] = False, None
            self.moving_count -= 1

    @noinline
    def close_gaps(self) -> None:
        kept = 0
        for body in self.moving:
            if body is not None:
                self.moving[kept], cast(Kinematics, body.motion).slot = body, kept
                kept += 1
        self.moving.length = kept

    # Shapes and regions.

    @export
    def mark_reshaped(self, body: Body) -> None:
        """Notes that a body's shape or scale has changed."""
        if self.stale_contours is not None and not body.ensure_details().is_contour_stale:
            body.ensure_details().is_contour_stale = True
            self.stale_contours.append(body)
        if self.reshaped is not None and not body.ensure_details().is_reshaped:
            body.ensure_details().is_reshaped = True
            self.reshaped.append(body)

    @export
    def take_reshaped(self) -> List[Body]:
        """Returns the bodies that were reshaped since the last call, or at the first call all."""
        found = new(self, List[Body])
        if self.reshaped is None:
            for each in self.rows:
                if each is not None:
                    found.append(each)
        else:
            for body in self.reshaped:
                cast(BodyDetails, body.details).is_reshaped = False
                if body.instance.body is body:
                    found.append(body)
        self.reshaped = new(self, List[Body])
        return found

    @export
    def bodies_outside(self, area: Area) -> List[Body]:
        found = new(self, List[Body])
        for row in range(len(self.rows)):
            self.rows.prefetch_ahead(row)
            if (body := self.rows[row]) is not None and not area.contains(body.position, 0.0):
                found.append(body)
        return found

    @property
    def body_count(self) -> int:
        """Returns how many bodies there are. A price may go by that, but not by the free rows."""
        return len(self.rows) - len(self.free_rows)

    @export
    def close_up_rows(self) -> None:
        """Leaves no free row for loops to mispredict. Call it only before the first picture."""
        rows, kept = self.rows, 0
        for body in rows:
            if body is not None:
                rows[kept], body.row = body, kept
                kept += 1
        rows.length = kept
        self.free_rows.clear()

    @inline
    def require_known(self, centre: Vector, reach: float) -> None:
        """Raises `Fault` if a query of that reach would look beyond the region's halo."""
        if self.known_area is not None and not self.known_area.contains(centre, reach):
            raise Fault(
                "this looks farther across a border than the region sees: "
                "shorten the range, or widen the margin of <regions>"
            )

    # The rest is for Python alone.

    def bodies(self) -> list[Body]:
        return [body for body in self.rows if body is not None]


@inline
def _index_of(body: Body) -> BodyIndex:
    return cast(BodyIndex, body.instance.kind.body_index)


def _attachment_of(body: Body) -> Attachment:
    return cast(Attachment, body.attachment)


@on_created.listen
def _add_body(state: VmState, instance: Instance) -> None:
    if instance.kind.situated and instance.body is None:
        state.singleton(Space).add_body(instance)


@on_removed.listen
def _remove_body(table: FlowTable, instance: Instance) -> None:
    if instance.body is not None:
        table.singleton(Space).remove_body(instance)

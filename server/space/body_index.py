"""This module has the index of one class's bodies."""

from typing import cast

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.kd_tree import KdTree, new_tree


class BodyIndex(Record):
    """A body index finds the bodies of exactly one class, ghosts included."""

    kind: Layout
    size: int
    tree: KdTree | None

    def add(self, body: Body) -> None:
        self.size += 1
        if self.tree is not None:
            body.ensure_details().entry = self.tree.add(body, 0.0)

    def remove(self, body: Body) -> None:
        self.size -= 1
        details = body.details
        if details is not None and details.entry is not None:
            details.entry.remove()
            details.entry = None

    @inline
    def move(self, body: Body, old: Vector) -> None:
        details = body.details
        if details is not None and details.entry is not None:
            details.entry.update()

    def drop(self) -> None:
        self.tree = None

    @noinline
    def require_tree(self, rows: List[Body | None]) -> KdTree:
        tree = self.tree
        if tree is None:
            tree = self.tree = new_tree(self)
            for body in rows:
                if body is not None and body.instance.kind is self.kind:
                    body.ensure_details().entry = tree.add(body, 0.0)
        return tree


@inline
def index_of(kind: Layout) -> BodyIndex | None:
    return cast("BodyIndex | None", kind.body_index)

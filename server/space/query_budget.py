"""This module counts the work of a query on contours, and bounds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.state import VmState
from oris.server.kernel.records import Singleton
from oris.server.space.kd_tree import KdTree, risk_search

MAX_QUERY_WORK: Final = 20_000_000  # One query gives up after this many micro-instructions.
_QUERY_WORK: Final = 20  # It costs this many before it has found anything,
_PYTHON_QUERY_WORK: Final = 2000  # or this many if Python makes it.


class QueryBudget(Singleton, slot=19):
    """The query budget is what the query under way may still spend, in micro-instructions.

    Every loop of a query stops once it is spent, and what the query then returns means nothing.
    Only work that the world's saved state decides is counted, so a query costs the same whatever
    the caches hold.
    """

    state: VmState
    given: int
    left: int
    searched: int  # The trees that it has searched hold this many bodies.

    def begin(self, work: int = MAX_QUERY_WORK) -> None:
        self.given = self.left = work
        self.searched = 0

    def take(self, work: int) -> bool:
        """Counts some work, and tells whether the query may go on."""
        self.left -= work
        return self.left >= 0

    def take_search(self, tree: KdTree, work: int) -> None:
        """Counts that work, and the usual work of finding a place in a tree."""
        self.take(work + tree.descent_work())
        self.searched += tree.size

    def is_spent(self) -> bool:
        return self.left < 0

    def used(self) -> int:
        return self.given - self.left

    def pay(self) -> None:
        """Charges a native for its query, and raises `Fault` if that has given up."""
        self.state.spend_little(_QUERY_WORK + self.used())
        risk_search(self.state, self.searched)
        if self.is_spent():
            raise Fault("there are too many shapes here, or too many parts, to test in one step")

    @contextmanager
    def limited_to(self, work: int) -> Iterator[None]:
        """Begins a query that cannot fail, and then charges for it. It is for Python alone."""
        self.begin(work)
        yield
        self.state.spend_little(_PYTHON_QUERY_WORK + self.used())

"""This module counts the work of a query on contours, and bounds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.state import VmState
from oris.server.kernel.records import Singleton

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

    def begin(self, work: int = MAX_QUERY_WORK) -> None:
        self.given = self.left = work

    def take(self, work: int) -> bool:
        """Counts some work, and tells whether the query may go on."""
        self.left -= work
        return self.left >= 0

    def is_spent(self) -> bool:
        return self.left < 0

    def used(self) -> int:
        return self.given - self.left

    def pay(self) -> None:
        """Charges a native for its query, and raises `Fault` if that has given up."""
        self.state.spend_little(_QUERY_WORK + self.used())
        if self.is_spent():
            raise Fault("there are too many shapes here, or too many parts, to test in one step")

    @contextmanager
    def limited_to(self, work: int) -> Iterator[None]:
        """Begins a query that cannot fail, and then charges for it. It is for Python alone."""
        self.begin(work)
        yield
        self.state.spend_little(_PYTHON_QUERY_WORK + self.used())

"""Long lists, given out a part at a time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from oris.protocol.findings import Page
from oris.protocol.limits import PAGE_LENGTH

A = TypeVar("A")
B = TypeVar("B")


def page(
    found: Sequence[A], describe: Callable[[A], B], start: int = 0, length: int = PAGE_LENGTH
) -> Page[B]:
    return Page(tuple(map(describe, found[start : start + length])), len(found))


def search_key(search: str) -> str:
    """To be sought in a name that is case-folded too."""
    return search.strip().casefold()

"""This module paginates and searches the long lists in answers to queries."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from oris.protocol.findings import Page
from oris.protocol.limits import PAGE_LENGTH

A = TypeVar("A")
B = TypeVar("B")


def page(
    found: Sequence[A], describe: Callable[[A], B], start: int = 0, length: int = PAGE_LENGTH
) -> Page[B]:
    """Describes one page of the items found, and counts them all."""
    return Page(tuple(map(describe, found[start : start + length])), len(found))


def search_key(search: str) -> str:
    """Normalises a search, to be looked for in case-folded names."""
    return search.strip().casefold()

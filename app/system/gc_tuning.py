"""This module tunes Python's garbage collector, which would walk a world's many long-lived objects
too often.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 50_000  # So many objects are allocated between two collections.


@contextmanager
def infrequent_gc() -> Iterator[None]:
    previous = gc.get_threshold()
    gc.set_threshold(previous[0] and max(previous[0], _YOUNG_OBJECTS), *previous[1:])
    try:
        yield
    finally:
        gc.set_threshold(*previous)

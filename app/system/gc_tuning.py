"""This module slows Python's garbage collector, which would walk a world's objects too often."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 50_000  # So many objects are allocated between two collections.


@contextmanager
def infrequent_gc() -> Iterator[None]:
    """Raises the collector's threshold for the block, unless it is 0, which means never."""
    previous = gc.get_threshold()
    gc.set_threshold(previous[0] and max(previous[0], _YOUNG_OBJECTS), *previous[1:])
    try:
        yield
    finally:
        gc.set_threshold(*previous)


def skip_final_collection() -> None:
    """Spares the process its walks over every object as it ends. Cycles then get no finaliser."""
    atexit.register(gc.freeze)

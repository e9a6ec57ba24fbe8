"""This module reports a missing extra, which is an optional part of an install, in one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from oris.common.errors import OrisError


class MissingExtra(OrisError):
    """This error says that a feature needs packages that are not installed."""


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns an `ImportError` in the block into `MissingExtra`. `purpose` starts the message."""
    try:
        yield
    except ImportError as error:
        remedy = f"in the folder of oris, run: pip install '.[{extra}]'"
        raise MissingExtra(f"{purpose} needs the {extra} extra ({error}): {remedy}") from None

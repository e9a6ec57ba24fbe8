"""The optional parts of an install, and the one line that says that one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from oris.common.errors import OrisError


class MissingExtra(OrisError):
    """What was asked for needs packages that are not installed."""


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the imports of an extra's packages. `purpose` starts the error's sentence."""
    try:
        yield
    except ImportError as error:
        remedy = f"in the folder of oris, run: pip install '.[{extra}]'"
        raise MissingExtra(f"{purpose} needs the {extra} extra ({error}): {remedy}") from None

"""This module has the asyncio waits that several commands share."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING

from oris.common.errors import OrisError

if TYPE_CHECKING:
    from oris.client import User

_UPDATES_FOR_ERRORS = 3  # An edit's new code has run by then, and may have failed.


async def until_first(*awaited: Awaitable[object]) -> None:
    """Waits until one of them ends, cancels the others, and raises what it raised."""
    tasks = [asyncio.ensure_future(each) for each in awaited]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()


async def await_failures(user: "User") -> None:
    """Waits a few updates after an edit, so that any run-time error in its code arrives."""
    with suppress(OrisError):  # The edit stands, even if it has ended the world.
        for _ in range(_UPDATES_FOR_ERRORS):
            await user.next_update()

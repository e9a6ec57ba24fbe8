"""This module has what the commands that are given a link share."""

import getpass
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import click

from oris.cli.options import F

if TYPE_CHECKING:
    from oris.client import User

_Result = TypeVar("_Result")


def default_name() -> str:
    try:
        return getpass.getuser()[:32]  # A server refuses a longer name.
    except (OSError, KeyError):
        return "guest"


def name_option(help: str) -> Callable[[F], F]:
    return click.option("--name", default=default_name, help=help)


def read_link(given: str) -> str:
    """Returns the link, or for `-` the first line of standard input, which `ps` does not show."""
    return sys.stdin.buffer.readline().decode(errors="replace") if given == "-" else given


@dataclass(frozen=True)
class RemoteWorld:
    """A remote world is a served world that a command joins briefly, with no avatar."""

    link: str
    name: str

    def run(self, action: Callable[["User"], Awaitable[_Result]]) -> _Result:
        """Connects, awaits the action, disconnects, and returns what the action gave."""
        import asyncio

        from oris.client import connect

        async def connect_and_run(link: str) -> _Result:
            async with connect(link, name=self.name, avatar=False) as user:
                return await action(user)

        return asyncio.run(connect_and_run(read_link(self.link)))

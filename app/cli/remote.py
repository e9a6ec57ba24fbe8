"""What the commands that are given a link share."""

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
        return getpass.getuser()[:32]
    except (OSError, KeyError):
        return "guest"


def name_option(help: str) -> Callable[[F], F]:
    return click.option("--name", default=default_name, help=help)


def read_link(given: str) -> str:
    """`-` is the first line of standard input, which, unlike an argument, `ps` does not show."""
    return sys.stdin.buffer.readline().decode(errors="replace") if given == "-" else given


@dataclass(frozen=True)
class RemoteWorld:
    """A short one, with no avatar."""

    link: str
    name: str

    def run(self, action: Callable[["User"], Awaitable[_Result]]) -> _Result:
        import asyncio

        from oris.client import connect

        async def visit(link: str) -> _Result:
            async with connect(link, name=self.name, avatar=False) as user:
                return await action(user)

        return asyncio.run(visit(read_link(self.link)))

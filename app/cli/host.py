"""This module has `oris host` and `oris upload`, which control a served world from outside."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from oris.cli.options import FILE
from oris.cli.remote import RemoteWorld, default_name, name_option
from oris.common.control_chars import escape_controls
from oris.output.terminal import report, tell
from oris.protocol.events import Notice
from oris.protocol.limits import MAX_SPEED, MIN_SPEED
from oris.protocol.roles import Role

if TYPE_CHECKING:
    from oris.client import User


def _set_pace(remote: RemoteWorld, action: Callable[["User"], Awaitable[None]]) -> None:
    async def run_and_describe(user: "User") -> str:
        await action(user)
        state = "paused" if user.paused else "running"
        return f"{state} at cycle {user.clock}, speed {user.speed:g}"

    tell(remote.run(run_and_describe))


@click.group()
@click.argument("link")
@click.pass_context
def host(context: click.Context, link: str) -> None:
    """Control a served world. Needs the host's link; - reads it from standard input."""
    context.obj = RemoteWorld(link, default_name())


@host.command()
@click.pass_obj
def pause(remote: RemoteWorld) -> None:
    """Stop the clock. Users can still join and edit."""
    _set_pace(remote, lambda user: user.pause())


@host.command()
@click.pass_obj
def resume(remote: RemoteWorld) -> None:
    """Start the clock again."""
    _set_pace(remote, lambda user: user.resume())


@host.command()
@click.argument("cycles", metavar="[N]", type=click.IntRange(min=1), default=1)
@click.pass_obj
def step(remote: RemoteWorld, cycles: int) -> None:
    """Pause, and run one cycle or N."""
    _set_pace(remote, lambda user: user.step(cycles))


@host.command()
@click.argument("factor", metavar="X", type=click.FloatRange(MIN_SPEED, MAX_SPEED))
@click.pass_obj
def speed(remote: RemoteWorld, factor: float) -> None:
    """Run X times as fast as the physical clock."""
    _set_pace(remote, lambda user: user.set_speed(factor))


@host.command()
@click.argument("cycle", type=click.IntRange(min=0))
@click.pass_obj
def seek(remote: RemoteWorld, cycle: int) -> None:
    """Take a replay to that cycle."""
    _set_pace(remote, lambda user: user.seek(cycle))


@host.command()
@click.pass_obj
def users(remote: RemoteWorld) -> None:
    """List who is there, this command included."""
    for user in remote.run(lambda user: user.users()):
        click.echo(escape_controls(_describe_user(user)))


def _describe_user(user: dict[str, Any]) -> str:
    agent = f"steering {user['agent']}" if user["agent"] else ""
    notes = ", ".join(filter(None, [user["avatar"], agent, "" if user["connected"] else "away"]))
    return f"@{user['number']:<4} {user['role'] or '?':10} {user['name']:16} {notes}".strip()


@host.command()
@click.argument("name")
@click.pass_obj
def kick(remote: RemoteWorld, name: str) -> None:
    """Remove a user, by NAME or @NUMBER. To keep them out, renew their role."""
    remote.run(lambda user: user.kick(name))
    tell(f"removed {name}; their link works until you renew its role")


@host.command()
@click.argument("role", type=click.Choice(get_args(Role)))
@click.pass_obj
def renew(remote: RemoteWorld, role: Role) -> None:
    """Print a new link for a role. The old one stops working, and its holders are removed."""
    click.echo(escape_controls(remote.run(lambda user: user.renew(role))))


@click.command()
@click.argument("link")
@click.argument("file", type=FILE)
@name_option("Who the upload is from.")
def upload(link: str, file: Path, name: str) -> None:
    """Send a model, an image or a sound, and print the name by which code loads it.

    The files that it needs from its own folder go with it. Needs a creator's link.
    """

    async def send(user: "User") -> str:
        loadable = await user.upload(file)
        for event in user.take_events():
            if isinstance(event, Notice):
                report(event)
        return loadable

    click.echo(escape_controls(RemoteWorld(link, name).run(send)))

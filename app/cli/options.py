"""This module has the options that several commands share."""

import gc
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from oris.common.errors import OrisError

F = TypeVar("F", bound=Callable[..., Any])

PLUGINS = "oris.plugins"  # Under this key, click's `context.meta` has what --plugin named.
_ALLOWED = "oris.allowed"  # Under this key, it has what --allow named.
FILE = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
screenshot = click.option(
    "--screenshot", type=FILE, help="Save a picture and stop. Needs no display."
)


def _parse_settings(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    for each in given:
        if "=" not in each:
            raise click.BadParameter(f"write name=value or Class.attribute=value, found {each!r}")
    return {name: value for name, _, value in (each.partition("=") for each in given)}


def _load_plugins(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> None:
    from oris.natives import load_plugin

    # The engine's modules live to the end, so the garbage collector need not walk them. Plug-ins
    # load afterwards: frozen objects are never collected, so their files might never be flushed.
    gc.freeze()
    context.meta[PLUGINS] = names
    for name in names:
        load_plugin(name)


plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE.py|MODULE",
    callback=_load_plugins,
    expose_value=False,
    help="Load natives written in Python.",
)


def _allow(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> None:
    context.meta[_ALLOWED] = words


allow_option = click.option(
    "--allow",
    multiple=True,
    metavar="BRIDGE[=WHAT]",
    callback=_allow,
    expose_value=False,
    help="Let the host's code use prolog, java, files, sockets or pipes.",
)


def ray_option(help: str) -> Callable[[F], F]:
    return click.option("--ray", metavar="ADDRESS", help=help)


def regions_option(command: F) -> F:
    """Adds `--ray` to a command with the `world_options`. It must be the innermost decorator."""

    @wraps(command)
    def with_ray(ray: str | None, **options: Any) -> Any:
        if ray is None:
            return command(**options)
        from oris.cluster.placement import on_cluster
        from oris.loader import load_spec

        if not load_spec(options["world"], allow_read=options["allow_read"])[0].split:
            raise OrisError("--ray runs a world's regions, and its world.xml has no <regions>")
        with on_cluster(ray, click.get_current_context().meta[PLUGINS], allowed_bridges()):
            return command(**options)

    return ray_option("Run the world's regions on this Ray cluster.")(cast(F, with_ray))


def allowed_bridges() -> tuple[str, ...]:
    """Returns what the current command's --allow named."""
    return tuple(click.get_current_context().meta.get(_ALLOWED, ()))


def world_options(command: F) -> F:
    """Adds WORLD and the options that load it. They are listed last first, as decorators apply."""
    for option in (
        plugin_option,
        allow_option,
        click.option(
            "--allow-read",
            multiple=True,
            metavar="DIR",
            type=click.Path(exists=True, path_type=Path),
            help="Let the world read this folder too.",
        ),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="NAME=VALUE",
            callback=_parse_settings,
            help="Set a global, Class.attribute, scheduler.mode or scheduler.order.",
        ),
        click.option(
            "--seed",
            type=click.IntRange(-(1 << 63), (1 << 64) - 1),
            metavar="S",
            help="The seed, if not the world's own or 0.",
        ),
        click.argument("world", nargs=-1, required=True),
    ):
        command = option(command)
    return command

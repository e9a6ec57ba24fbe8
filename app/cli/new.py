"""This module has `oris new` and `oris demo --list`, which help to find a world to start from."""

import shlex
from pathlib import Path

import click

from oris.common.control_chars import escape_controls
from oris.output.terminal import tell


def _columns(rows: list[tuple[str, str]]) -> str:
    width = max(len(left) for left, _ in rows)
    return "\n".join(f"  {left:{width}}  {right}" for left, right in rows)


def _list_worlds(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from oris.gallery import examples

        click.echo(_columns([(each.name, each.headline) for each in examples()]))
        click.echo("\nSee one with: oris demo NAME. Copy one with: oris new NAME.")
        context.exit()


list_option = click.option(
    "--list",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_worlds,
    help="Show the bundled worlds, and stop.",
)


def _edits_to_try(folder: Path) -> str:
    from oris.gallery import edits_in, opening_comment

    lines = ["Edits to try, with the creator's link:"]
    for edit in edits_in(folder):
        lines.append(f"  oris send LINK {shlex.quote(str(edit))}")
        lines += (f"      {line}" for line in opening_comment(edit).splitlines())
    return "\n".join(lines)


def suggest_edits(world: str) -> None:
    """Prints the sample edits of a bundled world, and nothing for any other."""
    from oris.loader import bundled_worlds, locate

    if (description := locate(world)) in bundled_worlds().values():
        tell(_edits_to_try(description.parent))


@click.command()
@click.argument("name")
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@list_option
def new(name: str, folder: Path | None) -> None:
    """Copy a bundled world to a new or empty FOLDER, which is called NAME unless you say."""
    from oris.gallery import example

    world, folder = example(name), folder or Path(name)
    world.copy_to(folder)
    copy = shlex.quote(str(folder))
    steps = [
        (f"oris demo {copy}", "see it in a window"),
        (f"oris serve {copy} --watch", "serve it, and apply each change that you save"),
        (f"oris run {copy} --cycles 1800", "run it with no window, and print its results"),
    ]
    opening = f"Copied {name} to {folder}. Its rules are in {folder / world.model.name}. Next:"
    click.echo(escape_controls("\n".join([opening, _columns(steps), _edits_to_try(folder)])))

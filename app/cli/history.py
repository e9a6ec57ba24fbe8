"""This module has `oris history`, `show`, `undo` and `export`, which deal with a world's edits."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from oris.cli.options import FOLDER, plugin_option
from oris.cli.remote import RemoteWorld, name_option
from oris.common.control_chars import escape_controls
from oris.common.errors import OrisError
from oris.output.terminal import tell
from oris.protocol import exports
from oris.system.files import replace_file

if TYPE_CHECKING:
    from oris.client import User

_Question = tuple[Literal["history", "export", "source"], str]  # A "source" names its definition.

_MAX_NAMES_SHOWN = 4
_name_option = name_option("Who you are in the history.")


def _inquire(where: str, name: str, *questions: _Question) -> list[Any]:
    """Puts the questions to a served world by its link, or to a stored world by its folder."""
    # Even a mistyped link must not be echoed as a path. The slice skips a Windows drive, as in C:/.
    if where != "-" and ":/" not in where[2:]:
        return _inquire_of_folder(Path(where), questions)

    async def ask(user: "User") -> list[Any]:
        return [await user.inquire(*question) for question in questions]

    return RemoteWorld(where, name).run(ask)


def _inquire_of_folder(path: Path, questions: Sequence[_Question]) -> list[Any]:
    from oris import natives
    from oris.protocol.intents import Inquire
    from oris.server.store import JournalPlayer, StateFolder

    player = JournalPlayer.at_end(StateFolder(path), natives.plugins())
    answers = [player.inquire(Inquire(0, *question)) for question in questions]
    for note in player.notes:
        tell(f"warning: {note}")
    return answers


@click.command()
@click.argument("where", metavar="LINK|DIR")
@click.argument("edit", type=int, required=False)
@_name_option
@plugin_option
def history(where: str, edit: int | None, name: str) -> None:
    """List a world's edits, or print the text of one."""
    (entries,) = _inquire(where, name, ("history", ""))
    if edit is not None:
        texts = [each["text"] for each in entries if each["number"] == edit]
        if not texts:
            raise OrisError(f"there is no edit {edit} in the history")
        click.echo(escape_controls(texts[0].rstrip("\n")))
        return
    for each in entries:
        click.echo(escape_controls(_describe_edit(each).replace("\n", " ")))
    if not entries:
        tell("there are no edits yet")


def _describe_edit(entry: dict[str, Any]) -> str:
    changed = entry["changed"]
    what = ", ".join(changed[:_MAX_NAMES_SHOWN]) or " ".join(entry["text"].split())[:60]
    if len(changed) > _MAX_NAMES_SHOWN:
        what += f" and {len(changed) - _MAX_NAMES_SHOWN} more"
    place = "" if entry["source"].startswith("<edit") else f"  {entry['source']}"
    mark = "  (undone)" if entry["undone"] else ""
    columns = f"{entry['number']:4}  cycle {entry['clock']:<8} {entry['author']:12}"
    return f"{columns} {what}{place}{mark}"


@click.command()
@click.argument("where", metavar="LINK|DIR")
@click.argument("definition")
@_name_option
@plugin_option
def show(where: str, definition: str, name: str) -> None:
    """Print the current text of a DEFINITION, such as Sheep::main, to edit and send back."""
    (text,) = _inquire(where, name, ("source", definition))
    click.echo(escape_controls(text), nl=False)


@click.command()
@click.argument("link")
@click.argument("edit", type=click.IntRange(min=1), required=False)
@click.option("--force", is_flag=True, help="Even if a later edit changed the same definitions.")
@_name_option
def undo(link: str, edit: int | None, force: bool, name: str) -> None:
    """Restore the definitions from before an EDIT, which is by default your own latest."""
    tell(RemoteWorld(link, name).run(lambda user: user.undo(edit or 0, force)))


@click.command()
@click.argument("where", metavar="LINK|DIR")
@click.argument("folder", type=FOLDER, default="export")
@click.option("--force", is_flag=True, help="Replace files that are there.")
@_name_option
@plugin_option
def export(where: str, folder: Path, force: bool, name: str) -> None:
    """Write the current definitions to FOLDER, as files that load again."""
    texts, data = _inquire(where, name, ("export", ""), ("export", exports.DATA_FILES))
    copied = {file_name: each for file_name, each in data.items() if each is not None}
    files = {file_name: text.encode() for file_name, text in texts.items()} | copied
    for file_name in files:
        if not (exports.is_data_name if file_name in copied else exports.is_text_name)(file_name):
            raise OrisError(f"the server gave a file the name {file_name!r}, which is refused")
        if not Path(os.path.realpath(folder / file_name)).is_relative_to(os.path.realpath(folder)):
            raise OrisError(f"a link leads {folder / file_name} out of {folder}: remove it")
        if os.path.lexists(folder / file_name) and not force:
            raise OrisError(f"{folder / file_name} exists: choose another folder, or add --force")
    earlier = [each for each in folder.glob("*") if exports.is_text_name(each.name)]
    for place in dict.fromkeys([folder, *((folder / each).parent for each in files)]):
        try:
            place.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OrisError(f"cannot make {place}: {error.strerror}") from None
    for file_name, contents in files.items():
        replace_file(folder / file_name, contents)
    tell(f"wrote {', '.join(files) or 'nothing'} in {folder}")
    if exports.SINGLE_INSTANCES_FILE in files:
        tell(f"what a new world cannot load yet is set aside in {exports.SINGLE_INSTANCES_FILE}")
    if left_out := sorted(data.keys() - copied.keys()):
        tell(f"warning: the world has read these too, so copy them: {', '.join(left_out)}")
    if stale := sorted(each.name for each in earlier if each.name not in files):
        tell(f"warning: these in {folder} are no part of this export: {', '.join(stale)}")

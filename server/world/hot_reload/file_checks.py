"""This module validates changed data files, so that a broken or half-saved one is not reloaded."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from oris.server.interp.vm.code import Fault
from oris.server.library.data import load_table
from oris.server.runtime.content import ContentStore
from oris.server.runtime.external import MISSING
from oris.server.runtime.file_metadata import TableOptions
from oris.server.world.hot_reload.data_files import assets_using, referenced_files, with_files

_Use = Callable[[ContentStore], object]  # Reads a file from the store as the program has read it.
_LINE_ENDS = (b"\n", b"\r")
_UNFINISHED = "its last line is unfinished; if that is meant, end it with a line break"
_MAX_RIFF_LENGTH = 0x7FFF_0000  # A larger length in a WAV or AVI header means that it is unknown.


@dataclass
class CheckedFiles:
    """Checked files are the changed files, sorted into those to reload and those to refuse."""

    accepted: dict[str, bytes] = field(default_factory=dict)  # With new files that they need.
    refused: dict[str, str] = field(default_factory=dict)  # The reason, by the file's name.
    referenced: set[str] = field(default_factory=set)  # Files that the new versions name.


def check_files(
    content: ContentStore, changed: Mapping[str, bytes], read: Callable[[str], bytes | str]
) -> CheckedFiles:
    """Checks changed files without altering the store.

    A broken file holds back only the files that depend on it. Refusing one file may break another,
    so the check is repeated until it refuses no more.
    """
    checked = CheckedFiles()

    def read_other(name: str) -> bytes | str:
        checked.referenced.add(name)
        return MISSING if name in checked.refused else read(name)

    for name, data in changed.items():
        with _refusing(checked, [name]):
            _check_alone(content, name, data)
    while True:
        good = {name: data for name, data in changed.items() if name not in checked.refused}
        trial = with_files(content, good, read_other)
        for kind, asset in assets_using(content, good):
            used = sorted(referenced_files(content, asset) & good.keys())
            with _refusing(checked, [asset.entry] if asset.entry in good else used):
                trial.load_asset(kind, asset.entry, may_read=True)
        if checked.refused.keys().isdisjoint(good):
            new = sorted(trial.hashes.keys() - content.hashes.keys())
            checked.accepted = good | {name: trial.bytes_of(name) for name in new}
            return checked


@contextmanager
def _refusing(checked: CheckedFiles, names: list[str]) -> Iterator[None]:
    """Marks the named files as refused if the block raises."""
    try:
        yield
    except Exception as error:  # A reader that trips over a damaged file must not stop a server.
        reason = str(error) if isinstance(error, Fault) else f"its reader failed with {error!r}"
        checked.refused |= dict.fromkeys(names, reason)


def _check_alone(content: ContentStore, name: str, data: bytes) -> None:
    """Raises `Fault` unless a file's new version can be used in every way that the old one was."""
    if not data:
        raise Fault("it is empty")
    if name not in content.hashes:
        return
    old = content.bytes_of(name)
    if _is_truncated(old, data):
        raise Fault("it is cut short")
    if name.lower().endswith(".obj") and b"\nf " in old:  # Any prefix of an OBJ file is valid.
        if b"\nf " not in data:  # Each face is a line that starts with "f".
            raise Fault("it ends before its faces")
        if old.endswith(_LINE_ENDS) and not data.endswith(_LINE_ENDS):
            raise Fault(_UNFINISHED)
    before, after = (with_files(content, {name: each}, lambda _: MISSING) for each in (old, data))
    for use in _uses(content, name, old):
        try:
            use(after)
        except Fault:
            if _works(use, before):
                raise


def _works(use: _Use, content: ContentStore) -> bool:
    try:
        use(content)
    except Fault:
        return False
    return True


def _uses(content: ContentStore, name: str, old: bytes) -> Iterator[_Use]:
    """Yields a function for each way in which the world has read a file."""
    # A snapshot of format 1 does not say how its tables were read.
    usual = [TableOptions()] if content.is_data_file(name) else []
    for options in content.metadata.tables.get(name, usual):
        yield partial(_read_table, name, options, old.endswith(_LINE_ENDS))
    # A model only warns of a texture or a sound that it cannot use, and then goes without.
    if any(asset.entry != name for _, asset in assets_using(content, [name])):
        for kind in ("image", "sound"):
            yield partial(ContentStore.load_asset, kind=kind, name=name, may_read=False)


def _read_table(name: str, options: TableOptions, ended_line: bool, content: ContentStore) -> None:
    """Reads a table, and raises `Fault` if it seems to be cut short within its last row.

    `ended_line` says that the old version ended with a line break. Only a workbook has `numbers`.
    """
    table = load_table(content, name, name, options)
    is_text, data = not table.numbers, content.bytes_of(name)
    last_cells = [cells[-1] if cells else "" for cells in table.cells[: len(table.listed_names())]]
    if is_text and ended_line and not data.endswith(_LINE_ENDS) and not last_cells[-1]:
        raise Fault(_UNFINISHED)


def _is_truncated(old: bytes, new: bytes) -> bool:
    """Guesses whether a file is only partly written, which many readers would not notice."""
    if new.startswith(b"RIFF"):  # The next four bytes give its length.
        return len(new) < int.from_bytes(new[4:8], "little") < _MAX_RIFF_LENGTH
    if new.startswith(b"#VRML") and b"{" in old and b"{" not in new:
        return True  # It ends before its first node.
    if len(new) >= len(old) or not old.startswith(new):  # Only a prefix of the old is suspect.
        return False
    is_binary, rest = b"\0" in old, old[len(new) :]
    ends_line = new.endswith(_LINE_ENDS) or rest.startswith(_LINE_ENDS)
    return is_binary or (old.endswith(_LINE_ENDS) and not ends_line)

"""This module is the bridge to files. None stays open between calls, so restarts lose nothing."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import oris
from oris.bridges import MAX_BYTES, source
from oris.common.errors import cause_of
from oris.protocol.source_text import decode_source
from oris.server.runtime.handles import FileUse
from oris.system.files import replace_file
from oris.system.protected_paths import PROTECTED, is_one_of, is_protected, is_state_folder

T = TypeVar("T")
# This says how each verb of `_run` uses its file. Any verb that is not here writes.
_USES: dict[str, FileUse] = {"read": "read", "look for": "look", "list": "look"}
_ONLY_WRITTEN = (
    "a served world reads only names that its host wrote, and folders given as --allow files=FOLDER"
)


def _check_folder(what: str) -> str:
    """Returns the real path of the FOLDER in `--allow files=FOLDER`, or "" if none is named."""
    if what and not Path(what).is_dir():
        raise oris.OrisError("there is no such folder")
    return what and str(Path(what).resolve())


files = oris.library("files", source("files"), guard=_check_folder)


async def _run(call: oris.Call, verb: str, name: str, work: Callable[[Path], T]) -> T:
    """Runs a file operation in the world's one file thread.

    Operations happen in the order of the calls, even if their flows or their world end meanwhile.
    `verb` names the operation in errors, as in "cannot read 'x'".
    """

    def guarded() -> T:
        try:
            path = _allowed_path(call, name, is_folder=verb == "list")
            use = _USES.get(verb, "write")
            _check_read_rule(call, use, name, path)
            call.note_file(name.replace("\\", "/"), use)
            if verb == "write":
                path.parent.mkdir(parents=True, exist_ok=True)
            return work(path)
        except (OSError, ValueError, RuntimeError) as error:
            raise oris.OrisError(f"cannot {verb} '{name}': {cause_of(error)}") from None

    executor: ThreadPoolExecutor | None = call.shared.value
    if executor is None:
        executor = ThreadPoolExecutor(1)
        call.shared.keep(executor, executor.shutdown)
    return await asyncio.shield(asyncio.wrap_future(executor.submit(guarded)))


def _allowed_path(call: oris.Call, name: str, is_folder: bool = False) -> Path:
    """Resolves a name, and refuses it outside the allowed folders, so that no link leads out."""
    written = Path(call.folder, name.replace("\\", "/"))
    path, folders = written.resolve(), [Path(each or call.folder) for each in call.allowed]
    if not any(path.is_relative_to(each.resolve()) for each in folders):
        # The advice follows a link only if it lies in an allowed folder, so it reveals no others.
        plain = Path(os.path.normpath(written))
        shown = path if any(map(plain.is_relative_to, folders)) else plain
        folder = shown if is_folder else shown.parent
        raise ValueError(f"it is outside the allowed folders: add --allow files={folder}")
    if is_protected(path, Path(call.folder)):
        raise ValueError(PROTECTED)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError("it is not an ordinary file")
    return path


def _check_read_rule(call: oris.Call, use: FileUse, name: str, path: Path) -> None:
    """Applies a served world's limits, since a creator may choose a name by setting a variable."""
    if (rule := call.read_rule) is None:
        return
    home = Path(call.folder).resolve()
    if use == "write" and is_one_of(path, (home / each for each in rule.sources)):
        raise ValueError("it is one of the served world's sources, which only its host may change")
    if use != "read" or any(map(path.is_relative_to, filter(None, call.allowed))):
        return
    # No folder that the host named holds it, so it lies in the world's.
    if not rule.allows(name, path.relative_to(home).as_posix()):
        raise ValueError(_ONLY_WRITTEN)


def read_text(path: Path, name: str) -> str:
    """Reads a file of at most `MAX_BYTES`. Errors in decoding call it by `name`."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    return decode_source(data, name)


@files.native
async def _fileRead(call: oris.Call, name: str) -> str:
    return await _run(call, "read", name, lambda path: read_text(path, name))


@files.native
async def _fileWrite(call: oris.Call, name: str, text: str) -> None:
    await _run(call, "write", name, lambda path: replace_file(path, text.encode()))


@files.native
async def _fileAppend(call: oris.Call, name: str, text: str) -> None:
    def append(path: Path) -> None:
        with path.open("ab") as file:
            file.write(text.encode())

    await _run(call, "write", name, append)


@files.native
async def _fileExists(call: oris.Call, name: str) -> bool:
    return await _run(call, "look for", name, Path.exists)


@files.native
async def _fileList(call: oris.Call, name: str) -> list[str]:
    def names(folder: Path) -> list[str]:
        holds_state, world_folder = is_state_folder(folder), Path(call.folder)
        return sorted(
            os.fsencode(each.name).decode(errors="replace") + ("/" if each.is_dir() else "")
            for each in folder.iterdir()
            if not ((holds_state or each.is_dir()) and is_protected(each.resolve(), world_folder))
        )

    return await _run(call, "list", name, names)


@files.native
async def _fileDelete(call: oris.Call, name: str) -> None:
    def delete(path: Path) -> None:
        written = Path(call.folder, name)
        if written.is_symlink():  # The link goes, and not what it leads to.
            path = _allowed_path(call, str(written.parent), is_folder=True) / written.name
        path.unlink()

    await _run(call, "delete", name, delete)

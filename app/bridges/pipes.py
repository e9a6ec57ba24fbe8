"""This module is the bridge to other programs. Their arguments never pass through a shell."""

import asyncio
import os
import shutil
from asyncio.subprocess import Process
from contextlib import suppress
from functools import partial
from pathlib import Path

import oris
from oris.bridges import MAX_BYTES, processes, source
from oris.bridges.confinement import require_unprotected
from oris.bridges.streams import LineStream, failing_to, opened


def _is_path(program: str) -> bool:
    return bool({"/", os.sep} & set(program))


def _locate(program: str, folder: str) -> str:
    """Finds a program. A link keeps its name, since a program may act by how it is called."""
    found = shutil.which(Path(folder, program) if _is_path(program) else program)
    if found is None:
        raise oris.OrisError(f"there is no program called '{program}'")
    if os.name == "nt" and Path(found).suffix.lower() in (".bat", ".cmd"):
        raise oris.OrisError(f"'{program}' is a batch file, whose arguments a shell would read")
    return str(Path(found).parent.resolve() / Path(found).name)


pipes = oris.library(
    "pipes", source("pipes"), guard=lambda what: what and _locate(what, str(Path.cwd()))
)


class _Pipe(LineStream):
    def __init__(self, process: Process) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        super().__init__(process.stdout, process.stdin)
        self.process = process


async def _start(call: oris.Call, command: list[str]) -> _Pipe:
    if not command:
        raise oris.OrisError("a command needs a program's name")
    with failing_to(f"run '{command[0]}'"):
        program = _allowed_program(call, command[0])
        for word in (program, *command[1:]):
            for name in filter(None, (word, word.partition("=")[2])):  # As in `--file=PATH`.
                require_unprotected(call, name)
                call.note_file(name, "pass")
        return _Pipe(await processes.start([program, *command[1:]], call))


def _allowed_program(call: oris.Call, written: str) -> str:
    """Returns a program's path, if `--allow pipes` names that program or allows all."""
    if "" in call.allowed:
        return _locate(written, call.folder)
    try:
        if (program := _locate(written, call.folder)) in call.allowed:
            return program
    except oris.OrisError:
        if not _is_path(written):  # For a path, the error would tell whether that file exists.
            raise
    shown = os.path.normpath(Path(call.folder, written)) if _is_path(written) else written
    raise ValueError(f"it is not allowed: add --allow pipes={shown}")


@pipes.native
async def _pipeStart(call: oris.Call, handle: oris.Handle, command: list[str]) -> None:
    pipe = await _start(call, command)
    handle.keep(pipe, partial(processes.kill, pipe.process))


@pipes.native
async def _pipeWait(handle: oris.Handle) -> int:
    pipe: _Pipe = opened(handle)
    return await pipe.process.wait()


@pipes.native
async def _pipeRun(call: oris.Call, command: list[str], input: str) -> str:
    pipe = await _start(call, command)
    try:
        with suppress(ConnectionError):  # It need not read its input.
            pipe.writer.write(input.encode())  # It is buffered, so neither side holds the other up.
            pipe.writer.close()
        with failing_to(f"read what '{command[0]}' prints"):
            printed = await _read_all(pipe.reader)
        if status := await pipe.process.wait():
            raise oris.OrisError(f"'{command[0]}' ended with {processes.describe_status(status)}")
        return printed
    finally:
        processes.kill(pipe.process)


async def _read_all(reader: asyncio.StreamReader) -> str:
    """Reads to the end. Asking for one byte over the limit succeeds only if there is too much."""
    try:
        await reader.readexactly(MAX_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial.decode()
    raise ValueError(f"it is more than {MAX_BYTES >> 20} MiB")

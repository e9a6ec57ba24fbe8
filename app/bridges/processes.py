"""This module starts the bridges' child processes, and kills them when their world ends."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress

import oris
from oris.bridges import MAX_BYTES
from oris.bridges.confinement import confined

_reapers: set[asyncio.Task[None]] = set()  # The loop holds its tasks only weakly.


async def start(command: Sequence[str], call: oris.Call) -> Process:
    """Starts a program in its own session, where Ctrl+C cannot reach it before the world stops."""
    return await asyncio.create_subprocess_exec(
        *confined(command, call.hidden),
        stdin=PIPE,
        stdout=PIPE,
        cwd=call.folder,
        limit=MAX_BYTES,
        start_new_session=True,
    )


def kill(process: Process) -> None:
    """Kills a process and any that it has started, and reaps it in the background."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
    reaper = asyncio.get_running_loop().create_task(_reap(process))
    _reapers.add(reaper)
    reaper.add_done_callback(_reapers.discard)


async def _reap(process: Process) -> None:
    """Drains a process's output, which would otherwise keep `wait` from returning, and waits."""
    assert process.stdin is not None
    assert process.stdout is not None
    process.stdin.close()
    with suppress(RuntimeError):  # A flow is still reading, and will meet the end itself.
        while await process.stdout.read(MAX_BYTES):
            pass
    await process.wait()


def describe_status(status: int) -> str:
    """Words an exit status, which asyncio gives as minus the signal's number if one killed it."""
    return f"status {status}" if status >= 0 else f"signal {-status}"

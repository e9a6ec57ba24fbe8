"""Has an upload decoded in a process of its own, where a bad file can harm nothing."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path

from oris.protocol.errors import Denied
from oris.protocol.limits import MIB
from oris.protocol.serialisation import pack, unpack
from oris.server.net.worker import DecodeJob, DecodeResult

MEMORY_BYTES = 2048 * MIB
CPU_SECONDS = 20
WALL_SECONDS = 60.0

_WORKER = Path(__file__).with_name("worker.py")  # Run as a script, it imports no server code.
_INHERITED_VARIABLES = ("PYTHON", "LD_LIBRARY_PATH", "DYLD_", "SYSTEMROOT", "HOME")
_MAX_RESULT_ITEMS = 10_000


async def check_upload(files: dict[str, bytes], is_model: bool) -> DecodeResult:
    """The first file is the one to decode. Raises an `OrisError` that says why it is no good."""
    name = next(iter(files))
    try:
        async with asyncio.timeout(WALL_SECONDS):
            output = await _run_worker(DecodeJob(files, is_model, MEMORY_BYTES, CPU_SECONDS))
    except TimeoutError:
        raise Denied(f"{name}: it was not decoded within {WALL_SECONDS:g} seconds") from None
    except OSError as error:
        raise Denied(f"the server cannot start a decoder: {error.strerror}") from error
    if not output:
        raise Denied(
            f"{name}: it cannot be decoded within {MEMORY_BYTES // MIB} MiB of memory "
            f"and {CPU_SECONDS} seconds of processor time"
        )
    result: DecodeResult = unpack(output, DecodeResult, _MAX_RESULT_ITEMS)
    if result.refusal:
        raise Denied(result.refusal)
    return result


async def _run_worker(job: DecodeJob) -> bytes:
    """Gives the worker's output, or nothing if it died."""
    environment = {
        key: value for key, value in os.environ.items() if key.startswith(_INHERITED_VARIABLES)
    }
    environment["OPENBLAS_NUM_THREADS"] = "1"  # Each thread would reserve much address space.
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-B", _WORKER),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env=environment,
    )
    try:
        output, _ = await worker.communicate(pack(job))
    finally:
        if worker.returncode is None:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
    return b"" if worker.returncode else output

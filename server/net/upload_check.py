"""This module checks an upload by decoding it in a worker process, which a bad file may crash."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path

from oris.protocol.errors import Denied
from oris.protocol.limits import MIB
from oris.protocol.serialisation import pack, unpack
from oris.server.net.upload_worker import DecodeJob, DecodeResult

MEMORY_BYTES = 2048 * MIB
CPU_SECONDS = 20
WALL_SECONDS = 60.0

# The worker is run as a script, so that it imports no server code.
_WORKER = Path(__file__).with_name("upload_worker.py")
_INHERITED_PREFIXES = ("PYTHON", "LD_LIBRARY_PATH", "DYLD_", "SYSTEMROOT", "HOME")
_MAX_RESULT_ITEMS = 10_000


async def check_upload(files: dict[str, bytes], is_model: bool) -> DecodeResult:
    """Decodes the first file, or raises an `OrisError` that says why it is refused."""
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
    """Returns the worker's output, which is empty if it died."""
    environment = {
        key: value for key, value in os.environ.items() if key.startswith(_INHERITED_PREFIXES)
    }
    environment["OPENBLAS_NUM_THREADS"] = "1"  # Each thread would reserve much address space.
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-B", _WORKER),  # No imports from its folder, and no .pyc files.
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

"""This module starts a speech worker process, and exchanges messages with it."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Literal

import msgspec

from oris.client.speech import messages
from oris.client.speech.messages import Done, LoadProgress, Reply, SynthesisedAudio, Transcript
from oris.common.errors import OrisError
from oris.common.extras import require_extra

_WORKER_COMMAND = sys.executable, "-P", "-m", "oris.client.speech.worker"


@cache
def require_speech() -> None:
    """Raises `MissingExtra` unless the speech packages are installed.

    It imports none of them, since that would take seconds.
    """
    with require_extra("speech", "Speech"):
        for name in "cyal", "piper", "faster_whisper", "safetensors":
            if find_spec(name) is None:
                raise ModuleNotFoundError(f"No module named {name!r}")


class SpeechModel:
    """A speech model is the client's handle on one worker, which does one job at a time.

    After an `OrisError` the worker has ended, and `load` starts a new one.
    """

    def __init__(self, kind: Literal["voice", "recogniser"], name: str, language: str = "") -> None:
        self.progress: LoadProgress | None = None  # This is set while the model loads.
        self._arguments = kind, name, language
        self._worker: Process | None = None

    async def load(self) -> None:
        if self._worker is None:
            self.progress = LoadProgress(f"Loading the {self._arguments[0]}")
            self._worker = await asyncio.create_subprocess_exec(
                *_WORKER_COMMAND, *self._arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
            )
            try:
                while isinstance(reply := await self._receive(), LoadProgress):
                    self.progress = reply
            finally:
                self.progress = None

    async def run(self, job: messages.SpeechJob) -> AsyncIterator[SynthesisedAudio | Transcript]:
        await self.load()
        assert self._worker
        assert self._worker.stdin
        self._worker.stdin.write(messages.encode_frame(job))
        while isinstance(reply := await self._receive(), SynthesisedAudio | Transcript):
            yield reply

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.communicate()

    async def _receive(self) -> Reply:
        assert self._worker
        assert self._worker.stdout
        pipe = self._worker.stdout
        try:
            length = int.from_bytes(await pipe.readexactly(messages.LENGTH_BYTES))
            reply: Reply = msgspec.msgpack.decode(await pipe.readexactly(length), type=Reply)
        except asyncio.IncompleteReadError:
            reply = Done(f"the {self._arguments[0]} crashed: run oris doctor")
        if isinstance(reply, Done) and reply.error:
            await self.close()
            raise OrisError(reply.error)
        return reply

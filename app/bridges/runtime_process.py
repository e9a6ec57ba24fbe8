"""This module runs another language's runtime in a child process, so a crash is only an error.

The protocol is JSON Lines both ways. A request has an `id`, which its answer repeats, with a
`value` or an `error`. `{"id": ..., "do": "stop"}` says that nobody waits for that answer any more.
"""

import asyncio
import itertools
import json
import os
from asyncio.subprocess import Process
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import oris
from oris.bridges import MAX_BYTES, processes
from oris.bridges.bridged import to_json
from oris.bridges.confinement import require_unprotected
from oris.common.errors import cause_of


class RuntimeProcess:
    """A runtime process is one world's connection to its Prolog or its JVM."""

    def __init__(self, title: str, command: Sequence[str], call: oris.Call) -> None:
        self.title = title  # Error messages call the runtime by this name.
        self.exit_reason = ""  # It stays empty while the process lives.
        self._call = call
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}  # The keys are the requests' ids.
        self._process: Process | None = None
        self._unsent: list[bytes] = []  # These lines wait for the process to start.
        self._running = asyncio.get_running_loop().create_task(self._run(command, call))

    @classmethod
    def of(cls, call: oris.Call, title: str, command: Callable[[], Sequence[str]]) -> Self:
        """Returns the world's runtime, which is started on first use, and again if it has ended."""
        runtime: Self | None = call.shared.value
        if runtime is None or runtime.exit_reason:
            runtime = cls(title, command(), call)
            call.shared.keep(runtime, runtime._running.cancel)
        return runtime

    def new_id(self) -> int:
        return next(self._ids)

    def notify(self, **request: object) -> None:
        """Sends a line, and waits for no answer."""
        line = f"{to_json(request)}\n".encode()
        if self._process is None:
            self._unsent.append(line)
        elif not self.exit_reason and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(line)

    async def request(self, id: int = 0, **request: object) -> Any:
        """Sends a request, with a new id unless it is given one, and returns the answer's value."""
        id = id or self.new_id()
        if self.exit_reason:
            raise oris.OrisError(self.exit_reason)
        # Only the names of existing files are checked, so that a word like "state" can be data.
        for text in _strings_in(request):
            if os.path.isfile(os.path.join(self._call.folder, text)):  # noqa: PTH113, PTH118
                require_unprotected(self._call, text)
        self._waiting[id] = asyncio.get_running_loop().create_future()
        self.notify(id=id, **request)
        try:
            return await self._waiting[id]
        except asyncio.CancelledError:
            self.notify(id=id, do="stop")
            raise
        finally:
            del self._waiting[id]

    async def _run(self, command: Sequence[str], call: oris.Call) -> None:
        reason = f"{self.title} was closed"
        try:
            process = self._process = await processes.start(command, call)
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.writelines(self._unsent)
            while (line := await process.stdout.readline()).endswith(b"\n"):
                self._on_answer(json.loads(line))
            reason = f"{self.title} ended, with {processes.describe_status(await process.wait())}"
        except OSError as error:
            reason = f"cannot start {self.title}: {cause_of(error)}"
        except (ValueError, LookupError, TypeError):
            reason = (
                f"{self.title} was stopped: its answer was garbled, or over {MAX_BYTES >> 20} MiB"
            )
        finally:
            self.exit_reason = reason
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_exception(oris.OrisError(reason))
            if self._process is not None:
                processes.kill(self._process)

    def _on_answer(self, answer: dict[str, Any]) -> None:
        waiting = self._waiting.get(answer["id"])
        if waiting is None or waiting.done():
            return
        if "error" in answer:
            waiting.set_exception(oris.OrisError(f"{self.title}: {answer['error']}"))
        else:
            waiting.set_result(answer["value"])


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)

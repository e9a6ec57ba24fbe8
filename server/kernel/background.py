"""This module compiles IR in a child process, for a server that cannot wait for LLVM.

A thread would not do, since LLVM holds a lock that a snapshot's fork must take. A process can also
be stopped if it takes too long, and can abort without harm.
"""

import subprocess
import sys
import threading
from contextlib import suppress
from typing import ClassVar, Final

from oris.server.kernel import llvm

MAX_SECONDS: Final = 60.0


class Compilation:
    """A compilation is one module's run of LLVM. Only one at a time should be under way."""

    _latest: ClassVar["Compilation | None"] = None

    def __init__(self, text: str) -> None:
        self.image = b""  # The object file. It stays empty if the process fails.
        self._thread = threading.Thread(target=self._run, args=(text,), daemon=True)
        self._thread.start()
        Compilation._latest = self

    @classmethod
    def is_any_under_way(cls) -> bool:
        return cls._latest is not None and not cls._latest.is_over()

    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def _run(self, text: str) -> None:
        with suppress(OSError, subprocess.SubprocessError):
            self.image = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=text.encode(),
                capture_output=True,
                timeout=MAX_SECONDS,
                check=True,
            ).stdout


if __name__ == "__main__":
    sys.stdout.buffer.write(llvm.compile_module(sys.stdin.buffer.read().decode()))

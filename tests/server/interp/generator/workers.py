"""This module runs batches in another process, which may have another installation of oris."""

import faulthandler
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.server.interp.generator.ways import run

_ROOT = Path(__file__).parents[4]


class WorkerDied(Exception):
    """This exception says that a worker has crashed, hung or raised."""


class Worker:
    """A worker is a process of some Python that runs batches. It starts again after it dies."""

    def __init__(self, python, timeout):
        self._command = [python, "-m", __name__, str(timeout)]
        self._process = None

    def run(self, batch, way, expected_cycles=0):
        pipe = subprocess.PIPE
        if self._process is None:
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, cwd=_ROOT)
        process = self._process
        try:
            pickle.dump((batch, way, expected_cycles), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            ending = f"the process ended with status {process.returncode}"
            raise WorkerDied(f"{way}: {ending} ({self._command[0]})") from None

    def close(self):
        if self._process is not None:
            with suppress(OSError):
                self._process.communicate()
            self._process.wait()
            self._process = None


def work(timeout):
    """Answers requests until the input ends. A crash or a hang prints Python's stack."""
    faulthandler.enable()
    while sys.stdin.buffer.peek(1):
        batch, way, expected_cycles = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(timeout, exit=True)
        outcome = run(batch, way, expected_cycles)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    work(float(sys.argv[1]))

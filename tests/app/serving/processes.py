"""This module runs a real `oris serve` in a process of its own."""

import json
import subprocess
import sys

from tests.support import wait_until


class ServerProcess:
    def __init__(self, state, *arguments):
        self.state = state
        self.arguments = arguments
        self.log = state.with_suffix(".log")
        self.process = None

    def launch(self, *more):
        line = [sys.executable, "-P", "-m", "oris", *map(str, (*self.arguments, *more))]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(line, stdout=log, stderr=log)

    def start(self, *more):
        """Launches the server, and waits until it listens."""
        links_file = self.state / "links.json"
        links_file.unlink(missing_ok=True)
        self.launch(*more)
        wait_until(lambda: links_file.exists() or self.process.poll() is not None)
        assert links_file.exists(), self.said
        self.links = json.loads(links_file.read_text())
        return self

    @property
    def said(self):
        return self.log.read_text(encoding="utf-8")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait()

"""This module runs a real `oris serve` in a process of its own."""

import json
import subprocess
import sys
import time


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
        while not links_file.exists():
            assert self.process.poll() is None, self.said
            time.sleep(0.01)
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

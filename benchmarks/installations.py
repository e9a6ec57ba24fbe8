"""This module runs work in an installation of oris, and builds one from a git revision."""

import os
import pickle
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from start import children_cpu_seconds

HERE = Path(__file__).resolve().parent


class Installation:
    """An installation is the oris of one Python. Its calls share a process, and so run warm."""

    def __init__(self, python: Path) -> None:
        self._python = python

    def __enter__(self) -> Self:
        pipe = subprocess.PIPE
        self._worker = subprocess.Popen([self._python, HERE / "trials.py"], stdin=pipe, stdout=pipe)
        return self

    def __exit__(self, *details: object) -> None:
        self._worker.communicate()

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        assert self._worker.stdin
        assert self._worker.stdout
        try:
            pickle.dump((function, arguments), self._worker.stdin)
            self._worker.stdin.flush()
            answer, error = pickle.load(self._worker.stdout)
        except (EOFError, BrokenPipeError):
            raise SystemExit(f"{self._python} ended during {function.__name__}") from None
        if error:
            raise SystemExit(f"under {self._python}:\n{error}")
        return answer

    def run(self, *arguments: object, variables: Mapping[str, str] | None = None) -> float:
        """Returns the CPU seconds of `oris run`, as a new process with those variables set."""
        command = [str(each) for each in (self._python, "-P", "-m", "oris", "run", *arguments)]
        began, environment = children_cpu_seconds(), {**os.environ, **(variables or {})}
        ended = subprocess.run(command, capture_output=True, text=True, env=environment)
        if ended.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{ended.stderr}")
        return children_cpu_seconds() - began


def built_from(revision: str) -> Path:
    """Returns the Python of an installation of that revision, which is kept in `build`."""
    found = _git("rev-parse", "--verify", "--short=12", f"{revision}^{{commit}}").decode().strip()
    folder = HERE.parent / "build" / f"baseline-{found}"
    python, finished = folder / "bin" / "python", folder / "finished"
    if not finished.exists():
        print(f"Installing {revision} in {folder}, which may take minutes.", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["tar", "-x", "-C", source], input=_git("archive", found), check=True)
            install = [python, "-m", "pip", "install", "-q", "-c", "constraints.txt", "."]
            if subprocess.run(install, cwd=source).returncode:
                raise SystemExit(f"{revision} could not be installed")
        finished.touch()
    return python


def _git(*arguments: str) -> bytes:
    ended = subprocess.run(["git", *arguments], cwd=HERE.parent, capture_output=True)
    if ended.returncode:
        raise SystemExit(f"git {' '.join(arguments)}: {ended.stderr.decode().strip()}")
    return ended.stdout

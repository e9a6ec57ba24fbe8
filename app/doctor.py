"""This module runs the checks of `oris doctor`, which find out what this machine can do.

A check is a function that returns what it found, or raises an `OrisError` that says how to mend the
fault. Each check runs in a process of its own, since a driver may crash or hang.
"""

import importlib
import pkgutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from oris.common.errors import OrisError
from oris.common.extras import require_extra

TIMEOUT_SECONDS = 60.0  # A first import from a cold disk can be slow.
_PARALLEL_CHECKS = 4
_FAILED = 3  # A check's process exits with this status if it has found a fault.


@dataclass(frozen=True)
class DoctorCheck:
    """A check tries one part of the install, such as the graphics driver or a bridge."""

    name: str
    function: str  # It is written `module:name`, so that only the check's process imports it.
    suspect: str  # If that process crashes or hangs, the user is told to update this software.


CHECKS = (
    DoctorCheck("graphics", "oris.client.doctor:check_graphics", "your graphics driver"),
    DoctorCheck("window", "oris.client.doctor:check_window", "your graphics driver"),
    DoctorCheck("headset", "oris.client.xr.runtime:check_headset", "your headset's software"),
    DoctorCheck("prolog", "oris.bridges.checks:prolog", "SWI-Prolog"),
    DoctorCheck("java", "oris.bridges.checks:java", "your Java runtime"),
    DoctorCheck("audio", "oris.client.doctor:check_audio", "your audio driver"),
    DoctorCheck("microphone", "oris.client.doctor:check_microphone", "your audio driver"),
    DoctorCheck("speech", "oris.client.doctor:check_speech", "the speech extra"),
    DoctorCheck("controllers", "oris.client.doctor:check_controllers", "your controller's driver"),
    DoctorCheck("data", "oris.doctor:check_data", "the data extra"),
    DoctorCheck("cluster", "oris.cluster.connection:installed", "the cluster extra"),
    DoctorCheck("settings", "oris.client.doctor:check_settings", "oris"),
)


@dataclass(frozen=True)
class CheckResult:
    """A result says whether a part works, and what was found or how to mend it."""

    name: str
    works: bool
    text: str


def check_data() -> str:
    """Checks the data extra, and returns the versions of its packages."""
    with require_extra("data", "Writing Parquet, or a DataFrame,"):
        found = map(importlib.import_module, ("pandas", "pyarrow"))
        return ", ".join(f"{each.__name__} {each.__version__}" for each in found)


def run_checks(
    checks: Sequence[DoctorCheck], timeout: float = TIMEOUT_SECONDS
) -> Iterator[CheckResult]:
    with ThreadPoolExecutor(_PARALLEL_CHECKS) as pool:
        yield from pool.map(lambda check: _run_in_subprocess(check, timeout), checks)


def _run_in_subprocess(check: DoctorCheck, timeout: float) -> CheckResult:
    """Runs this module as a script on one check. `-P` keeps the current folder off its path."""
    # Drivers write to both stdout and stderr, so the answer comes in a file.
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer"
        command = [sys.executable, "-P", "-m", __name__, check.function, str(answer)]
        null = subprocess.DEVNULL
        try:
            status = subprocess.call(command, stdin=null, stdout=null, stderr=null, timeout=timeout)
        except subprocess.TimeoutExpired:
            fault = f"gave no answer in {timeout:g} s"
        else:
            if status in (0, _FAILED) and answer.exists():
                return CheckResult(check.name, status == 0, answer.read_text(encoding="utf-8"))
            fault = f"crashed ({signal.strsignal(-status) if status < 0 else f'status {status}'})"
    return CheckResult(check.name, False, f"the check {fault}: update or reinstall {check.suspect}")


def _run_here(function: str, answer: Path) -> int:
    """Runs a check, writes its one line to the file `answer`, and returns the exit status."""
    try:
        text, status = pkgutil.resolve_name(function)(), 0
    except OrisError as error:
        text, status = str(error), _FAILED
    except Exception as error:  # A broken install can raise anything.
        text, status = f"{type(error).__name__}: {error}", _FAILED
    answer.write_text(" ".join(text.split()), encoding="utf-8", errors="replace")
    return status


if __name__ == "__main__":
    sys.exit(_run_here(sys.argv[1], Path(sys.argv[2])))

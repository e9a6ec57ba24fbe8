"""These tests cover `oris doctor`, and the messages about missing extras."""

import os
import sys

import pytest

from oris.doctor import CheckResult, DoctorCheck, run_checks
from tests.support import command

DRIVERS = """
import ctypes, os, threading
from oris.common.extras import require_extra

def chatty():
    os.write(1, b"ALSA lib \\xff")
    return "two\\nlines"

def crashing(): ctypes.string_at(0)
def quitting(): os._exit(0)
def hanging(): threading.Event().wait()
def broken(): raise OSError("libfoo.so: cannot open")

def lacking():
    with require_extra("sound", "Sound"):
        import no_such_package
"""


@pytest.fixture
def findings(tmp_path, monkeypatch):
    (tmp_path / "drivers.py").write_text(DRIVERS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return lambda *names, **options: list(
        run_checks(
            [DoctorCheck(name, f"drivers:{name}", "the driver") for name in names], **options
        )
    )


@pytest.mark.skipif(sys.platform == "win32", reason="ctypes catches the fault there")
def test_a_driver_that_crashes_is_a_finding_like_any_other(findings):
    remedy = "update or reinstall the driver"
    assert findings("crashing", "quitting", "broken", "lacking", "chatty") == [
        CheckResult("crashing", False, f"the check crashed (Segmentation fault): {remedy}"),
        CheckResult("quitting", False, f"the check crashed (status 0): {remedy}"),
        CheckResult("broken", False, "OSError: libfoo.so: cannot open"),
        CheckResult(
            "lacking",
            False,
            "Sound needs the sound extra (No module named 'no_such_package'): "
            "in the folder of oris, run: pip install '.[sound]'",
        ),
        CheckResult("chatty", True, "two lines"),
    ]


def test_a_driver_that_hangs_is_given_up(findings):
    (finding,) = findings("hanging", timeout=0.2)
    assert finding.text.startswith("the check gave no answer in 0.2 s")


@pytest.mark.immersion
def test_it_reports_what_works_and_how_to_mend_the_rest(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("ALSOFT_DRIVERS", "wave")  # With no file to write, it has no device.
    run = command("doctor", "graphics", "window", "audio", "microphone")
    graphics, window, audio, microphone = run.stdout.splitlines()
    assert (run.returncode, run.stderr) == (1, "")
    assert graphics.startswith("graphics    ok  OpenGL ")
    assert window.startswith("window      no  there is no display: set DISPLAY")
    assert audio.startswith("audio       no  there is no audio output: connect one")
    assert microphone.startswith("microphone  no  there is no microphone: connect one")
    assert "the parts are graphics, window" in command("doctor", "sonud").stderr

"""This module opens OpenAL Soft's devices, and turns each failure into a one-line error."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from typing import Any

from oris.common.errors import OrisError
from oris.common.extras import require_extra

_IGNORE_ALSA_ERROR = ctypes.CFUNCTYPE(None)(lambda: None)  # ALSA keeps a pointer to this.


@cache
def load_openal() -> Any:
    """Imports the OpenAL binding with its logging and ALSA's turned off.

    With no sound card, both libraries would write a page of errors to the terminal.
    """
    os.environ.setdefault("ALSOFT_LOGLEVEL", "0")
    with suppress(OSError):
        ctypes.CDLL("libasound.so.2").snd_lib_error_set_handler(_IGNORE_ALSA_ERROR)
    with require_extra("sound", "Sound"):
        import cyal
        import cyal.exceptions
    return cyal


def open_output() -> Any:
    """Returns an OpenAL context on the system's default output."""
    cyal = load_openal()
    try:
        return cyal.Context(cyal.Device(), make_current=True)
    except cyal.exceptions.CyalError:
        raise OrisError(
            "there is no audio output: connect one, and choose it in the system's sound settings"
        ) from None


def open_microphone(rate: int, seconds: float) -> Any:
    """Opens the default microphone in 16-bit mono, with a buffer of that many seconds.

    The device closes when the last reference to it is dropped.
    """
    cyal = load_openal()
    try:
        return cyal.CaptureExtension().open_device(sample_rate=rate, buf_size=int(rate * seconds))
    except cyal.exceptions.CyalError:
        raise OrisError(
            "there is no microphone: connect one, and allow it in the system's sound settings"
        ) from None

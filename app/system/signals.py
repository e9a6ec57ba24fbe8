"""This module handles the signals that stop a command, and the loss of its terminal."""

import _signal  # type: ignore[import-not-found]
import errno
import io
import math
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_DEBOUNCE_SECONDS = 1.0  # Signals that come within this time count as one.


def hangup_signals() -> list[signal.Signals]:
    """Returns SIGHUP, unless the system has none, or it is ignored, as under `nohup`."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return []
    return [signal.SIGHUP]


def stop_signals() -> list[signal.Signals]:
    return [signal.SIGINT, signal.SIGTERM, *hangup_signals()]


@contextmanager
def signal_handler(numbers: Iterable[signal.Signals], handler: Any) -> Iterator[None]:
    """Installs a handler for those signals, until the block ends."""
    previous = [(number, signal.signal(number, handler)) for number in numbers]
    try:
        yield
    finally:
        for number, each in previous:
            signal.signal(number, each)


@contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP end the block in the same orderly way as Ctrl+C."""
    last = -math.inf

    def interrupt(*details: object) -> None:
        nonlocal last
        # A closing terminal and `timeout` each send two signals, which must count as one.
        if time.monotonic() - last > _DEBOUNCE_SECONDS:
            last = time.monotonic()
            signal.raise_signal(signal.SIGINT)

    with (
        signal_handler([signal.SIGINT], signal.default_int_handler),
        signal_handler([signal.SIGTERM, *hangup_signals()], interrupt),
    ):
        yield


@contextmanager
def defer_interrupt() -> Iterator[None]:
    """Holds Ctrl+C back until the block ends, so that it cannot tear an instruction or a file.

    A second Ctrl+C interrupts at once.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held = False

    def hold(*details: object) -> None:
        nonlocal held
        if held:
            raise KeyboardInterrupt
        held = True

    # `signal.signal` wraps this in enum conversions, which are much of a small `eval`'s time.
    previous = _signal.signal(_signal.SIGINT, hold)
    try:
        yield
    finally:
        _signal.signal(_signal.SIGINT, previous)
    if held:
        signal.raise_signal(signal.SIGINT)


class _Terminal(io.FileIO):
    """This file drops what is written to it once its terminal has closed."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            return len(data)


def ignore_closed_terminal() -> None:
    """Makes stdout and stderr drop their output, and not fail, if their terminal closes."""
    for name in () if sys.platform == "win32" else ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream.isatty():
            file = io.BufferedWriter(_Terminal(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, text)

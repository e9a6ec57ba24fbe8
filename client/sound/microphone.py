"""This module records from the microphone for push-to-talk. The device is closed at other times."""

import asyncio
from collections.abc import Callable

from oris.client.sound.openal import load_openal, open_microphone
from oris.common.errors import OrisError

SAMPLE_RATE = 16_000  # Whisper, the speech recogniser, takes this rate.
MAX_RECORDING_SECONDS = 30.0  # A stuck key must not leave the microphone open.
_SAMPLE_BYTES = 2
_POLL_SECONDS = 0.02


async def record(is_held: Callable[[], bool], on_open: Callable[[], None]) -> bytes:
    """Records while `is_held` is true, and returns 16-bit mono samples.

    Raises `OrisError` if the extra or the device is missing.
    """
    if not is_held():
        return b""
    microphone = open_microphone(SAMPLE_RATE, MAX_RECORDING_SECONDS)
    now = asyncio.get_running_loop().time
    deadline = now() + MAX_RECORDING_SECONDS
    samples = bytearray()
    try:
        microphone.start()
        on_open()
        while is_held() and now() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            block = bytearray(microphone.available_samples * _SAMPLE_BYTES)
            microphone.capture_samples(block)
            samples += block
    except load_openal().exceptions.CyalError:
        raise OrisError("the microphone stopped working: connect it again") from None
    finally:
        del microphone  # An error's traceback would otherwise keep it open.
    return bytes(samples)

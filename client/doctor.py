"""This module has the client's checks for `oris doctor`.

Each check imports only the driver that it tries. It returns a line about what it found, or raises.
"""

import sys
from collections.abc import Callable

from oris.client.devices.mapping import Joystick
from oris.client.devices.settings import read_settings, settings_file
from oris.client.ui.windowing.display import has_display, no_display_reason
from oris.common.errors import OrisError
from oris.common.extras import require_extra


def check_graphics(headless: bool = True) -> str:
    from oris.client.render.gl.context import gl_context

    with gl_context(headless=headless) as context:
        return f"OpenGL {context.info['GL_VERSION']}, on {context.info['GL_RENDERER']}"


def check_window() -> str:
    if not has_display():
        raise OrisError(f"{no_display_reason()}: set DISPLAY, or use --screenshot and --record")
    from oris.client.ui.windowing.glfw_window import open_window

    with open_window("oris doctor", size=(64, 64)):
        return check_graphics(headless=False)


def check_audio() -> str:
    from oris.client.sound.openal import open_output

    return f"OpenAL Soft, on {open_output().device.output_name}"


def check_microphone() -> str:
    """Opens the microphone, since ALSA lists one even where there is none. Nothing is recorded."""
    from oris.client.sound.microphone import SAMPLE_RATE
    from oris.client.sound.openal import open_microphone

    return str(open_microphone(SAMPLE_RATE, seconds=1.0).name.decode(errors="replace"))


def check_speech() -> str:
    with require_extra("speech", "Speech"):
        from oris.client.speech import recogniser, voice

    chosen = read_settings().speech
    voice_status = _model_status("voice", chosen.voice, voice.is_downloaded)
    recogniser_status = _model_status("recogniser", chosen.recogniser, recogniser.is_downloaded)
    return f"{voice_status}; {recogniser_status}"


def _model_status(kind: str, name: str, is_downloaded: Callable[[str], bool]) -> str:
    if not name:
        return f"no {kind}, by your settings"
    return f"{kind} {name}, {'ready' if is_downloaded(name) else 'to be downloaded on first use'}"


def check_settings() -> str:
    read_settings()  # It raises if the file is faulty.
    path = settings_file()
    return str(path) if path.exists() else f"the defaults, since there is no {path}"


def check_controllers() -> str:
    """Lists the controllers with what each reports now, from which a user can write a mapping."""
    if not has_display():
        raise OrisError(f"controllers are read through a window, and {no_display_reason()}")
    from oris.client.ui.windowing.glfw_window import open_window

    with open_window("oris doctor", size=(64, 64)) as opened:
        devices = opened.read_joysticks()
    if not devices:
        hint = ", and check that you may read /dev/input/event*" if sys.platform == "linux" else ""
        raise OrisError(f"there is no gamepad, joystick or wheel: plug one in{hint}")
    return "; ".join(map(_describe, devices))


def _describe(device: Joystick) -> str:
    axes = " ".join(f"{n}={value:+.2f}" for n, value in enumerate(device.raw.axes))
    down = " ".join(str(n) for n, is_down in enumerate(device.raw.buttons) if is_down)
    kind = "a known gamepad" if device.gamepad else "not a known gamepad"
    return f"{device.name} ({kind}), axes {axes or 'none'}, buttons down {down or 'none'}"

"""Tells whether a window could be opened, without loading GL."""

import os
import sys


def has_display() -> bool:
    """On Linux, the GLFW that comes with imgui-bundle is built for X11 alone."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))


def no_display_reason() -> str:
    """Gives the words that begin a message when `has_display` is false."""
    hint = " (under Wayland, turn on XWayland)" if os.environ.get("WAYLAND_DISPLAY") else ""
    return f"there is no display{hint}"

"""This module checks for a display without loading OpenGL."""

import os
import sys


def has_display() -> bool:
    """Returns whether a window could open. On Linux, imgui-bundle's GLFW has only X11."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))


def no_display_reason() -> str:
    """Returns the words that begin a message when `has_display` is false."""
    hint = " (under Wayland, turn on XWayland)" if os.environ.get("WAYLAND_DISPLAY") else ""
    return f"there is no display{hint}"

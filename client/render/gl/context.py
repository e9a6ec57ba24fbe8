"""This module creates an OpenGL context, or explains why it cannot."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import moderngl

from oris.common.errors import OrisError

GL_INSTALL_HINT = (
    "install your graphics driver, or on Debian and Ubuntu run: apt install libegl1 libgl1"
    if sys.platform == "linux"
    else "install or update your graphics driver"
)


@contextmanager
def gl_context(*, headless: bool) -> Iterator[moderngl.Context]:
    """Yields the current window's context, or a headless one, which on Linux needs no display."""
    try:
        context = _headless_context() if headless else _window_context()
    except Exception as error:  # ModernGL raises the base class.
        raise OrisError(f"cannot start OpenGL 3.3 ({error}): {GL_INSTALL_HINT}") from error
    # Dropped GL objects are queued, and then freed between frames, when the context is current.
    context.gc_mode = "context_gc"
    try:
        # A headless context that was left current would make a later window fail.
        with context:
            yield context
    finally:
        context.release()


def _headless_context() -> moderngl.Context:
    settings: dict[str, Any] = {"backend": "egl"} if sys.platform == "linux" else {}
    return moderngl.create_context(require=330, standalone=True, **settings)


def _window_context() -> moderngl.Context:
    # This finds a context made through GLX or through EGL (Wayland). `create_context` does so
    # only for the first context of a process.
    moderngl.init_context()
    return moderngl.get_context()

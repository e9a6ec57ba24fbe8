"""A headset's window has the version of OpenGL that its runtime asks for."""

from types import SimpleNamespace

import pytest

from oris.common.errors import OrisError
from tests.client.ui.driver import xvfb

pytestmark = [pytest.mark.window, pytest.mark.immersion]


class Opened(Exception):
    """The window is open, and a session would start."""


@pytest.fixture
def join(monkeypatch):
    """Joins with a runtime that asks for a version, as far as the start of a session."""
    from oris.client.ui.windowing.glfw_window import glfw
    from oris.client.xr import main_loop, runtime

    xr, hints, give_hint = runtime.xr, {}, glfw.window_hint

    def start_session(system, context):
        # Mesa gives its newest version whatever is requested, so the request is what counts.
        raise Opened(f"{hints[glfw.CONTEXT_VERSION_MAJOR]}.{hints[glfw.CONTEXT_VERSION_MINOR]}")

    def note_hint(hint, value):
        hints[hint] = value
        give_hint(hint, value)

    async def join(major, minor):
        wanted = xr.GraphicsRequirementsOpenGLKHR(xr.Version(major, minor, 0))
        monkeypatch.setattr(xr, "get_opengl_graphics_requirements_khr", lambda *system: wanted)
        await main_loop.show(
            SimpleNamespace(name="ada"), runtime.XrSystem(None, set()), None, print
        )

    monkeypatch.setattr(xr, "get_system", lambda *instance: 1)
    monkeypatch.setattr(xr, "enumerate_view_configuration_views", lambda *system: [])
    monkeypatch.setattr(glfw, "window_hint", note_hint)
    monkeypatch.setattr(main_loop, "XrSession", start_session)
    with xvfb() as name:
        monkeypatch.setenv("DISPLAY", name)
        yield join


@pytest.mark.parametrize(("asked", "opened"), [((4, 3), "4.3"), ((4, 0), "4.0"), ((2, 1), "3.3")])
async def test_the_window_meets_the_runtimes_minimum_and_the_shaders(join, asked, opened):
    with pytest.raises(Opened, match=opened):
        await join(*asked)


async def test_a_driver_that_is_too_old_for_the_runtime_is_named(join):
    with pytest.raises(OrisError, match=r"cannot open an OpenGL 9\.0 window .*graphics driver"):
        await join(9, 0)

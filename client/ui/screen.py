"""This module draws a window's frames: the 3D scene, with the overlay on top."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import moderngl

from oris.client.render.arrays import Size
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.gl.context import gl_context
from oris.client.render.overlay.highlight import Highlight, make_highlight
from oris.client.render.overlay.labels import label_sprites
from oris.client.render.overlay.sprites import Sprite
from oris.client.render.quality import AdaptiveQuality
from oris.client.render.renderer import Renderer
from oris.client.ui.interaction.gestures import SceneView
from oris.client.ui.interaction.orbit_controls import OrbitControls
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay.gui import Gui, open_gui
from oris.client.ui.overlay.hud import Hud
from oris.client.ui.overlay.widgets import Rect
from oris.client.ui.windowing.glfw_window import Window, open_window
from oris.client.ui.windowing.input_events import FileDrop, InputEvent, MouseButtonEvent, MouseMove
from oris.protocol.picture import Picture, row_of

DEFAULT_SIZE = (1280, 720)
_TEXT_SIZE = 13  # For labels and speech bubbles, in pixels before the monitor's scale.
_BACKGROUND = 0.07, 0.08, 0.1, 1.0
_FRAME_SECONDS = 1 / 60
_MIN_IDLE_SHARE = 0.12  # However slow a frame is, other tasks get this share of its time.
_LOADING_IDLE_SHARE = 1.0  # GL calls hold the GIL, so models load only between frames.


def idle_share(loading: bool) -> float:
    """Returns the share of a frame's time to leave to other tasks afterwards."""
    return _LOADING_IDLE_SHARE if loading else _MIN_IDLE_SHARE


def idle_seconds(frame_seconds: float, *, loading: bool) -> float:
    """Returns how long to sleep after a frame that took this long."""
    return max(_FRAME_SECONDS - frame_seconds, frame_seconds * idle_share(loading))


class Screen:
    """A screen is a window with its renderer and GUI.

    A frame is `begin_frame`, then `process_input`, then `end_frame`.
    """

    def __init__(
        self, window: Window, context: moderngl.Context, gui: Gui, assets: AssetLoader
    ) -> None:
        self.window = window
        self.gui = gui
        self.view: SceneView | None = None  # The last frame showed this.
        self.captions: Callable[[SceneView, int], list[Sprite]] = lambda view, text_size: []
        self._target = context.screen
        self.assets = assets
        self._scene_builder = SceneBuilder(assets)
        self._renderer = Renderer(context)
        self._quality = AdaptiveQuality(context.info["GL_RENDERER"])
        self._started = time.perf_counter()
        gui.set_clipboard(window.paste, window.copy)

    def begin_frame(self) -> float:
        """Starts a frame, and returns the seconds since the last one began."""
        before, self._started = self._started, time.perf_counter()
        return self._started - before

    def process_input(self, hud: Hud, controls: OrbitControls, seconds: float) -> None:
        """Lays out the overlay, and passes the input that it leaves to the controls."""
        window, gui, viewport = self.window, self.gui, self.gui.viewport
        hud.hint = None if gui.wants_mouse else controls.hint
        hud.crosshair_shown, hud.loading = controls.captured, self.assets.loading
        size = max(window.size[0], 1), max(window.size[1], 1)
        events = window.poll_events()
        events = gui.frame(hud, events, size, seconds, window.scale, not controls.captured)
        if self.view is not None:  # The user pointed at what the last frame showed.
            controls.handle([_relative_to(viewport, each) for each in events], self.view, seconds)
        window.capture_mouse(controls.captured)
        window.set_cursor_shape(gui.cursor_shape if hud.hint is None else "hand")

    def end_frame(
        self, picture: Picture, controls: OrbitControls, selection: Selection | None = None
    ) -> float:
        """Draws the frame, and returns the seconds to sleep before the next."""
        viewport, loading = self.gui.viewport, self.assets.loading
        scene = self._scene_builder.build(picture, self.view.camera if self.view else None)
        size = max(viewport.width, 1), max(viewport.height, 1)
        self.view = controls.view(picture, scene, size, self.assets.loading)
        if self.window.visible:
            highlight = None
            if selection and (row := row_of(picture, selection.name)) is not None:
                highlight = make_highlight(picture, row, selection.perception, self.window.scale)
            self._draw(self.view, highlight)
        spent = time.perf_counter() - self._started
        if self.window.visible and not loading:
            self._quality.record(spent)
        return idle_seconds(spent, loading=self.assets.loading)

    def _draw(self, view: SceneView, highlight: Highlight | None) -> None:
        window, viewport, quality = self.window, self.gui.viewport, self._quality.quality
        text_size = round(_TEXT_SIZE * window.scale)
        sprites = label_sprites(view.picture, view.scene, view.camera, text_size)
        sprites += self.captions(view, text_size)
        corner = viewport.left, window.size[1] - viewport.top - viewport.height  # GL's y is up.
        self._target.clear(*_BACKGROUND, viewport=(0, 0, *window.size))
        scene, camera = view.scene, view.camera
        self._renderer.draw(scene, camera, self._target, sprites, quality, highlight, corner)
        self.gui.paint(self._target)
        window.present()


@contextmanager
def open_screen(title: str, assets: AssetLoader, size: Size = DEFAULT_SIZE) -> Iterator[Screen]:
    with (
        open_window(f"oris: {title}", size) as window,
        gl_context(headless=False) as context,
        open_gui() as gui,
    ):
        yield Screen(window, context, gui, assets)


def _relative_to(viewport: Rect, event: InputEvent) -> InputEvent:
    if isinstance(event, MouseButtonEvent | MouseMove | FileDrop):
        x, y = event.pixel
        return replace(event, pixel=(x - viewport.left, y - viewport.top))
    return event

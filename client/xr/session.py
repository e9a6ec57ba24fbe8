"""This module runs a headset's frames. It does not use OpenXR, so tests can supply the poses."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import moderngl

from oris.client import User
from oris.client.devices.settings import DeviceSettings
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.overlay import text
from oris.client.render.overlay.highlight import make_highlight
from oris.client.render.overlay.labels import label_sprites
from oris.client.render.overlay.sprites import Sprite
from oris.client.render.quality import AdaptiveQuality
from oris.client.render.renderer import Renderer
from oris.client.ui.interaction.gestures import SceneView
from oris.client.ui.overlay.gui import Gui, open_gui
from oris.client.ui.screen import idle_share
from oris.client.ui.session import InteractiveSession
from oris.client.ui.windowing.input_events import InputEvent, KeyEvent, TextInput
from oris.client.ui.workbench.layout import DockLayout
from oris.client.xr import gizmos
from oris.client.xr.eye_camera import EyeCamera, camera_for_eye
from oris.client.xr.hand_controls import HandControls
from oris.client.xr.rig import XrRig
from oris.client.xr.tracking import EyeView, TrackingState
from oris.client.xr.ui_surface import UiSurface
from oris.protocol.events import Event
from oris.protocol.picture import row_of
from oris.scene import transforms

_GREETING = "The menu button, or F2, shows the panels."
_TEXT_DISTANCE = 1.8  # Notices and captions appear this many metres away.
_TEXT_HALF_EXTENT = 0.5  # Text stays in the middle of the view, where a lens is sharp.
_TEXT_ANGLE = 0.022  # Text is about this many radians high.
_MAX_LINES, _MAX_LINE_LENGTH = 3, 70
_JOINT_RADIUS = 0.006
_JOINT_COLOR: gizmos.Rgba = 1.0, 1.0, 1.0, 0.9
_BEST_QUALITY_FRAME_SECONDS = 1 / 40  # This is `AdaptiveQuality`'s budget at the best level.


class HeadsetSession(InteractiveSession):
    """A headset session runs a frame as `advance`, and then `draw` for each eye."""

    def __init__(
        self,
        user: User,
        context: moderngl.Context,
        gui: Gui,
        assets: AssetLoader,
        settings: DeviceSettings,
        report: Callable[[Event], None],
    ) -> None:
        super().__init__(user, assets, DockLayout(user.role, "headset"), settings, report)
        self._scene_builder = SceneBuilder(assets)
        self._renderer = Renderer(context)
        self._gizmo_renderer = gizmos.GizmoRenderer(context)
        self._quality = AdaptiveQuality(context.info["GL_RENDERER"])
        self.rig = XrRig(user, self.sender, self.notices.error)
        self.surface = UiSurface(context, gui, self.workbench)
        self._controls = HandControls(self, self.rig, self.surface)
        self._frame: tuple[TrackingState, SceneView] | None = None  # From the last `advance`.
        self._panels_seen: set[str] = set()
        self._is_talk_key_down = False
        self.notices.info(_GREETING)

    def advance(
        self, tracking: TrackingState | None, seconds: float, events: list[InputEvent]
    ) -> None:
        """Runs a frame's input. With no tracking, the user lets go of everything."""
        picture = self._next_picture(seconds)
        self.rig.set_tracking(tracking)
        if tracking is None and self._frame is not None:
            last, view = self._frame
            tracking = TrackingState(last.head, last.eyes)
        if tracking is None:
            return
        picture = self.rig.apply_poses(picture, tracking)
        scene = self._scene_builder.build(picture, self._frame[1].camera if self._frame else None)
        self.rig.update_without_avatar(scene, tracking.head, self._assets.loading)
        own_row = row_of(picture, self.user.avatar)
        between_the_eyes = replace(tracking.eyes[0], pose=tracking.head)
        view = SceneView(picture, scene, self._eye_camera(between_the_eyes, own_row), own_row)
        self._frame = tracking, view

        self._controls.advance(tracking, view, seconds)
        self._update_panels(tracking, events, seconds)
        self.sender.advance(seconds)
        talking = self._is_talk_key_down or any(hand.talk for hand in tracking.controllers.values())
        self.peripherals.advance(view, seconds, talking=talking, muted=False)

    def draw(self, eye: EyeView, target: moderngl.Framebuffer) -> None:
        assert self._frame is not None
        (tracking, head_view), room = self._frame, self.rig.room
        camera = self._eye_camera(eye, head_view.own_row)
        view = replace(head_view, camera=camera)
        text_size = max(round(_TEXT_ANGLE * camera.size[1] / 2 / camera.half_extent[1]), 9)
        sprites = label_sprites(view.picture, view.scene, camera, text_size)
        sprites += self._text_sprites(view, camera, head_view, text_size)
        highlight = None
        if self.surface.is_shown and (row := row_of(view.picture, self.selection.name)) is not None:
            highlight = make_highlight(view.picture, row, self.selection.perception, 1.0)
        self._renderer.draw(view.scene, camera, target, sprites, self._quality.quality, highlight)

        drawn = self.surface.gizmos(room) + self._controls.gizmos(camera)
        for side in tracking.joints.keys() - tracking.controllers.keys():  # The bare hands.
            joints = transforms.apply(room.matrix, [j.position for j in tracking.joints[side]])
            drawn.append(gizmos.dots(joints, _JOINT_RADIUS, camera, _JOINT_COLOR))
        self._gizmo_renderer.draw(drawn, camera, target, self._renderer.depths)

    def idle_seconds(self, spent: float, period: float) -> float:
        """Adapts the quality to a frame's time, and returns the seconds to sleep for other tasks.

        A frame that is on time needs none, since it waits for the headset.
        """
        loading = self._assets.loading
        if not loading:
            self._quality.record(spent * _BEST_QUALITY_FRAME_SECONDS / period)
        return spent * idle_share(loading) if loading or spent > period else 0.0

    def _eye_camera(self, eye: EyeView, hidden_row: int | None) -> EyeCamera:
        return camera_for_eye(eye, self.rig.room.to_world(eye.pose), hidden_row)

    def _update_panels(
        self, tracking: TrackingState, events: list[InputEvent], seconds: float
    ) -> None:
        surface = self.surface
        keys: list[InputEvent] = []
        panels = {each.name for each in self.user.panels}
        if panels - self._panels_seen and not surface.is_shown:  # A program has a new panel.
            surface.show(tracking.head)
        self._panels_seen = panels
        for each in events:
            match each:
                case KeyEvent("f2", down=True, repeat=False):
                    surface.toggle(tracking.head)
                case KeyEvent("q", control=True):
                    self.workbench.quitting = True
                case KeyEvent(command="m", down=False):  # The panels may swallow a release.
                    self._is_talk_key_down = False
                    keys.append(each)
                case KeyEvent() | TextInput():
                    keys.append(each)
        self.workbench.loading = self._assets.loading
        self.selection.camera_mode = "own"  # A camera that moves by itself causes motion sickness.
        for unhandled in surface.advance(keys, seconds):
            if isinstance(unhandled, KeyEvent) and unhandled.command == "m":
                self._is_talk_key_down = unhandled.down and not unhandled.control

    def _text_sprites(
        self, view: SceneView, camera: EyeCamera, head_view: SceneView, text_size: int
    ) -> list[Sprite]:
        ahead = head_view.camera.eye + head_view.camera.axes[2] * _TEXT_DISTANCE
        square, (left, top) = camera.inset(ahead, _TEXT_HALF_EXTENT)
        sprites = self.peripherals.sprites(replace(view, camera=square), text_size)
        notices = [] if self.surface.is_shown else list(self.notices.lines)[-_MAX_LINES:]
        lines = [(each.text, each.color) for each in notices]
        if hint := self._controls.hint:
            lines.append((hint, text.WHITE))
        bottom = square.size[1]
        for line, color in reversed(lines):
            image = text.render_label(text.truncate(line, _MAX_LINE_LENGTH), text_size, color)
            bottom -= image.height + 1
            sprites.append(Sprite(image, (square.size[0] - image.width) // 2, bottom))
        return [Sprite(image, x + left, y + top) for image, x, y in sprites]


@asynccontextmanager
async def open_headset_session(
    user: User, context: moderngl.Context, settings: DeviceSettings, report: Callable[[Event], None]
) -> AsyncIterator[HeadsetSession]:
    with closing(AssetLoader(user.fetch)) as assets, open_gui() as gui:
        session = HeadsetSession(user, context, gui, assets, settings, report)
        async with session.running(session.rig.run()):
            yield session

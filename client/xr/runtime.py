"""This module talks to the OpenXR runtime, which supplies poses and takes each eye's image."""

import asyncio
import ctypes
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import moderngl

from oris.client.render.gl.textures import SRGB8_ALPHA8
from oris.client.xr.tracking import EyeView, TrackingState
from oris.common.errors import OrisError
from oris.common.extras import require_extra
from oris.protocol.picture import EYE_HEIGHT

os.environ.setdefault("XR_LOADER_DEBUG", "none")  # The loader's errors are raised as well.
if sys.platform == "linux":
    os.environ.setdefault("PYOPENGL_PLATFORM", "glx")  # Runtimes take OpenGL through X11.
with require_extra("xr", "A headset"):
    import xr
    from xr.utils.gl import GLXGraphicsBinding, WGLGraphicsBinding

    from oris.client.xr import actions

_OPENGL = "XR_KHR_opengl_enable"
_EXTENSIONS = _OPENGL, actions.HAND_TRACKING, actions.HAND_INTERACTION, actions.VIVE_TRACKERS
_STEREO = xr.ViewConfigurationType.PRIMARY_STEREO
_VIEW_VALID = xr.ViewStateFlags.POSITION_VALID_BIT | xr.ViewStateFlags.ORIENTATION_VALID_BIT
_IDLE_SECONDS = 0.05  # While the session is not running, its state is polled this often.


class XrSystem:
    """An XR system is an OpenXR instance and its headset."""

    def __init__(self, instance: Any, extensions: set[str]) -> None:
        self.instance = instance
        self.extensions = extensions
        self.id = xr.get_system(instance, xr.SystemGetInfo(xr.FormFactor.HEAD_MOUNTED_DISPLAY))
        if actions.HAND_TRACKING in extensions and not self._tracks_hands():
            extensions.remove(actions.HAND_TRACKING)
        requirements = xr.get_opengl_graphics_requirements_khr(instance, self.id)
        minimum = requirements.min_api_version_supported
        self.min_gl_version: tuple[int, int] = minimum.major, minimum.minor
        views = xr.enumerate_view_configuration_views(instance, self.id, _STEREO)
        self.sizes = [
            (each.recommended_image_rect_width, each.recommended_image_rect_height)
            for each in views
        ]

    def _tracks_hands(self) -> bool:
        hands = xr.SystemHandTrackingPropertiesEXT()
        properties = xr.SystemProperties(next=hands)
        xr.raw_functions.xrGetSystemProperties(self.instance, self.id, ctypes.byref(properties))
        return bool(hands.supports_hand_tracking)


@contextmanager
def open_system() -> Iterator[XrSystem]:
    """Connects to the runtime. Any OpenXR error, in the block too, becomes an `OrisError`."""
    try:
        properties = xr.enumerate_instance_extension_properties()
        offered = {each.extension_name.decode() for each in properties}
        if _OPENGL not in offered:
            raise OrisError(
                "this OpenXR runtime takes no OpenGL: make SteamVR or Monado the active one"
            )
        extensions = [name for name in _EXTENSIONS if name in offered]
        application = xr.ApplicationInfo("oris")
        instance = xr.create_instance(
            xr.InstanceCreateInfo(application_info=application, enabled_extension_names=extensions)
        )
        try:
            yield XrSystem(instance, set(extensions))
        finally:
            with suppress(xr.XrException):
                xr.destroy_instance(instance)
    except (xr.RuntimeUnavailableError, xr.RuntimeFailureError) as error:
        raise OrisError(
            f"no OpenXR runtime answers ({type(error).__name__}): start your headset's software, "
            "such as SteamVR or Monado, and make it the active runtime"
        ) from None
    except xr.FormFactorUnavailableError:
        raise OrisError("the OpenXR runtime finds no headset: plug it in and wake it") from None
    except xr.XrException as error:
        raise OrisError(f"the OpenXR runtime failed: {type(error).__name__}: {error}") from None


class XrSession:
    """An XR session owns the swapchains and the reference spaces, and paces the frames.

    It uses the current OpenGL context, which must have the system's `min_gl_version`.
    """

    def __init__(self, system: XrSystem, context: moderngl.Context) -> None:
        self.has_ended = False
        self._system = system
        self._is_running = False
        binding = WGLGraphicsBinding if sys.platform == "win32" else GLXGraphicsBinding
        self._binding = binding(SimpleNamespace(make_current=lambda: None))  # It is current now.
        info = xr.SessionCreateInfo(system_id=system.id, next=self._binding.pointer)
        self._session = xr.create_session(system.instance, info)
        self._stage_space = self._create_stage_space()
        head = xr.ReferenceSpaceCreateInfo(xr.ReferenceSpaceType.VIEW)
        self._view_space = xr.create_reference_space(self._session, head)
        self._actions = actions.XrActions(system.instance, self._session, system.extensions)
        self._swapchains = [self._create_swapchain(context, size) for size in system.sizes]
        self._frame: Any = None  # The runtime's state of the frame that has begun, if any.
        self._views: Any = ()  # That frame's eye poses, or none if it is not tracked.

    def close(self) -> None:
        """Destroys the session. The OpenGL context must still exist."""
        with suppress(xr.XrException):
            xr.destroy_session(self._session)

    def _create_stage_space(self) -> Any:
        """Returns OpenXR's stage, which is the play area, or else a space lowered to the floor."""
        kinds = xr.ReferenceSpaceType
        info = xr.ReferenceSpaceCreateInfo(kinds.STAGE)
        if kinds.STAGE.value not in map(int, xr.enumerate_reference_spaces(self._session)):
            below = xr.Posef(position=xr.Vector3f(0, -EYE_HEIGHT, 0))
            info = xr.ReferenceSpaceCreateInfo(kinds.LOCAL, below)
        return xr.create_reference_space(self._session, info)

    def _create_swapchain(
        self, context: moderngl.Context, size: tuple[int, int]
    ) -> tuple[Any, list[moderngl.Framebuffer]]:
        # The renderer writes sRGB, which the runtime would treat as linear in another format.
        if SRGB8_ALPHA8 not in xr.enumerate_swapchain_formats(self._session):
            raise OrisError("this OpenXR runtime takes no sRGB pictures")
        uses = xr.SwapchainUsageFlags.COLOR_ATTACHMENT_BIT | xr.SwapchainUsageFlags.SAMPLED_BIT
        ones = dict.fromkeys(("sample_count", "face_count", "array_size", "mip_count"), 1)
        info = xr.SwapchainCreateInfo(
            usage_flags=uses, format=SRGB8_ALPHA8, width=size[0], height=size[1], **ones
        )
        swapchain = xr.create_swapchain(self._session, info)
        images = xr.enumerate_swapchain_images(swapchain, xr.SwapchainImageOpenGLKHR)
        # Each image has 4 channels of one byte ("f1"), and no multisampling.
        textures = (context.external_texture(each.image, size, 4, 0, "f1") for each in images)
        return swapchain, [context.framebuffer(each) for each in textures]

    @property
    def period(self) -> float:
        """Returns the seconds between the headset's frames, and at least a millisecond."""
        return max(int(self._frame.predicted_display_period), 1_000_000) / 1e9

    async def begin_frame(self) -> TrackingState | None:
        """Waits for the next frame. Returns None if nothing is tracked or shown."""
        self._frame, self._views = None, ()
        self._poll_events()
        if not self._is_running:
            await asyncio.sleep(_IDLE_SECONDS)
            return None
        waiting = asyncio.ensure_future(asyncio.to_thread(xr.wait_frame, self._session))
        try:
            self._frame = await asyncio.shield(waiting)
        except asyncio.CancelledError:
            await asyncio.wait([waiting])  # The session must outlive that call.
            raise
        xr.begin_frame(self._session)
        time = self._frame.predicted_display_time
        return self._read_tracking(time) if self._frame.should_render else None

    def _read_tracking(self, time: int) -> TrackingState | None:
        space = self._stage_space
        state, views = xr.locate_views(self._session, xr.ViewLocateInfo(_STEREO, time, space))
        head = actions.valid_pose(xr.locate_space(self._view_space, space, time))
        if head is None or state.view_state_flags & _VIEW_VALID != _VIEW_VALID:
            return None
        self._views = views
        eyes = [_eye_view(view, size) for view, size in zip(views, self._system.sizes, strict=True)]
        if not self._actions.sync():
            return TrackingState(head, eyes)
        controllers = self._actions.controllers(space, time)
        joints, trackers = self._actions.joints(space, time), self._actions.trackers(space, time)
        return TrackingState(head, eyes, controllers, joints, trackers)

    def end_frame(self, draw: Callable[[int, EyeView, moderngl.Framebuffer], None]) -> None:
        """Submits the frame. If it was tracked, `draw` is first called for each eye."""
        if self._frame is None:
            return
        shown = []
        for number, view in enumerate(self._views):
            swapchain, targets = self._swapchains[number]
            target = targets[xr.acquire_swapchain_image(swapchain, xr.SwapchainImageAcquireInfo())]
            xr.wait_swapchain_image(swapchain, xr.SwapchainImageWaitInfo(xr.INFINITE_DURATION))
            draw(number, _eye_view(view, target.size), target)
            xr.release_swapchain_image(swapchain, xr.SwapchainImageReleaseInfo())
            whole = xr.Rect2Di(xr.Offset2Di(0, 0), xr.Extent2Di(*target.size))
            image = xr.SwapchainSubImage(swapchain, whole)
            shown.append(xr.CompositionLayerProjectionView(view.pose, view.fov, image))
        layer = xr.CompositionLayerProjection(space=self._stage_space, views=shown)
        layers = [ctypes.byref(layer)] if shown else []
        time = self._frame.predicted_display_time
        xr.end_frame(self._session, xr.FrameEndInfo(time, layers=layers))

    def _poll_events(self) -> None:
        with suppress(xr.EventUnavailable):  # This exception ends the loop.
            while event := xr.poll_event(self._system.instance):
                if event.type == xr.StructureType.EVENT_DATA_INSTANCE_LOSS_PENDING:
                    raise OrisError("the OpenXR runtime is shutting down")
                if event.type == xr.StructureType.EVENT_DATA_SESSION_STATE_CHANGED:
                    kind = ctypes.POINTER(xr.EventDataSessionStateChanged)
                    self._on_state_changed(ctypes.cast(ctypes.byref(event), kind).contents.state)

    def _on_state_changed(self, state: int) -> None:
        match xr.SessionState(state):
            case xr.SessionState.READY:
                xr.begin_session(self._session, xr.SessionBeginInfo(_STEREO))
                self._is_running = True
            case xr.SessionState.STOPPING:
                xr.end_session(self._session)
                self._is_running = False
            case xr.SessionState.EXITING:
                self.has_ended = True
            case xr.SessionState.LOSS_PENDING:
                raise OrisError("the headset was lost: plug it in, and join again")


def _eye_view(view: Any, size: tuple[int, int]) -> EyeView:
    fov = view.fov
    angles = fov.angle_left, fov.angle_right, fov.angle_down, fov.angle_up
    left, right, bottom, top = map(math.tan, angles)
    return EyeView(actions.to_pose(view.pose), (left, right, bottom, top), size)


def check_headset() -> str:
    """Describes the headset and its runtime, for `oris doctor`."""
    with open_system() as system:
        instance, (width, height) = system.instance, system.sizes[0]
        runtime = xr.get_instance_properties(instance).runtime_name.decode(errors="replace")
        name = xr.get_system_properties(instance, system.id).system_name.decode(errors="replace")
    offers = {actions.HAND_TRACKING: "hand joints", actions.VIVE_TRACKERS: "trackers"}
    more = [f"it can report {what}" for key, what in offers.items() if key in system.extensions]
    return "; ".join([f"{name}, {width} x {height} an eye, through {runtime}", *more])

"""This module reads controllers, hand joints and trackers through OpenXR's action system."""

import ctypes
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

import xr

from oris.client.xr.tracking import ControllerState
from oris.protocol.tracking import HANDS, JOINTS, TRACKERS, TrackedPose

HAND_TRACKING = "XR_EXT_hand_tracking"
HAND_INTERACTION = "XR_EXT_hand_interaction"
VIVE_TRACKERS = "XR_HTCX_vive_tracker_interaction"

_ACTION_TYPES = {
    **dict.fromkeys(("grip", "aim"), xr.ActionType.POSE_INPUT),
    **dict.fromkeys(("trigger", "squeeze"), xr.ActionType.FLOAT_INPUT),
    **dict.fromkeys(("stick", "pad"), xr.ActionType.VECTOR2F_INPUT),
    **dict.fromkeys(("pad_click", "menu", "talk"), xr.ActionType.BOOLEAN_INPUT),
}
# These tables map each action to its input path on one family of controllers.
_POSES = {"grip": "grip/pose", "aim": "aim/pose"}
_ANALOG = _POSES | {"trigger": "trigger/value", "squeeze": "squeeze/value", "stick": "thumbstick"}
_WAND = _POSES | {"trigger": "trigger/value", "squeeze": "squeeze/click", "menu": "menu/click"}
_BARE_HAND = _POSES | {"trigger": "aim_activate_ext/value", "squeeze": "grasp_ext/value"}
_TOUCH_BUTTONS = {"menu": ("y/click", "b/click"), "talk": ("x/click", "a/click")}
# A runtime maps any other controller to the closest of these. A pair of paths is (left, right).
_PROFILES: dict[str, Mapping[str, str | tuple[str, str]]] = {
    "khr/simple_controller": _WAND | {"trigger": "select/click", "squeeze": "select/click"},
    "oculus/touch_controller": {**_ANALOG, **_TOUCH_BUTTONS},
    "valve/index_controller": _ANALOG | {"menu": "b/click", "talk": "a/click"},
    "microsoft/motion_controller": _WAND | {"stick": "thumbstick", "talk": "trackpad/click"},
    "htc/vive_controller": _WAND | {"pad": "trackpad", "pad_click": "trackpad/click"},
}
_POSE_VALID = xr.SpaceLocationFlags.POSITION_VALID_BIT | xr.SpaceLocationFlags.ORIENTATION_VALID_BIT


def to_pose(pose: Any) -> TrackedPose:
    at, turn = pose.position, pose.orientation
    return TrackedPose((at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w))


def valid_pose(location: Any) -> TrackedPose | None:
    """Returns a location's pose, or None unless its position and orientation are both valid."""
    return to_pose(location.pose) if location.location_flags & _POSE_VALID == _POSE_VALID else None


class XrActions:
    """XR actions are the session's action set, with its bindings and spaces.

    The runtime destroys them all with the instance. The methods that read them give poses in
    `base_space` at `time`, which is in the runtime's nanoseconds.
    """

    def __init__(self, instance: Any, session: Any, extensions: Set[str]) -> None:
        self._instance = instance
        self._session = session
        self._action_set = xr.create_action_set(instance, xr.ActionSetCreateInfo("oris", "oris"))
        self._hand_paths = {side: self._path(f"/user/hand/{side}") for side in HANDS}
        self._actions = {
            name: self._create_action(name, kind, self._hand_paths)
            for name, kind in _ACTION_TYPES.items()
        }
        bare = {"ext/hand_interaction_ext": _BARE_HAND} if HAND_INTERACTION in extensions else {}
        for profile, inputs in {**_PROFILES, **bare}.items():
            self._suggest_bindings(profile, self._hand_bindings(inputs))
        self._spaces = {
            (name, side): self._create_space(self._actions[name], path)
            for name in _POSES
            for side, path in self._hand_paths.items()
        }
        self._tracker_spaces = self._create_tracker_spaces() if VIVE_TRACKERS in extensions else {}
        self._hand_trackers = self._create_hand_trackers() if HAND_TRACKING in extensions else {}
        attaching = xr.SessionActionSetsAttachInfo(action_sets=[self._action_set])
        xr.attach_session_action_sets(session, attaching)

    def _path(self, text: str) -> Any:
        return xr.string_to_path(self._instance, text)

    def _create_action(self, name: str, kind: Any, subactions: Mapping[str, Any]) -> Any:
        paths, title = list(subactions.values()), name.replace("_", " ").capitalize()
        info = xr.ActionCreateInfo(name, kind, subaction_paths=paths, localized_action_name=title)
        return xr.create_action(self._action_set, info)

    def _create_space(self, action: Any, subaction: Any) -> Any:
        return xr.create_action_space(self._session, xr.ActionSpaceCreateInfo(action, subaction))

    def _hand_bindings(self, inputs: Mapping[str, str | tuple[str, str]]) -> list[tuple[Any, str]]:
        return [
            (self._actions[name], f"/user/hand/{side}/input/{path}")
            for name, paths in inputs.items()
            for side, path in zip(
                HANDS, [paths] * 2 if isinstance(paths, str) else paths, strict=True
            )
        ]

    def _suggest_bindings(self, profile: str, bindings: list[tuple[Any, str]]) -> None:
        path = self._path(f"/interaction_profiles/{profile}")
        suggested = [xr.ActionSuggestedBinding(action, self._path(to)) for action, to in bindings]
        suggestion = xr.InteractionProfileSuggestedBinding(path, suggested_bindings=suggested)
        with suppress(xr.PathUnsupportedError):  # This runtime has no such device.
            xr.suggest_interaction_profile_bindings(self._instance, suggestion)

    def _create_tracker_spaces(self) -> dict[str, Any]:
        roles = {role: f"/user/vive_tracker_htcx/role/{role}" for role in TRACKERS}
        subactions = {role: self._path(path) for role, path in roles.items()}
        with suppress(xr.PathUnsupportedError):
            action = self._create_action("tracker", xr.ActionType.POSE_INPUT, subactions)
            bindings = [(action, f"{path}/input/grip/pose") for path in roles.values()]
            self._suggest_bindings("htc/vive_tracker_htcx", bindings)
            return {role: self._create_space(action, path) for role, path in subactions.items()}
        return {}

    def _create_hand_trackers(self) -> dict[str, Any]:
        infos = {side: xr.HandTrackerCreateInfoEXT(xr.HandEXT[side.upper()]) for side in HANDS}
        return {side: xr.create_hand_tracker_ext(self._session, infos[side]) for side in HANDS}

    def sync(self) -> bool:
        """Updates the actions' states. Returns False while another program has the focus."""
        try:
            active = [xr.ActiveActionSet(self._action_set)]
            xr.sync_actions(self._session, xr.ActionsSyncInfo(active_action_sets=active))
        except xr.SessionNotFocused:
            return False
        return True

    def controllers(self, base_space: Any, time: int) -> dict[str, ControllerState]:
        found = {}
        for side in HANDS:
            grip, aim = (
                valid_pose(xr.locate_space(self._spaces[name, side], base_space, time))
                for name in _POSES
            )
            if grip and aim:
                pose = TrackedPose(grip.position, aim.orientation)
                found[side] = self._read_controller(side, pose)
        return found

    def _read_controller(self, side: str, pose: TrackedPose) -> ControllerState:
        def state(read: Any, name: str) -> Any:
            info = xr.ActionStateGetInfo(self._actions[name], self._hand_paths[side])
            return read(self._session, info)

        stick, pad = (state(xr.get_action_state_vector2f, name) for name in ("stick", "pad"))
        trigger, squeeze = (
            state(xr.get_action_state_float, name).current_state for name in ("trigger", "squeeze")
        )
        pad_click, menu, talk = (
            bool(state(xr.get_action_state_boolean, name).current_state)
            for name in ("pad_click", "menu", "talk")
        )
        # A thumb rests on a trackpad, so the pad counts only while it is clicked.
        pushed = pad.current_state if pad_click else stick.current_state
        tilt = (pushed.x, pushed.y) if stick.is_active or pad.is_active else None
        return ControllerState(pose, trigger, squeeze, tilt, menu, talk)

    def trackers(self, base_space: Any, time: int) -> dict[str, TrackedPose]:
        poses = {
            role: valid_pose(xr.locate_space(space, base_space, time))
            for role, space in self._tracker_spaces.items()
        }
        return {role: pose for role, pose in poses.items() if pose}

    def joints(self, base_space: Any, time: int) -> dict[str, list[TrackedPose]]:
        found = {}
        for side, tracker in self._hand_trackers.items():
            locations = (xr.HandJointLocationEXT * len(JOINTS))()
            hand = xr.HandJointLocationsEXT(joint_locations=locations)
            # pyopenxr's wrapper passes no array for the joints, so this calls the C function.
            address = xr.get_instance_proc_addr(self._instance, "xrLocateHandJointsEXT")
            locate = ctypes.cast(address, xr.PFN_xrLocateHandJointsEXT)
            locate(tracker, xr.HandJointsLocateInfoEXT(base_space, time), ctypes.byref(hand))
            poses = [pose for pose in map(valid_pose, locations) if pose]
            if hand.is_active and len(poses) == len(JOINTS):
                found[side] = poses
        return found

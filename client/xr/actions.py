"""Reads controllers, hand joints and trackers through OpenXR's actions."""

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
_POSE_BINDINGS = {"grip": "grip/pose", "aim": "aim/pose"}
_STICK_BINDINGS = _POSE_BINDINGS | {
    "trigger": "trigger/value",
    "squeeze": "squeeze/value",
    "stick": "thumbstick",
}
_WAND_BINDINGS = _POSE_BINDINGS | {
    "trigger": "trigger/value",
    "squeeze": "squeeze/click",
    "menu": "menu/click",
}
# A runtime fits other controllers to the nearest of these. A pair is the left's and the right's.
_PROFILES: dict[str, Mapping[str, str | tuple[str, str]]] = {
    "khr/simple_controller": {
        **_POSE_BINDINGS,
        **{"trigger": "select/click", "squeeze": "select/click", "menu": "menu/click"},
    },
    "oculus/touch_controller": {
        **_STICK_BINDINGS,
        **{"menu": ("y/click", "b/click"), "talk": ("x/click", "a/click")},
    },
    "valve/index_controller": _STICK_BINDINGS | {"menu": "b/click", "talk": "a/click"},
    "microsoft/motion_controller": _WAND_BINDINGS
    | {"stick": "thumbstick", "talk": "trackpad/click"},
    "htc/vive_controller": _WAND_BINDINGS | {"pad": "trackpad", "pad_click": "trackpad/click"},
}
_HAND_BINDINGS = _POSE_BINDINGS | {
    "trigger": "aim_activate_ext/value",
    "squeeze": "grasp_ext/value",
}
_POSE_VALID = xr.SpaceLocationFlags.POSITION_VALID_BIT | xr.SpaceLocationFlags.ORIENTATION_VALID_BIT


def to_pose(pose: Any) -> TrackedPose:
    at, turn = pose.position, pose.orientation
    return TrackedPose((at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w))


def valid_pose(location: Any) -> TrackedPose | None:
    return to_pose(location.pose) if location.location_flags & _POSE_VALID == _POSE_VALID else None


class XrActions:
    """What it makes is destroyed with the instance."""

    def __init__(self, instance: Any, session: Any, extensions: Set[str]) -> None:
        self._instance = instance
        self._session = session
        self._action_set = xr.create_action_set(instance, xr.ActionSetCreateInfo("oris", "oris"))
        self._hands = {side: self._path(f"/user/hand/{side}") for side in HANDS}
        self._actions = {
            name: self._create_action(name, kind, self._hands)
            for name, kind in _ACTION_TYPES.items()
        }
        bare = (
            {"ext/hand_interaction_ext": _HAND_BINDINGS} if HAND_INTERACTION in extensions else {}
        )
        for profile, inputs in {**_PROFILES, **bare}.items():
            self._suggest_bindings(profile, self._hand_bindings(inputs))
        self._spaces = {
            (name, side): self._create_space(self._actions[name], path)
            for name in _POSE_BINDINGS
            for side, path in self._hands.items()
        }
        self._trackers = self._create_tracker_spaces() if VIVE_TRACKERS in extensions else {}
        self._joints = self._create_hand_trackers() if HAND_TRACKING in extensions else {}
        attaching = xr.SessionActionSetsAttachInfo(action_sets=[self._action_set])
        xr.attach_session_action_sets(session, attaching)

    def _path(self, text: str) -> Any:
        return xr.string_to_path(self._instance, text)

    def _create_action(self, name: str, kind: Any, users: Mapping[str, Any]) -> Any:
        title = name.replace("_", " ").capitalize()
        info = xr.ActionCreateInfo(
            name, kind, subaction_paths=list(users.values()), localized_action_name=title
        )
        return xr.create_action(self._action_set, info)

    def _create_space(self, action: Any, user: Any) -> Any:
        return xr.create_action_space(self._session, xr.ActionSpaceCreateInfo(action, user))

    def _hand_bindings(self, inputs: Mapping[str, str | tuple[str, str]]) -> list[tuple[Any, str]]:
        return [
            (self._actions[name], f"/user/hand/{side}/input/{path}")
            for name, paths in inputs.items()
            for side, path in zip(
                HANDS, [paths] * 2 if isinstance(paths, str) else paths, strict=True
            )
        ]

    def _suggest_bindings(self, profile: str, bindings: list[tuple[Any, str]]) -> None:
        suggestion = xr.InteractionProfileSuggestedBinding(
            self._path(f"/interaction_profiles/{profile}"),
            suggested_bindings=[
                xr.ActionSuggestedBinding(action, self._path(path)) for action, path in bindings
            ],
        )
        with suppress(xr.PathUnsupportedError):  # This runtime has no such device.
            xr.suggest_interaction_profile_bindings(self._instance, suggestion)

    def _create_tracker_spaces(self) -> dict[str, Any]:
        roles = {role: f"/user/vive_tracker_htcx/role/{role}" for role in TRACKERS}
        users = {role: self._path(path) for role, path in roles.items()}
        with suppress(xr.PathUnsupportedError):
            action = self._create_action("tracker", xr.ActionType.POSE_INPUT, users)
            bindings = [(action, f"{path}/input/grip/pose") for path in roles.values()]
            self._suggest_bindings("htc/vive_tracker_htcx", bindings)
            return {role: self._create_space(action, user) for role, user in users.items()}
        return {}

    def _create_hand_trackers(self) -> dict[str, Any]:
        return {
            side: xr.create_hand_tracker_ext(
                self._session, xr.HandTrackerCreateInfoEXT(xr.HandEXT[side.upper()])
            )
            for side in HANDS
        }

    def sync(self) -> bool:
        """False while another program has the user's input."""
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
                for name in _POSE_BINDINGS
            )
            if grip and aim:
                found[side] = self._read_controller(
                    side, TrackedPose(grip.position, aim.orientation)
                )
        return found

    def _read_controller(self, side: str, pose: TrackedPose) -> ControllerState:
        def state(read: Any, name: str) -> Any:
            return read(
                self._session, xr.ActionStateGetInfo(self._actions[name], self._hands[side])
            )

        stick, pad = (state(xr.get_action_state_vector2f, name) for name in ("stick", "pad"))
        trigger, squeeze = (
            state(xr.get_action_state_float, name).current_state for name in ("trigger", "squeeze")
        )
        pad_click, menu, talk = (
            bool(state(xr.get_action_state_boolean, name).current_state)
            for name in ("pad_click", "menu", "talk")
        )
        # A thumb rests on a pad, so that counts only while it is pressed.
        pushed = pad.current_state if pad_click else stick.current_state
        has_one = stick.is_active or pad.is_active
        return ControllerState(
            pose, trigger, squeeze, (pushed.x, pushed.y) if has_one else None, menu, talk
        )

    def trackers(self, base_space: Any, time: int) -> dict[str, TrackedPose]:
        poses = {
            role: valid_pose(xr.locate_space(space, base_space, time))
            for role, space in self._trackers.items()
        }
        return {role: pose for role, pose in poses.items() if pose}

    def joints(self, base_space: Any, time: int) -> dict[str, list[TrackedPose]]:
        found = {}
        for side, tracker in self._joints.items():
            places = (xr.HandJointLocationEXT * len(JOINTS))()
            hand = xr.HandJointLocationsEXT(joint_locations=places)
            # pyopenxr's own function gives the runtime no room for the joints.
            address = xr.get_instance_proc_addr(self._instance, "xrLocateHandJointsEXT")
            locate = ctypes.cast(address, xr.PFN_xrLocateHandJointsEXT)
            locate(tracker, xr.HandJointsLocateInfoEXT(base_space, time), ctypes.byref(hand))
            poses = [pose for pose in map(valid_pose, places) if pose]
            if hand.is_active and len(poses) == len(JOINTS):
                found[side] = poses
        return found

"""What a headset and its controllers report in one frame, in the frame of the user's room."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oris.client.render.arrays import Size
from oris.protocol.tracking import JOINTS, TrackedPose

# Metres between two joints: when a gesture is fully made, and when it is not made at all.
_PINCH_RANGE = 0.015, 0.045
_FIST_RANGE = 0.04, 0.075


@dataclass(frozen=True)
class EyeView:
    pose: TrackedPose
    tangents: tuple[float, float, float, float]  # Left, right, bottom and top, one metre ahead.
    size: Size


@dataclass(frozen=True)
class ControllerState:
    pose: TrackedPose  # In the fist, and facing the way that it points.
    trigger: float = 0.0
    squeeze: float = 0.0
    stick: tuple[float, float] | None = (0.0, 0.0)  # Right and forward. None if it has none.
    menu: bool = False
    talk: bool = False


@dataclass(frozen=True)
class TrackingState:
    head: TrackedPose
    eyes: Sequence[EyeView]
    controllers: Mapping[str, ControllerState] = field(default_factory=dict)  # By hand.
    joints: Mapping[str, Sequence[TrackedPose]] = field(default_factory=dict)
    trackers: Mapping[str, TrackedPose] = field(default_factory=dict)  # By role.

    @property
    def hands(self) -> dict[str, ControllerState]:
        """A bare hand stands in for a controller."""
        bare = {side: _emulate_controller(joints) for side, joints in self.joints.items()}
        return bare | dict(self.controllers)


def _emulate_controller(joints: Sequence[TrackedPose]) -> ControllerState:
    named = dict(zip(JOINTS, joints, strict=True))

    def closed(one: str, other: str, span: tuple[float, float]) -> float:
        return float(np.interp(math.dist(named[one].position, named[other].position), span, (1, 0)))

    squeeze = closed("middle_tip", "palm", _FIST_RANGE)
    is_open = squeeze < 0.5  # In a fist the thumb lies on every finger.
    trigger = closed("thumb_tip", "index_tip", _PINCH_RANGE) * is_open
    menu = is_open and closed("thumb_tip", "little_tip", _PINCH_RANGE) > 0.8
    return ControllerState(named["palm"], trigger, squeeze, None, menu)

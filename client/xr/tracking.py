"""This module defines what a headset and its controllers report, in the play area's coordinates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oris.client.render.arrays import Size
from oris.protocol.tracking import JOINTS, TrackedPose

# Each range is the metres between two joints for a full gesture, and for none.
_PINCH_RANGE = 0.015, 0.045
_FIST_RANGE = 0.04, 0.075


@dataclass(frozen=True)
class EyeView:
    """An eye view is one eye's pose, field of view and image size.

    `tangents` are those of the frustum's left, right, bottom and top angles.
    """

    pose: TrackedPose
    tangents: tuple[float, float, float, float]
    size: Size


@dataclass(frozen=True)
class ControllerState:
    """A controller state is one hand's pose and buttons."""

    pose: TrackedPose  # This has the grip's position and the aim's orientation.
    trigger: float = 0.0
    squeeze: float = 0.0
    stick: tuple[float, float] | None = (0.0, 0.0)  # This is (right, forward), if it has one.
    menu: bool = False
    talk: bool = False


@dataclass(frozen=True)
class TrackingState:
    """A tracking state is everything that the runtime reported for one frame."""

    head: TrackedPose
    eyes: Sequence[EyeView]
    controllers: Mapping[str, ControllerState] = field(default_factory=dict)  # Keys are hands.
    joints: Mapping[str, Sequence[TrackedPose]] = field(default_factory=dict)
    trackers: Mapping[str, TrackedPose] = field(default_factory=dict)  # Keys are roles.

    @property
    def hands(self) -> dict[str, ControllerState]:
        """Returns each hand's controller, which is emulated for a bare hand."""
        bare = {side: _emulate_controller(joints) for side, joints in self.joints.items()}
        return bare | dict(self.controllers)


def _emulate_controller(joints: Sequence[TrackedPose]) -> ControllerState:
    """Maps an index finger's pinch to trigger, a little finger's to menu, and a fist to squeeze."""
    named = dict(zip(JOINTS, joints, strict=True))

    def closure(one: str, other: str, span: tuple[float, float]) -> float:
        return float(np.interp(math.dist(named[one].position, named[other].position), span, (1, 0)))

    squeeze = closure("middle_tip", "palm", _FIST_RANGE)
    is_open = squeeze < 0.5  # In a fist the thumb lies on every finger.
    trigger = closure("thumb_tip", "index_tip", _PINCH_RANGE) if is_open else 0.0
    menu = is_open and closure("thumb_tip", "little_tip", _PINCH_RANGE) > 0.8
    return ControllerState(named["palm"], trigger, squeeze, None, menu)

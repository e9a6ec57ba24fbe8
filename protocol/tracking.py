"""This module quantises a headset's poses to 16-bit integers, which are small and never NaN.

Poses are in the frame of the user's room: in metres, with Y up from its floor.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oris.protocol.errors import ProtocolError
from oris.protocol.limits import MAX_SHORT_TEXT_LENGTH
from oris.protocol.picture import Quaternion, Vector

HEAD, ROOM = "head", "room"
HANDS = ("left", "right")
TRACKERS = (  # These are OpenXR's names for the roles of trackers.
    *("waist", "chest", "camera", "keyboard"),
    *(f"{side}_{limb}" for side in HANDS for limb in ("foot", "knee", "elbow", "shoulder")),
)
PARTS = (HEAD, *HANDS, *TRACKERS)
_BONES = ("metacarpal", "proximal", "intermediate", "distal", "tip")
JOINTS = (  # In OpenXR's order.
    *("palm", "wrist", *(f"thumb_{bone}" for bone in _BONES if bone != "intermediate")),
    *(f"{finger}_{bone}" for finger in ("index", "middle", "ring", "little") for bone in _BONES),
)
TELEPORT_RANGE = 15.0  # In metres, unless a program sets another.

_INT16_MAX = (1 << 15) - 1
_UNITS_PER_METRE = 1024  # A room therefore reaches 32 m each way.
_MAX_TURN = 7  # In radians: a whole turn, with room for rounding.
_POSE = struct.Struct("<7h")  # A position and a quaternion.
_POINT = struct.Struct("<3h")


class TrackedPose(NamedTuple):
    """A tracked pose is the position and the orientation of a head, a hand or a tracker."""

    position: Vector
    orientation: Quaternion = (0.0, 0.0, 0.0, 1.0)  # Unrotated, a part faces -Z.


def _quantise(numbers: Iterable[float], scale: int) -> list[int]:
    try:
        return [max(-_INT16_MAX, min(round(float(each) * scale), _INT16_MAX)) for each in numbers]
    except (ValueError, OverflowError):
        raise ProtocolError("a tracked pose must be finite") from None


def _to_metres(x: int, y: int, z: int) -> Vector:
    return x / _UNITS_PER_METRE, y / _UNITS_PER_METRE, z / _UNITS_PER_METRE


def pack_pose(pose: TrackedPose) -> bytes:
    position = _quantise(pose.position, _UNITS_PER_METRE)
    return _POSE.pack(*position, *_quantise(pose.orientation, _INT16_MAX))


def unpack_pose(data: bytes) -> TrackedPose:
    """Returns the pose, whose quaternion is of length 1 only to within rounding."""
    x, y, z, *quaternion = _POSE.unpack(data)
    i, j, k, w = (each / _INT16_MAX for each in quaternion)
    return TrackedPose(_to_metres(x, y, z), (i, j, k, w))


def pack_points(points: Sequence[Sequence[float]]) -> bytes:
    return b"".join(_POINT.pack(*_quantise(each, _UNITS_PER_METRE)) for each in points)


def unpack_points(data: bytes) -> list[Vector]:
    return [_to_metres(*point) for point in _POINT.iter_unpack(data)]


def check_tracking(
    poses: dict[str, bytes], joints: dict[str, bytes], holding: dict[str, str], turn: float
) -> None:
    """Raises `ProtocolError` unless these fields of a `Track` are valid and agree."""
    for part, data in poses.items():
        if part not in PARTS:
            raise ProtocolError(f"a tracked part is one of: {', '.join(PARTS)}")
        if len(data) != _POSE.size:
            raise ProtocolError(f"a tracked pose takes {_POSE.size} bytes")
        if not 0.9 < sum(each * each for each in unpack_pose(data).orientation) < 1.1:
            raise ProtocolError("a tracked orientation must be a quaternion of length 1")
    if poses and HEAD not in poses:
        raise ProtocolError("nothing is tracked without the head")
    if not all(hand in HANDS and hand in poses for hand in (*joints, *holding)):
        raise ProtocolError("only a tracked hand has joints, or holds anything")
    if any(len(data) != len(JOINTS) * _POINT.size for data in joints.values()):
        raise ProtocolError(f"a hand has {len(JOINTS)} joints, of {_POINT.size} bytes each")
    if any(len(name) > MAX_SHORT_TEXT_LENGTH for name in holding.values()):
        raise ProtocolError(f"an object's name may have at most {MAX_SHORT_TEXT_LENGTH} characters")
    if not abs(turn) <= _MAX_TURN:  # NaN fails too.
        raise ProtocolError("a turn must be within one whole turn of zero")

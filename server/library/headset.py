"""This module has the natives that tell a program about a user's headset, hands and trackers."""

from oris.protocol.tracking import HANDS, JOINTS, PARTS, ROOM, TELEPORT_RANGE, unpack_points
from oris.server.interp.syntax.diagnostics import did_you_mean
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DELETED, Instance
from oris.server.interp.vm.types import VEC3, array_of
from oris.server.library.spatial.shapes import not_negative
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of

topic = Topic("headset", "Headsets")


class HeadsetState(NativeState):
    """This state has the tracking data of an avatar whose user wears a headset, or may.

    A part is an instance that follows the head, a hand or a tracker. The room is one more, in whose
    frame the user's poses arrive.
    """

    format = StateFormat(
        "headset",
        1,
        "parts tracked joints holding_names holding turn stoop teleport_range teleported_at",
    )

    def __init__(self) -> None:
        self.parts: dict[str, Instance] = {}  # They are attached to the avatar, and keyed by name.
        self.tracked: list[str] = []  # These parts were tracked in the last input.
        self.joints: dict[str, bytes] = {}  # Each hand has its joints, still packed.
        self.holding_names: dict[str, str] = {}  # The client names what each hand holds.
        # Each hand really holds this object, at this place in the hand's frame.
        self.holding: dict[str, tuple[Instance, Vector]] = {}
        self.turn: float | None = None  # It sums the user's snap turns, once the room is placed.
        self.stoop = 0.0  # The default avatar's model is lowered this far, to stay under the head.
        self.teleport_range = TELEPORT_RANGE
        self.teleported_at = -1.0  # It is in seconds of world time.

    def references(self) -> list[object]:
        return [*self.parts.values(), *(target for target, _ in self.holding.values())]

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        for part in self.parts.values():
            systems.env.flow_table.remove(part)

    def part(self, name: str) -> Instance | None:
        found = self.parts.get(name)
        return None if found is None or found.stage == DELETED else found


def _require_among(name: str, names: tuple[str, ...], what: str) -> None:
    if name not in names:
        hint = did_you_mean(name, names) or f"give one of: {', '.join(names)}"
        raise Fault(f"there is no {what} called {name!r:.60}; {hint}")


@topic.native(
    "Tracked Avatar::getTracked(string part)",
    'Its user\'s "head", "left" or "right" hand, or a tracker such as "waist". NONE while that is '
    "not tracked.",
)
def get_tracked(this: Instance, part: str) -> Instance | None:
    _require_among(part, PARTS, "tracked part")
    headset = find_state(this, HeadsetState)
    return headset.part(part) if headset and part in headset.tracked else None


@topic.native(
    "vec3[] Avatar::getJoints(string hand)",
    'Where the 26 joints of the "left" or "right" hand are, in the world. Empty if they are not '
    "tracked.",
)
def get_joints(env: Environment, this: Instance, hand: str) -> Array:
    _require_among(hand, HANDS, "hand")
    headset, points = find_state(this, HeadsetState), []
    if headset and hand in headset.joints and (part := headset.part(ROOM)):
        env.state.spend(100 * len(JOINTS))
        room, in_room = body_of(part), unpack_points(headset.joints[hand])
        points = [algebra.plus(room.position, room.to_world(each)) for each in in_room]
    return env.new_array(array_of(VEC3), [*points])


@topic.native("int jointIndex(string joint)", 'Where `getJoints` has a joint, such as "index_tip".')
def joint_index(joint: str) -> int:
    _require_among(joint, JOINTS, "joint")
    return JOINTS.index(joint)


@topic.native(
    "void Avatar::setTeleportRange(float metres)",
    f"How far its user may teleport: {TELEPORT_RANGE:g} at first, and 0 for not at all.",
)
def set_teleport_range(this: Instance, metres: float) -> None:
    state_of(this, HeadsetState).teleport_range = not_negative(metres, "a range")

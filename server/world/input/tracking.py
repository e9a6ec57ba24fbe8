"""This module applies a headset's tracked poses to the user's avatar, for room-scale VR.

The user's room, or play area, is a body with no shape that their avatar carries. A client draws
from the room's pose and its own latest head pose, so looking round never waits for the server. When
the user walks, the avatar follows their head, and whatever stops the avatar pushes the room back.
"""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from oris.protocol.intents import Track, Wear
from oris.protocol.picture import EYE_HEIGHT, Asset, Part, Shape
from oris.protocol.tracking import HANDS, HEAD, ROOM, TrackedPose, unpack_pose
from oris.server.interp.vm.code import ENGINE_SOURCE
from oris.server.interp.vm.heap import ALIVE, Instance
from oris.server.interp.vm.types import LIBRARY_PREFIX, STRING, VEC3, class_type
from oris.server.library.headset import HeadsetState
from oris.server.library.spatial.appearance import set_shape, shape_of
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.external import BUNDLED
from oris.server.runtime.native_state import find_state, state_of
from oris.server.space import algebra
from oris.server.space.algebra import IDENTITY, UP, ZERO, Vector
from oris.server.space.body import Body, body_of
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.tasks import library_code, schedule_call

Callback = tuple[Instance, int, list[object]]  # A call's target, selector and arguments.

AVATAR, _TRACKED = class_type("Avatar"), class_type(f"{LIBRARY_PREFIX}Tracked")
_MAX_LEAN = 0.2  # How far the head may lean: less than a walker's radius, so never into a wall.
_MAX_STEP = 0.3  # Metres walked in one message. A larger jump in tracking moves the room instead.
_MAX_HEAD_TURN = math.pi / 5  # How far the head turns before the body does.
_MAX_REACH = 2.0  # A controller that is farther than this from the head has been put down.
_CROUCH_STEP = 0.05  # The figure follows the head's height in steps, since each is a new shape.
_PARTS = ROOM, HEAD, *HANDS
_MODELS = {HEAD: "wearer_head", "left": "wearer_left", "right": "wearer_right"}


@handles(Wear)
def create_parts(context: InputContext, request: Wear) -> None:
    """Answers with the names of the room, the head and the hands, after making those missing."""
    env, content, avatar = context.env, context.systems.content, context.avatar()
    context.answer(value={name: _part(env, content, avatar, name).name for name in _PARTS})


def bundled_model(content: ContentStore, name: str) -> Asset:
    return content.asset("model", f"{BUNDLED}/vrml/{name}.wrl", ENGINE_SOURCE)


def _part(env: Environment, content: ContentStore, avatar: Instance, name: str) -> Instance:
    """Returns a part of the avatar, such as its room or a hand, and makes it if it is missing."""
    headset = state_of(avatar, HeadsetState)
    if found := headset.part(name):
        return found
    part = headset.parts[name] = env.state.create(env.state.classes[_TRACKED.name])
    body, owner = body_of(part), body_of(avatar)
    env.flow_table.activate(part)
    env.space.move(body, owner.position)
    env.space.set_rotation(body, algebra.from_axis_angle(UP, _heading(owner)))
    env.space.attach(body, owner)
    if name == ROOM:
        headset.turn = None  # The next `Track` places the new room.
        return part
    if name in _MODELS:
        model = bundled_model(content, _MODELS[name])
        set_shape(env, body, Shape((Part("model", model=model),)))
        body.color, body.scale = owner.color, 0.0  # It is shown once it is tracked.
    env.start_callback(avatar, env.linker.selector("onTrack", STRING, _TRACKED), [name, part])
    return part


@handles(Track)
def track(context: InputContext, message: Track) -> None:
    """Moves the avatar, the room and the tracked parts, and calls back whatever the hands hold."""
    env, content, avatar = context.env, context.systems.content, context.avatar()
    headset = find_state(avatar, HeadsetState)
    if headset is None or ROOM not in headset.parts:
        return
    poses = {name: unpack_pose(data) for name, data in sorted(message.poses.items())}
    for hand in HANDS:
        if hand in poses and _distance(poses[hand].position, poses[HEAD].position) > _MAX_REACH:
            del poses[hand]
    parts = {name: body_of(_part(env, content, avatar, name)) for name in (ROOM, *poses)}
    _update_visibility(env, headset, list(poses))
    headset.joints = {hand: data for hand, data in sorted(message.joints.items()) if hand in poses}
    if poses:
        body, room = body_of(avatar), parts[ROOM]
        step = _follow_head(env, body, room, headset, poses[HEAD], float(message.turn))
        for name, pose in poses.items():
            env.space.move(parts[name], algebra.plus(room.position, room.to_world(pose.position)))
            env.space.set_rotation(parts[name], algebra.composed(room.rotation, pose.orientation))
        _update_crouch(env, content, body, headset, poses[HEAD].position[1])
        if step != ZERO:
            move_avatar(env, avatar, algebra.plus(body.position, step))
    named = {hand: name for hand, name in message.holding.items() if hand in poses}
    for callback in _update_held(env, avatar, headset, named):
        env.start_callback(*callback)


def _distance(a: Vector, b: Vector) -> float:
    return algebra.length(algebra.minus(a, b))


def _heading(body: Body) -> float:
    return algebra.to_angles(body.orientation())[0]


def _update_visibility(env: Environment, headset: HeadsetState, tracked: list[str]) -> None:
    """Hides a hand whose tracking is lost. A head stays visible where it was last."""
    for name in _MODELS:
        is_tracked = name in tracked
        if (part := headset.part(name)) and is_tracked != (name in headset.tracked):
            body = body_of(part)
            body.scale = (body.scale or 1.0) if is_tracked or name == HEAD else 0.0
            env.space.mark_reshaped(body)
    headset.tracked = tracked


def _follow_head(
    env: Environment, body: Body, room: Body, headset: HeadsetState, head: TrackedPose, turn: float
) -> Vector:
    """Turns the avatar and places the room, and returns the step that the avatar has yet to take.

    That step will carry the room to where it belongs. `turn` is the sum of the user's snap turns.
    `heading` is the avatar's direction and `yaw` the room's, and `head_yaw` is relative to the
    room. `lean` is the level offset from the avatar to the head.
    """
    under_head = head.position[0], 0.0, head.position[2]
    normalised = algebra.composed(IDENTITY, head.orientation)
    right = algebra.rotated(normalised, algebra.RIGHT)
    head_yaw = algebra.bearing(0.0 - right[2], right[0])  # The ears stay level when looking down.
    if headset.turn is None:  # The room is new: turn it so that the head faces ahead.
        heading, yaw, lean = _heading(body), _heading(body) - head_yaw, ZERO
    else:
        heading, yaw = _heading(body) + turn - headset.turn, _heading(room) + turn - headset.turn
        now = algebra.plus(room.position, room.to_world(under_head))
        x, _, z = env.space.plane.offset(body.position, now)
        lean = x, 0.0, z
    headset.turn = turn
    head_turn = algebra.wrap_angle(yaw + head_yaw - heading)
    heading += head_turn - max(-_MAX_HEAD_TURN, min(head_turn, _MAX_HEAD_TURN))
    step, lean_distance = ZERO, algebra.length(lean)
    if lean_distance > _MAX_LEAN:
        wanted = algebra.scaled(lean, min(lean_distance - _MAX_LEAN, _MAX_STEP) / lean_distance)
        reached = env.space.plane.confined(env.walk(body, wanted))
        step = env.space.plane.offset(body.position, reached)
        lean = algebra.scaled(lean, _MAX_LEAN / lean_distance)
    env.space.set_rotation(body, algebra.from_axis_angle(UP, algebra.wrap_angle(heading)))
    env.space.set_rotation(room, algebra.from_axis_angle(UP, algebra.wrap_angle(yaw)))
    head_at = algebra.plus(body.position, lean)
    env.space.move(room, algebra.minus(head_at, room.to_world(under_head)))
    return step


def move_avatar(env: Environment, avatar: Instance, position: Vector) -> None:
    """Moves an avatar as `setPosition` would, so that reflex links on its position fire."""
    if avatar.watched:
        schedule_call(env, library_code(env, "_put"), avatar, position)
    else:
        env.space.move(body_of(avatar), position)


def _update_crouch(
    env: Environment, content: ContentStore, body: Body, headset: HeadsetState, eye_height: float
) -> None:
    """Swaps the default figure for one with no head or arms, lowered to follow the eyes.

    A shape that the program has set stays. `stoop` is how far the figure is lowered.
    """
    shape, wanted = shape_of(body), EYE_HEIGHT - max(0.0, min(eye_height, 2 * EYE_HEIGHT))
    files = [part.model.entry for part in shape.parts[:2] if part.model]
    is_whole = files == [f"{BUNDLED}/vrml/avatar.wrl"]
    is_out_of_place = files == [f"{BUNDLED}/vrml/wearer_body.wrl"] and (
        abs(wanted - headset.stoop) > _CROUCH_STEP
    )
    if len(shape.parts) == 1 and (is_whole or is_out_of_place):
        headset.stoop = round(wanted / _CROUCH_STEP) * _CROUCH_STEP
        model = bundled_model(content, "wearer_body")
        figure = Part("model", model=model, position=(0.0, -headset.stoop, 0.0))
        set_shape(env, body, replace(shape, parts=(figure,)))


def _update_held(
    env: Environment, avatar: Instance, headset: HeadsetState, named: dict[str, str]
) -> Iterator[Callback]:
    """Updates what each hand holds, and yields the calls of `onDrop`, `onDrag` and `onGrab`.

    `named` has the name of the object that the client says each hand holds.
    """
    selector = env.linker.selector
    for side in HANDS:
        hand, is_new = headset.part(side), named.get(side) != headset.holding_names.get(side)
        target, offset = headset.holding.pop(side, (None, ZERO))
        if target is not None and target.stage == ALIVE:
            if is_new or hand is None:
                yield target, selector("onDrop", AVATAR), [avatar]
            else:
                headset.holding[side] = target, offset
                to = algebra.plus(body_of(hand).position, body_of(hand).to_world(offset))
                yield target, selector("onDrag", AVATAR, VEC3), [avatar, to]
        target = env.state.find(named[side]) if is_new and side in named else None
        if hand and target and target.body and target.stage == ALIVE:
            way = env.space.plane.offset(body_of(hand).position, body_of(target).position)
            headset.holding[side] = target, body_of(hand).to_local(way)
            yield target, selector("onGrab", AVATAR, _TRACKED), [avatar, hand]
    headset.holding_names = dict(sorted(named.items()))


def drop_held(env: Environment, avatar: Instance) -> list[Callback]:
    """Releases whatever the hands hold, and returns the `onDrop` calls to make."""
    headset = find_state(avatar, HeadsetState)
    return list(_update_held(env, avatar, headset, {})) if headset else []

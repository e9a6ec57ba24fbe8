"""The natives that work differently in a region. A world with no regions pays nothing for them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.interp.vm.state import remote_error
from oris.server.interp.vm.types import FLOAT
from oris.server.interp.vm.values import Array
from oris.server.library.spatial.shapes import PartHandle
from oris.server.regions.ghosts import Ghosts
from oris.server.regions.messages import RemoteMessages
from oris.server.runtime.binding import Boxed
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.native_state import state_of
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of

Usual = Callable[..., Any]  # The native as a single world has it.

_FIXED = "all regions must agree on it, so call it while the world loads"
_TIMED = "a result must not depend on how fast each region runs"
_REFUSED = {
    "parse": "an edit must reach all regions at once, so send it as a user",
    "getWallTime": _TIMED,
    "setPreemptive": _TIMED,
    **dict.fromkeys(
        ("setSpace", "setStep", "setCooperative", "setDeepParallel", "setRandomOrder"), _FIXED
    ),
}


def adapt(env: Environment, messages: RemoteMessages, ghosts: Ghosts) -> None:
    """Each takes the usual native first, and then that one's arguments."""
    changed: dict[str, Callable[..., Any]] = {
        **{name: partial(_refuse, name, reason) for name, reason in _REFUSED.items()},
        "getInstances": _get_instances,
        "countInstances": _count_instances,
        "_deliver": partial(_deliver, messages),
        "_announce": _announce,
        "Message::_audience": partial(_audience, messages),
        "_links": _links,
        "Reflex::new": partial(_only_near, "watch"),
        "Situated::attachTo": partial(_only_near, "attach anything to"),
        "Object2d::throwRay": _throw_ray,
        "Object3d::throwRay": _throw_ray,
        "Situated::canSee": _can_see,
        "isFlowAlive": partial(_is_flow_alive, ghosts),
        **dict.fromkeys(("suspendFlow", "resumeFlow", "killFlow"), partial(_on_flow, ghosts)),
    }
    for compiled in env.program.compiled.values():
        code, native = compiled.code, compiled.code.native
        change = _on_part if code.name.startswith("ShapePart::") else changed.get(code.name)
        if native is not None and change is not None:
            original = partial(_call_original, native)
            function = partial(change, original)
            code.native = Boxed(env, function, code.parameters, code.result, "", [env])


def _call_original(native: Any, env: Environment, *arguments: object) -> Any:
    return native.function(*native.injected, *arguments)


def _refuse(name: str, reason: str, *arguments: object) -> None:
    raise Fault(f"'{name}' cannot be used in a world with regions: {reason}")


def _get_instances(original: Usual, env: Environment, class_name: str) -> Array:
    family = env.state.require_class(class_name).descendants
    found = [
        each
        for kind in family
        for each in (*kind.instances.values(), *kind.remote_instances.values())
    ]
    return env.new_object_array([*sorted(found, key=lambda each: each.serial)])


def _count_instances(original: None, env: Environment, class_name: str) -> int:
    family = env.state.require_class(class_name).descendants
    return sum(len(kind.instances) + len(kind.remote_instances) for kind in family)


def _deliver(
    messages: RemoteMessages,
    original: Usual,
    env: Environment,
    recipient: Instance,
    message: Instance,
) -> None:
    if recipient.stage != REMOTE:
        original(env, recipient, message)
    elif recipient.kind.remote_instances.get(recipient.number) is recipient:
        messages.send(recipient, require_alive(message))
    else:
        raise Fault(f"{recipient.name} is in another region, and no address of it is kept")


def _announce(original: Usual, env: Environment, recipient: Instance) -> None:
    if recipient.stage != REMOTE:
        original(env, recipient)


def _audience(
    messages: RemoteMessages, original: Usual, env: Environment, message: Instance
) -> Array:
    audience: Array = original(env, message)
    messages.broadcast(message, [require_alive(each) for each in audience.values()])
    return audience


def _links(original: Usual, env: Environment, subject: Instance, attribute: str) -> Any:
    if subject.stage == REMOTE and attribute != "mailbox":
        raise remote_error(f"change '{attribute}' of", subject)
    return original(env, subject, attribute)


def _only_near(
    action: str,
    original: Usual,
    env: Environment,
    this: Instance,
    other: Instance | None,
    *rest: str,
) -> None:
    if other is not None and other.stage == REMOTE:
        raise remote_error(action, other)
    original(env, this, other, *rest)


def _on_part(original: Usual, env: Environment, this: Instance, *arguments: object) -> Any:
    owner = state_of(this, PartHandle).owner
    if owner is not None and owner.stage == REMOTE:
        raise remote_error("change the shape of", owner)
    return original(env, this, *arguments)


def _throw_ray(
    original: Usual,
    env: Environment,
    this: Instance,
    name: str,
    way: tuple[float, ...],
    range: float,
) -> Instance | None:
    """It may be as long as it likes, if it ends before it leaves what the region knows."""
    hit: Instance | None = original(env, this, name, way, range)
    body = body_of(this)
    direction = algebra.from_plane(*way) if len(way) == 2 else (way[0], way[1], way[2])
    if hit is not None:
        range = cast(float, hit.get(env.linker.member(("distance", FLOAT))))
    _require_known(env, body.position, algebra.normalized(body.to_world(direction)), range)
    return hit


def _can_see(original: Usual, env: Environment, this: Instance, other: Instance | None) -> Any:
    start = body_of(this).position
    _require_known(env, start, env.space.plane.offset(start, body_of(other).position), 1.0)
    return original(env, this, other)


def _require_known(env: Environment, start: Vector, way: Vector, length: float) -> None:
    """All along a line, which on a torus may leave what is known and come back into it."""
    known, plane = env.space.known_area, env.space.plane
    assert known is not None
    env.space.require_known(start, 0.0)
    for low, high, at, pace, lap in (
        (known.west, known.east, start[0], way[0], plane.period_x),
        (known.south, known.north, -start[2], -way[2], plane.period_z),
    ):
        at += -lap if at > high else lap if at < low else 0.0
        if pace and not low <= at + pace * length <= high:
            env.space.require_known(start, math.inf)


def _is_flow_alive(ghosts: Ghosts, original: Usual, env: Environment, number: int) -> bool:
    return number in env.flow_table.flows or _is_elsewhere(ghosts, number)


def _on_flow(ghosts: Ghosts, original: Usual, env: Environment, number: int) -> None:
    if number not in env.flow_table.flows and _is_elsewhere(ghosts, number):
        raise Fault(f"flow {number} is in another region: send its owner a message")
    original(env, number)


def _is_elsewhere(ghosts: Ghosts, number: int) -> bool:
    if ghosts.flows is None:
        raise Fault(f"flow {number} is not in this region: ask at its owner's prompt")
    return number in ghosts.flows

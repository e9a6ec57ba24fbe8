"""Natives of particle systems. The world holds the emitter, and knows of no particle."""

import math
from typing import Any

from msgspec.structs import replace

from oris.protocol.picture import MAX_PARTICLES, Emitter
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.library.effects.model_state import world_seconds
from oris.server.library.spatial.shapes import color_of, not_negative, set_shape, shape_of
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of, check_vector

topic = Topic("particles", "Particles")

MAX_LIFETIME = 600.0
_BURST_SECONDS = 0.05
_IDLE = Emitter(until=0.0)


def _emitter(this: Instance) -> Emitter:
    return shape_of(body_of(this)).emitter or _IDLE


def _change(env: Environment, this: Instance, **fields: Any) -> None:
    body = body_of(this)
    set_shape(env, body, replace(shape_of(body), emitter=replace(_emitter(this), **fields)))


@topic.native(
    "void ParticleSystem::emit(float perSecond)",
    f"Starts a steady flow, or changes its rate. At most {MAX_PARTICLES:,} show at a time.",
)
def emit(env: Environment, this: Instance, rate: float) -> None:
    if not_negative(rate, "a rate") == 0.0:
        stop(env, this)
    else:
        since = _emitter(this).since if is_emitting(env, this) else world_seconds(env)
        _change(env, this, rate=rate, since=since, until=None)


@topic.native(
    "void ParticleSystem::burst(int count)", "Lets that many go at once, in place of any others."
)
def burst(env: Environment, this: Instance, count: int) -> None:
    if not 1 <= count <= MAX_PARTICLES:
        raise Fault(f"a burst has from 1 to {MAX_PARTICLES} particles, found {count}")
    now = world_seconds(env)
    _change(env, this, rate=(count - 0.5) / _BURST_SECONDS, since=now, until=now + _BURST_SECONDS)


@topic.native("void ParticleSystem::stopEmitting()", "Those that have left live out their lives.")
def stop(env: Environment, this: Instance) -> None:
    if is_emitting(env, this):
        _change(env, this, until=world_seconds(env))


@topic.native("bool ParticleSystem::isEmitting()", "Whether it has a steady flow.")
def is_emitting(env: Environment, this: Instance) -> bool:
    return _emitter(this).until is None


@topic.native("void ParticleSystem::setLifetime(float seconds)", "How long each lives.")
def set_lifetime(env: Environment, this: Instance, lifetime: float) -> None:
    if not 0.0 < lifetime <= MAX_LIFETIME:
        raise Fault(f"a lifetime is above 0 and at most {MAX_LIFETIME:g} s, found {lifetime!r}")
    _change(env, this, lifetime=lifetime)


@topic.native(
    "void ParticleSystem::setSpeed(float least, float most)", "As they leave, along its own Y."
)
def set_speed(env: Environment, this: Instance, least: float, most: float) -> None:
    _change(env, this, speeds=(not_negative(least, "a speed"), not_negative(most, "a speed")))


@topic.native(
    "void ParticleSystem::setSpread(float angle, float radius = 0.0)",
    "They leave up to that angle off its axis, from a disc of that radius. PI is every way.",
)
def set_spread(env: Environment, this: Instance, angle: float, radius: float) -> None:
    spread = min(not_negative(angle, "a spread"), math.pi)
    _change(env, this, spread=spread, radius=not_negative(radius, "a radius"))


@topic.native(
    "void ParticleSystem::setGravity(vec3 acceleration, float drag = 0.0)",
    "In the world's frame. Drag is the share of its velocity that each loses in a second.",
)
def set_gravity(env: Environment, this: Instance, acceleration: Vector, drag: float) -> None:
    _change(env, this, gravity=check_vector(acceleration), drag=not_negative(drag, "a drag"))


@topic.native(
    "void ParticleSystem::setParticleSize(float first, float last)",
    "Their width at birth and at death. `setTexture` gives them an image.",
)
def set_size(env: Environment, this: Instance, first: float, last: float) -> None:
    _change(env, this, sizes=(not_negative(first, "a size"), not_negative(last, "a size")))


@topic.native(
    "void ParticleSystem::setFirstColor(float r, float g, float b, float a = 1.0)",
    "Their colour at birth. `setColor` tints them.",
)
def set_first_color(env: Environment, this: Instance, *channels: float) -> None:
    _change(env, this, colors=(color_of(*channels), _emitter(this).colors[1]))


@topic.native(
    "void ParticleSystem::setLastColor(float r, float g, float b, float a = 0.0)", "And at death."
)
def set_last_color(env: Environment, this: Instance, *channels: float) -> None:
    _change(env, this, colors=(_emitter(this).colors[0], color_of(*channels)))


@topic.native(
    "void ParticleSystem::setGlowing(bool glowing)",
    "Glowing ones add their light to the view, as sparks do. Others are lit, as smoke is.",
)
def set_glowing(env: Environment, this: Instance, glowing: bool) -> None:
    _change(env, this, glow=bool(glowing))

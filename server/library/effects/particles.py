"""This module has the natives of particle systems. The world holds emitters, and no particles."""

import math

from oris.protocol.picture import MAX_PARTICLES
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.library.effects.model_state import world_seconds
from oris.server.library.effects.parameters import get_effect, set_effect
from oris.server.library.spatial.shapes import color_of, not_negative
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space.algebra import Vector
from oris.server.space.body import check_vector

topic = Topic("particles", "Particles")

MAX_LIFETIME = 600.0
_BURST_SECONDS = 0.05  # A burst is a steady flow that lasts this long.


@topic.native(
    "void ParticleSystem::emit(float perSecond)",
    f"Starts a steady flow, or changes its rate. At most {MAX_PARTICLES:,} show at a time.",
)
def emit(env: Environment, this: Instance, rate: float) -> None:
    if not_negative(rate, "a rate") == 0.0:
        stop(env, this)
    else:
        since = get_effect(this, "emitter").since if is_emitting(this) else world_seconds(env)
        set_effect(this, "emitter", rate=rate, since=since, until=None)


@topic.native(
    "void ParticleSystem::burst(int count)",
    "Emits that many particles at once, in place of others.",
)
def burst(env: Environment, this: Instance, count: int) -> None:
    if not 1 <= count <= MAX_PARTICLES:
        raise Fault(f"a burst has from 1 to {MAX_PARTICLES} particles, found {count}")
    # The first leaves at once. Half a particle less keeps rounding from letting out one more.
    now, rate = world_seconds(env), (count - 0.5) / _BURST_SECONDS
    set_effect(this, "emitter", rate=rate, since=now, until=now + _BURST_SECONDS)


@topic.native("void ParticleSystem::stopEmitting()", "Stops the flow. Live particles stay.")
def stop(env: Environment, this: Instance) -> None:
    if is_emitting(this):
        set_effect(this, "emitter", until=world_seconds(env))


@topic.native("bool ParticleSystem::isEmitting()", "Whether it has a steady flow.")
def is_emitting(this: Instance) -> bool:
    return get_effect(this, "emitter").until is None


@topic.native("void ParticleSystem::setLifetime(float seconds)", "How long each particle lives.")
def set_lifetime(this: Instance, lifetime: float) -> None:
    if not 0.0 < lifetime <= MAX_LIFETIME:
        raise Fault(f"a lifetime is above 0 and at most {MAX_LIFETIME:g} s, found {lifetime!r}")
    set_effect(this, "emitter", lifetime=lifetime)


@topic.native(
    "void ParticleSystem::setSpeed(float least, float most)",
    "Particles' launch speed along its Y axis.",
)
def set_speed(this: Instance, least: float, most: float) -> None:
    speeds = not_negative(least, "a speed"), not_negative(most, "a speed")
    set_effect(this, "emitter", speeds=speeds)


@topic.native(
    "void ParticleSystem::setSpread(float angle, float radius = 0.0)",
    "Particles leave within that angle of its axis, from a disc of that radius. PI is every way.",
)
def set_spread(this: Instance, angle: float, radius: float) -> None:
    spread = min(not_negative(angle, "a spread"), math.pi)
    set_effect(this, "emitter", spread=spread, radius=not_negative(radius, "a radius"))


@topic.native(
    "void ParticleSystem::setGravity(vec3 acceleration, float drag = 0.0)",
    "Gravity is in the world's frame. Drag is the share of its velocity a particle loses a second.",
)
def set_gravity(this: Instance, acceleration: Vector, drag: float) -> None:
    gravity = check_vector(acceleration)
    set_effect(this, "emitter", gravity=gravity, drag=not_negative(drag, "a drag"))


@topic.native(
    "void ParticleSystem::setParticleSize(float first, float last)",
    "Particles' width at birth and at death. `setTexture` gives them an image.",
)
def set_size(this: Instance, first: float, last: float) -> None:
    sizes = not_negative(first, "a size"), not_negative(last, "a size")
    set_effect(this, "emitter", sizes=sizes)


@topic.native(
    "void ParticleSystem::setFirstColor(float r, float g, float b, float a = 1.0)",
    "Particles' colour at birth. `setColor` tints them.",
)
def set_first_color(this: Instance, *channels: float) -> None:
    _, last = get_effect(this, "emitter").colors
    set_effect(this, "emitter", colors=(color_of(*channels), last))


@topic.native(
    "void ParticleSystem::setLastColor(float r, float g, float b, float a = 0.0)",
    "Particles' colour at death.",
)
def set_last_color(this: Instance, *channels: float) -> None:
    first, _ = get_effect(this, "emitter").colors
    set_effect(this, "emitter", colors=(first, color_of(*channels)))


@topic.native(
    "void ParticleSystem::setGlowing(bool glowing)",
    "Glowing particles add their light to the view, as sparks do. Others are lit, as smoke is.",
)
def set_glowing(this: Instance, glowing: bool) -> None:
    set_effect(this, "emitter", glow=bool(glowing))

"""Natives of lights and lens flares."""

import math
from typing import Any, Literal

from msgspec.structs import replace

from oris.protocol.picture import Flare, Light
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.library.spatial.shapes import not_negative, set_shape, shape_of
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space.body import body_of

topic = Topic("light", "Lights")


def _light(this: Instance) -> Light:
    return shape_of(body_of(this)).light or Light("point")


def _change_light(env: Environment, this: Instance, **fields: Any) -> None:
    body = body_of(this)
    set_shape(env, body, replace(shape_of(body), light=replace(_light(this), **fields)))


def _change_flare(env: Environment, this: Instance, **fields: float) -> None:
    shape = shape_of(body_of(this))
    set_shape(env, body_of(this), replace(shape, flare=replace(shape.flare or Flare(), **fields)))


@topic.native("void Light::_shine(string kind)")
def shine(env: Environment, this: Instance, kind: Literal["point", "spot", "directional"]) -> None:
    _change_light(env, this, kind=kind)


@topic.native(
    "void Light::setIntensity(float intensity)",
    "1 is as bright as the default sun, and 0 is off. `setColor` gives it its colour.",
)
def set_intensity(env: Environment, this: Instance, intensity: float) -> None:
    _change_light(env, this, intensity=not_negative(intensity, "an intensity"))


topic.add("float Light::getIntensity()", "At first 1.", lambda env, this: _light(this).intensity)


@topic.native(
    "void PointLight::setReach(float metres)", "Its light fades to nothing over this distance."
)
def set_reach(env: Environment, this: Instance, metres: float) -> None:
    _change_light(env, this, reach=not_negative(metres, "a reach"))


@topic.native(
    "void SpotLight::setBeam(float inner, float outer)",
    "Angles off its axis: it is full within the first, and dark beyond the second.",
)
def set_beam(env: Environment, this: Instance, inner: float, outer: float) -> None:
    if not 0.0 <= inner <= outer <= math.pi / 2:
        raise Fault(f"a beam's angles rise from 0 to PI / 2, found {inner!r} and {outer!r}")
    _change_light(env, this, beam=(inner, outer))


@topic.native(
    "void DirectionalLight::setAmbient(float share)",
    "The light from the sky while this is the sun: 0 is none, and 0.4 a clear day's.",
)
def set_ambient(env: Environment, this: Instance, share: float) -> None:
    _change_light(env, this, ambient=not_negative(share, "the ambient light"))


@topic.native("void LensFlare::setSize(float size)", "1 fills about a third of the view.")
def set_flare_size(env: Environment, this: Instance, size: float) -> None:
    _change_flare(env, this, size=not_negative(size, "a size"))


@topic.native(
    "void LensFlare::setSourceRadius(float metres)",
    "Nothing this near to it hides it, so that it can be inside a lamp.",
)
def set_source_radius(env: Environment, this: Instance, metres: float) -> None:
    _change_flare(env, this, radius=not_negative(metres, "a radius"))

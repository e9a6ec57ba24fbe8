"""This module has the natives of lights and lens flares."""

import math
from typing import Literal

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.library.effects.parameters import get_effect, set_effect
from oris.server.library.spatial.shapes import not_negative
from oris.server.runtime.topic import Topic

topic = Topic("light", "Lights")


@topic.native("void Light::_shine(string kind)")
def shine(this: Instance, kind: Literal["point", "spot", "directional"]) -> None:
    set_effect(this, "light", kind=kind)


@topic.native(
    "void Light::setIntensity(float intensity)",
    "1 is as bright as the default sun, and 0 is off. `setColor` sets the light's colour.",
)
def set_intensity(this: Instance, intensity: float) -> None:
    set_effect(this, "light", intensity=not_negative(intensity, "an intensity"))


@topic.native("float Light::getIntensity()", "Its intensity, which is 1 at first.")
def get_intensity(this: Instance) -> float:
    return float(get_effect(this, "light").intensity)


@topic.native(
    "void PointLight::setReach(float metres)", "Its light fades to nothing over this distance."
)
def set_reach(this: Instance, metres: float) -> None:
    set_effect(this, "light", reach=not_negative(metres, "a reach"))


@topic.native(
    "void SpotLight::setBeam(float inner, float outer)",
    "The light is full within the angle `inner` of its axis, and dark beyond `outer`.",
)
def set_beam(this: Instance, inner: float, outer: float) -> None:
    if not 0.0 <= inner <= outer <= math.pi / 2:
        raise Fault(f"a beam's angles rise from 0 to PI / 2, found {inner!r} and {outer!r}")
    set_effect(this, "light", beam=(inner, outer))


@topic.native(
    "void DirectionalLight::setAmbient(float share)",
    "The light from the sky while this is the sun: 0 is none, and 0.4 a clear day's.",
)
def set_ambient(this: Instance, share: float) -> None:
    set_effect(this, "light", ambient=not_negative(share, "the ambient light"))


@topic.native("void LensFlare::setSize(float size)", "1 fills about a third of the view.")
def set_flare_size(this: Instance, size: float) -> None:
    set_effect(this, "flare", size=not_negative(size, "a size"))


@topic.native(
    "void LensFlare::setSourceRadius(float metres)",
    "Nothing within this distance hides the flare, so that it can be inside a lamp.",
)
def set_source_radius(this: Instance, metres: float) -> None:
    set_effect(this, "flare", radius=not_negative(metres, "a radius"))

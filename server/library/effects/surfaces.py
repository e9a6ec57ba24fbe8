"""This module has the natives for how a part is drawn: moving textures, glow and LOD ranges."""

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.library.spatial.appearance import change_part
from oris.server.library.spatial.shapes import not_negative
from oris.server.runtime.topic import Topic
from oris.server.space.body import MAX_MAGNITUDE, check_number

topic = Topic("surface", "Surfaces")


@topic.native(
    "ShapePart ShapePart::setTextureRepeat(float across, float up)",
    "How many times the part's image fits on it.",
)
def set_repeat(this: Instance, across: float, up: float) -> Instance:
    return change_part(this, repeat=(check_number(across), check_number(up)))


@topic.native(
    "ShapePart ShapePart::setTextureFlow(float across, float up)",
    "Slides its image, in images a second. An animated image or a video plays by itself.",
)
def set_flow(this: Instance, across: float, up: float) -> Instance:
    return change_part(this, flow=(check_number(across), check_number(up)))


@topic.native(
    "ShapePart ShapePart::setGlow(float share)",
    "The part gives off that share of its colour, even in the dark. It lights nothing else.",
)
def set_glow(this: Instance, share: float) -> Instance:
    return change_part(this, glow=not_negative(share, "a glow"))


@topic.native(
    "ShapePart ShapePart::setDistances(float near, float far = INFINITY)",
    "A user sees the part only from between those distances to its body's origin. "
    "It is a contour only if `near` is 0.",
)
def set_distances(this: Instance, near: float, far: float) -> Instance:
    if not far >= not_negative(near, "a distance"):
        raise Fault(f"the far distance must be {near!r} or more, found {far!r}")
    return change_part(this, distances=(near, min(far, MAX_MAGNITUDE)))

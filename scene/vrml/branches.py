"""This module finds which children of each node can ever be shown, and on what condition."""

import math
from typing import NamedTuple

import numpy as np

from oris.scene.limits import Quota
from oris.scene.reading import LoadContext
from oris.scene.rig import LodLevel, SwitchChoice
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.routing import Routing


class Branch(NamedTuple):
    """A branch is a child node, with the condition on which it shows and whether it is solid."""

    node: VrmlNode
    condition: SwitchChoice | LodLevel | None = None
    shown: bool = True  # Whether it shows at time 0, in full detail.
    drawn: bool = True  # A Collision's proxy is solid, but is not drawn.
    solid: bool = True  # Whether it is an obstacle.


def branches(
    roots: list[VrmlNode], routing: Routing, context: LoadContext
) -> dict[VrmlNode, list[Branch]]:
    """Returns the children of each reachable node.

    It also checks the size of the tree that the graph would expand to, without expanding it, since
    a few lines of USE can stand for billions of nodes.
    """
    found: dict[VrmlNode, list[Branch]] = {}
    sizes: dict[VrmlNode, int] = {}
    stack = list(roots)
    while stack:
        node = stack[-1]
        if node not in found:
            found[node] = _children(node, routing)
            stack += [branch.node for branch in found[node]]
        elif stack.pop() not in sizes:  # On the second visit, its children have their sizes.
            below = sum(sizes[branch.node] for branch in found[node])
            sizes[node] = min(1 + below, context.limits.nodes + 1)
    unfolded = Quota(context.limits.nodes, "nodes, counting each USE")
    for root in roots:
        unfolded.spend(sizes[root], root.location)
    return found


def _children(node: VrmlNode, routing: Routing) -> list[Branch]:
    if node.type.is_prototype:
        return [Branch(first) for first in node.content.nodes[:1]] if node.content else []
    match node.kind:
        case "Anchor" | "Billboard" | "Group" | "Transform":
            return [Branch(child) for child in node.nodes("children")]
        case "Collision":
            proxies, collides = node.nodes("proxy"), node.flag("collide")
            return [
                *(Branch(each, solid=collides and not proxies) for each in node.nodes("children")),
                *(Branch(each, drawn=False) for each in proxies if collides),
            ]
        case "Inline" if node.content:
            return [Branch(child) for child in node.content.nodes]
        case "LOD":
            return _levels(node)
        case "Switch":
            return _choices(node, routing.names.get(node))
        case _:
            return []


def _levels(lod: VrmlNode) -> list[Branch]:
    """Returns an LOD's levels. With no ranges, the standard allows any, and the first is taken."""
    levels, centre = lod.nodes("level"), tuple(lod.floats("center").tolist())
    ranges = np.maximum.accumulate(lod.floats("range")).tolist()[: max(len(levels) - 1, 0)]
    if not ranges:
        return [Branch(first) for first in levels[:1]]
    spans = zip(levels, [-math.inf, *ranges], [*ranges, math.inf], strict=False)
    return [
        Branch(each, LodLevel(centre, near, far), shown=near == -math.inf)
        for each, near, far in spans
    ]


def _choices(switch: VrmlNode, name: str | None) -> list[Branch]:
    """Returns a Switch's choices, or only the chosen one if it has no name and cannot change."""
    chosen = int(switch.number("whichChoice"))
    return [
        Branch(child, SwitchChoice(name, number) if name else None, shown=number == chosen)
        for number, child in enumerate(switch.nodes("choice"))
        if name or number == chosen
    ]

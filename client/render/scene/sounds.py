"""Where a model's Sound nodes stand in one frame. Nothing here makes any noise."""

from typing import NamedTuple

from oris.client.render.animation.skeleton import AnimationState
from oris.client.render.arrays import Bools, Floats, Indices
from oris.scene.behaviour import NodeInfo
from oris.scene.rig import Sound


class SoundInstances(NamedTuple):
    """One Sound node, in each body that has its model."""

    sound: Sound
    source: NodeInfo
    rows: Indices
    parts: Indices
    transforms: Floats  # bodies x 4 x 4: from the node's coordinates to the world.
    visible: Bools  # A Switch or an LOD that hides it silences it.
    animation: AnimationState

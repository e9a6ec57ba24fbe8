"""This module records where models' Sound nodes are in a frame. `client/sound` plays them."""

from typing import NamedTuple

from oris.client.render.arrays import Bools, Floats, Indices
from oris.scene.animation import AnimatedFields
from oris.scene.behaviour import NodeInfo
from oris.scene.rig import Sound


class SoundInstances(NamedTuple):
    """Sound instances are the copies of one Sound node, in each body that has its model."""

    sound: Sound
    source: NodeInfo  # The AudioClip or MovieTexture that it plays.
    rows: Indices  # Each body's index in the picture's arrays.
    parts: Indices  # The model's index among the parts of each body's shape.
    transforms: Floats  # bodies x 4 x 4: from the node's coordinates to the world's.
    visible: Bools  # A node that a Switch or an LOD hides is silent.
    fields: AnimatedFields
    states: Indices  # For each body, the index of its state in `fields.states`.

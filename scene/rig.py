"""This module defines a model's rig: the tree of joints that can move, and what they carry.

Nodes are named as in the model's `Behaviour`, which holds their fields.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oris.scene.behaviour import Behaviour
from oris.scene.clips import Clip
from oris.scene.mesh import Mesh, ModelPiece, Sky
from oris.scene.transforms import Matrix

ROOT = -1  # This joint index stands for the model's own frame.


class NodeTransform(NamedTuple):
    """This joint follows its node's translation, rotation and scale, as a Transform does."""

    node: str
    rest: Matrix  # The transform that the file gives it.


class Billboard(NamedTuple):
    """A billboard joint turns its +Z towards the eye: about the axis, or freely if that is zero."""

    axis: tuple[float, ...]


class SwitchChoice(NamedTuple):
    """This joint is visible while its Switch node's `whichChoice` equals this number."""

    node: str
    number: int


class LodLevel(NamedTuple):
    """This joint is a level of detail, visible while the eye is in a range of distances."""

    centre: tuple[float, ...]
    near: float
    far: float


class SensorGroup(NamedTuple):
    """This joint groups the geometry that triggers some pointing sensors, and is their frame."""

    sensors: tuple[str, ...]


JointKind: TypeAlias = NodeTransform | Billboard | SwitchChoice | LodLevel | SensorGroup


class Joint(NamedTuple):
    """A joint is a coordinate frame in the rig's tree. Its kind says how it moves or shows."""

    parent: int  # A parent comes before its children in `Rig.joints`.
    transform: Matrix  # Relative to the parent, before the joint's own motion.
    kind: JointKind


@dataclass(frozen=True, eq=False)
class Morph:
    """A morph holds a mesh's positions or normals at each key of its interpolators."""

    node: str  # The Coordinate or Normal node.
    field: str  # Its "point" or "vector" field, whose animated value is a frame's number.
    numbers: tuple[float, ...]  # The field's value when each frame shows. The file's frame is 0.
    frames: NDArray[np.float32]  # frames x vertices x 3


class AppearanceNodes(NamedTuple):
    """Appearance nodes are the nodes whose fields animate a piece's material, texture or shape."""

    material: str | None = None
    color_field: str | None = None  # The material's field that gives it its colour, if any does.
    fades: bool = False  # Whether the material's transparency applies, and not a texture's own.
    texture_transform: str | None = None
    untransformed: Mesh | None = None  # The mesh before the texture transform moved its UVs.
    movie: str | None = None  # The MovieTexture, which is the video's timer.
    positions: Morph | None = None
    normals: Morph | None = None


class RiggedPiece(NamedTuple):
    """A rigged piece is a model piece that is attached to a joint."""

    joint: int
    piece: ModelPiece  # As it looks at time 0, in the joint's frame. Its transform may mirror it.
    appearance: AppearanceNodes


class PlacedNode(NamedTuple):
    """A placed node has a pose but no geometry, as a light, a viewpoint or a region sensor does."""

    joint: int
    transform: Matrix
    node: str


class Sound(NamedTuple):
    """A sound is a placed Sound node, with the clip that it plays."""

    placed: PlacedNode  # Its node has the location, the direction and the ranges.
    source: str  # The node that has the pitch and the timing.
    clip: Clip


@dataclass(eq=False)
class Rig:
    """A rig holds all that a model may show at any time, and the behaviour that animates it."""

    behaviour: Behaviour = field(default_factory=Behaviour)
    joints: list[Joint] = field(default_factory=list)
    pieces: list[RiggedPiece] = field(default_factory=list)
    placed_nodes: list[PlacedNode] = field(default_factory=list)  # In the order of the file.
    sounds: list[Sound] = field(default_factory=list)
    skies: dict[str, Sky] = field(default_factory=dict)  # By the name of the Background node.
    bound: dict[str, str] = field(default_factory=dict)  # By kind: the first Fog, Viewpoint, etc.

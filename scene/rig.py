"""The skeleton of a model: the frames that can move, and what is fixed to each.

Nodes are named as in the model's `Behaviour`, which has their fields.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oris.scene.behaviour import Behaviour
from oris.scene.clips import Clip
from oris.scene.mesh import Mesh, ModelPiece, Sky
from oris.scene.transforms import Matrix

ROOT = -1  # The model's own frame, in place of a joint's number.


class NodeTransform(NamedTuple):
    """It follows its node's translation, rotation and scale, as a Transform does."""

    node: str
    rest: Matrix


class Billboard(NamedTuple):
    """It turns its +Z to the eye: about the axis, or freely if that is zero."""

    axis: tuple[float, ...]


class SwitchChoice(NamedTuple):
    """It shows while its node's `whichChoice` is this number."""

    node: str
    number: int


class LodLevel(NamedTuple):
    """It shows while the eye is between two distances of a point."""

    centre: tuple[float, ...]
    near: float
    far: float


class SensorGroup(NamedTuple):
    """Pointing at what it holds works these sensors, whose frame it is."""

    sensors: tuple[str, ...]


JointKind: TypeAlias = NodeTransform | Billboard | SwitchChoice | LodLevel | SensorGroup


class Joint(NamedTuple):
    parent: int  # Always an earlier one.
    transform: Matrix  # In its parent's frame, before its own motion.
    kind: JointKind


@dataclass(frozen=True, eq=False)
class Morph:
    """A mesh's positions or normals at each key of the interpolators that drive a field."""

    node: str
    field: str
    numbers: tuple[float, ...]  # What the field reads when each frame shows; the file's is 0.
    frames: NDArray[np.float32]  # frames x vertices x 3


class AppearanceNodes(NamedTuple):
    """The nodes through which a piece's looks can change."""

    material: str | None = None
    color_field: str | None = None  # The material's field that gives it its colour, if any does.
    fades: bool = False  # Whether the material's transparency counts.
    texture_transform: str | None = None
    untransformed: Mesh | None = None  # The mesh before that transform.
    movie: str | None = None
    positions: Morph | None = None
    normals: Morph | None = None


class RiggedPiece(NamedTuple):
    joint: int
    piece: ModelPiece  # As it looks at time 0, in the joint's frame. Its transform may mirror it.
    appearance: AppearanceNodes


class PlacedNode(NamedTuple):
    """A light, a viewpoint, a sensor of a region, or another node that only has a place."""

    joint: int
    transform: Matrix
    node: str


class Sound(NamedTuple):
    placed: PlacedNode  # Its node has the location, the direction and the ranges.
    source: str  # The node that has the pitch and the timing.
    clip: Clip


@dataclass(eq=False)
class Rig:
    behaviour: Behaviour = field(default_factory=Behaviour)
    joints: list[Joint] = field(default_factory=list)
    pieces: list[RiggedPiece] = field(default_factory=list)
    placed_nodes: list[PlacedNode] = field(default_factory=list)  # In the order of the file.
    sounds: list[Sound] = field(default_factory=list)
    skies: dict[str, Sky] = field(default_factory=dict)  # Of each Background.
    bound: dict[str, str] = field(default_factory=dict)  # The first Fog, Viewpoint and so on.

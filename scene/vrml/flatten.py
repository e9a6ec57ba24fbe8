"""A linked node graph to a model: its rig, and what that shows at time 0 in full detail."""

from typing import NamedTuple

import numpy as np

from oris.scene.assembly import ModelBuilder
from oris.scene.mesh import ModelPiece
from oris.scene.model import Model
from oris.scene.reading import LoadContext
from oris.scene.rig import (
    ROOT,
    Billboard,
    Joint,
    JointKind,
    NodeTransform,
    PlacedNode,
    Rig,
    RiggedPiece,
    SensorGroup,
    Sound,
)
from oris.scene.sensors import POINTING_SENSORS, REGION_SENSORS
from oris.scene.transforms import Matrix, rotation, scaling
from oris.scene.vrml.background import sky_of
from oris.scene.vrml.branches import Branch, branches
from oris.scene.vrml.children import checked_child
from oris.scene.vrml.graph import VrmlNode, VrmlScene
from oris.scene.vrml.meshes import GEOMETRY_KINDS
from oris.scene.vrml.routing import MOVABLE, Routing
from oris.scene.vrml.shapes import ShapeBuilder
from oris.scene.vrml.sounds import ClipLoader

_BINDABLE = ("Background", "Fog", "NavigationInfo", "Viewpoint")
_PLACED_KINDS = frozenset(
    {*_BINDABLE, *REGION_SENSORS, "DirectionalLight", "PointLight", "SpotLight"}
)
_IDENTITY = np.eye(4)


class _Inherited(NamedTuple):
    """What a node inherits from those above it."""

    joint: int = ROOT
    transform: Matrix = _IDENTITY  # In the joint's frame.
    rest: Matrix = _IDENTITY  # In the model's, at time 0.
    shown: bool = True
    drawn: bool = True
    solid: bool = True
    inlined: bool = False


def flatten(scene: VrmlScene, context: LoadContext) -> Model:
    return _Flattener(scene, context).model()


class _Flattener:
    def __init__(self, scene: VrmlScene, context: LoadContext) -> None:
        self._roots = scene.nodes
        self._reading = context
        self._wiring = Routing(scene, context)
        self._branches = branches(scene.nodes, self._wiring, context)
        self._shapes = ShapeBuilder(self._wiring, context)
        self._builder = ModelBuilder(context.limits)
        self._rig = Rig(self._wiring.behaviour)
        self._shown: list[ModelPiece] = []
        self._obstacles: list[ModelPiece] = []
        self._transforms: dict[VrmlNode, Matrix] = {}
        self._clips = ClipLoader(self._wiring, context)

    def model(self) -> Model:
        rig, stack = self._rig, self._enter([Branch(root) for root in self._roots], _Inherited())
        while stack:
            branch, where = stack.pop()
            where = self._visit(branch.node, self._follow(branch, where))
            stack += self._enter(self._branches[branch.node], where, branch.node)
        self._clips.set_cycles({mount.appearance.movie for mount in rig.pieces})
        sky = rig.skies.get(rig.bound.get("Background", ""))
        return Model(self._shown, sky, self._reading.warnings, self._obstacles, rig)

    def _enter(
        self, children: list[Branch], where: _Inherited, parent: VrmlNode | None = None
    ) -> list[tuple[Branch, _Inherited]]:
        """A pointing sensor belongs to all that its siblings show, and an Anchor to its own."""
        nodes = [node for child in children if (node := child.node.standard())]
        sensors = [
            node for node in nodes if node.kind in POINTING_SENSORS and node.kind != "Anchor"
        ]
        if parent is not None and parent.kind == "Anchor" and not parent.type.is_prototype:
            sensors.append(parent)
        # An instance that stands for a sensor has been seen by its own parent.
        if sensors and not (parent and parent.type.is_prototype):
            where = self._add_joint(where, SensorGroup(tuple(map(self._wiring.name, sensors))))
        return [(child, where) for child in reversed(children)]

    def _follow(self, branch: Branch, where: _Inherited) -> _Inherited:
        if branch.condition is not None:
            where = self._add_joint(where, branch.condition)
        if branch.shown and branch.drawn and branch.solid:
            return where
        return where._replace(
            shown=where.shown and branch.shown,
            drawn=where.drawn and branch.drawn,
            solid=where.solid and branch.solid,
        )

    def _visit(self, node: VrmlNode, where: _Inherited) -> _Inherited:
        """Takes what the node itself adds, and says where its children are."""
        if node.type.is_prototype:
            return where
        if node.kind in MOVABLE:
            where = self._move(node, where)
        if node.kind == "Shape":
            self._add_shape(node, where)
        elif node.kind == "Billboard":
            return self._add_joint(where, Billboard(tuple(node.floats("axisOfRotation").tolist())))
        elif node.kind == "Inline":
            return where._replace(inlined=True)
        elif node.kind in _PLACED_KINDS and where.drawn:
            self._add_placed_node(node, where)
        elif node.kind == "Sound" and where.drawn:
            self._add_sound(node, where)
        elif node.kind in GEOMETRY_KINDS:
            self._reading.warn(
                node.location, f"{node.kind} is only drawn as the geometry of a Shape"
            )
        return where

    def _move(self, node: VrmlNode, where: _Inherited) -> _Inherited:
        own = _IDENTITY
        if node.kind == "Transform":
            if node not in self._transforms:
                self._transforms[node] = _transform(node)
            own = self._transforms[node]
            where = where._replace(rest=own @ where.rest)
        # An Anchor is named for its callback's sake, so only DEF or IS makes it a part.
        if node in self._wiring.names and (node.kind != "Anchor" or node.name or node.links):
            return self._add_joint(where, NodeTransform(self._wiring.names[node], own))
        return where if own is _IDENTITY else where._replace(transform=own @ where.transform)

    def _add_joint(self, where: _Inherited, motion: JointKind) -> _Inherited:
        self._rig.joints.append(Joint(where.joint, where.transform, motion))
        return where._replace(joint=len(self._rig.joints) - 1, transform=_IDENTITY)

    def _add_shape(self, shape: VrmlNode, where: _Inherited) -> None:
        if (drawn := self._shapes.build(shape)) is None or not len(drawn.mesh.indices):
            return
        mesh, material, nodes, solid = drawn
        self._builder.add(mesh, material, where.rest, shape.location)
        at_rest = self._builder.pieces[-1]
        if where.drawn:
            self._rig.pieces.append(
                RiggedPiece(where.joint, ModelPiece(mesh, material, where.transform), nodes)
            )
        if where.shown and where.drawn:
            self._shown.append(at_rest)
        if where.shown and where.solid and solid:
            self._obstacles.append(at_rest)

    def _add_placed_node(self, node: VrmlNode, where: _Inherited) -> None:
        rig, name = self._rig, self._wiring.name(node)
        rig.placed_nodes.append(PlacedNode(where.joint, where.transform, name))
        if node.kind in _BINDABLE and where.shown and not where.inlined:
            rig.bound.setdefault(node.kind, name)
        if node.kind == "Background" and name not in rig.skies:
            rig.skies[name] = sky_of(node, self._shapes.textures.images)

    def _add_sound(self, node: VrmlNode, where: _Inherited) -> None:
        source = checked_child(node, "source", ["AudioClip", "MovieTexture"], self._reading)
        if source is not None and (clip := self._clips.of(source)) is not None:
            fixture = PlacedNode(where.joint, where.transform, self._wiring.name(node))
            self._rig.sounds.append(Sound(fixture, self._wiring.name(source), clip))


def _transform(node: VrmlNode) -> Matrix:
    """Scales along `scaleOrientation` and turns, both about `center`, and then translates."""
    turn, axes, center = (node.floats(n) for n in ("rotation", "scaleOrientation", "center"))
    scale_axes = rotation(axes[:3], axes[3])
    matrix = scale_axes.T @ scaling(node.floats("scale")) @ scale_axes @ rotation(turn[:3], turn[3])
    matrix[3, :3] = node.floats("translation") + center - center @ matrix[:3, :3]
    return matrix

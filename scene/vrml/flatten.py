"""This module flattens a linked node graph into a model: a rig, and the pieces shown at time 0."""

from functools import cache
from typing import NamedTuple

import numpy as np

from oris.scene import rig
from oris.scene.assembly import ModelBuilder
from oris.scene.mesh import ModelPiece
from oris.scene.model import Model
from oris.scene.reading import LoadContext
from oris.scene.sensors import POINTING_SENSORS, REGION_SENSORS
from oris.scene.transforms import Matrix, rotation, scaling
from oris.scene.vrml.background import sky_of
from oris.scene.vrml.branches import Branch, branches
from oris.scene.vrml.graph import VrmlNode, VrmlScene
from oris.scene.vrml.meshes import GEOMETRY_KINDS
from oris.scene.vrml.routing import MOVABLE, Routing
from oris.scene.vrml.shapes import ShapeBuilder
from oris.scene.vrml.sounds import ClipLoader

_BINDABLE = ("Background", "Fog", "NavigationInfo", "Viewpoint")
_PLACED_KINDS = {*_BINDABLE, *REGION_SENSORS, "DirectionalLight", "PointLight", "SpotLight"}
_IDENTITY = np.eye(4)


class _Inherited(NamedTuple):
    """This is the traversal state, which a node inherits from its ancestors."""

    joint: int = rig.ROOT
    transform: Matrix = _IDENTITY  # Relative to the joint.
    rest: Matrix = _IDENTITY  # Relative to the model, at time 0.
    shown: bool = True  # This and the next two are as in `Branch`, but hold for all ancestors.
    drawn: bool = True
    solid: bool = True
    inlined: bool = False  # An Inline's viewpoints, fog and so on do not start bound.


def flatten(scene: VrmlScene, context: LoadContext) -> Model:
    return _Flattener(scene, context).model()


class _Flattener:
    def __init__(self, scene: VrmlScene, context: LoadContext) -> None:
        self._roots = scene.nodes
        self._context = context
        self._routing = Routing(scene, context)
        self._branches = branches(scene.nodes, self._routing, context)
        self._shapes = ShapeBuilder(self._routing, context)
        self._builder = ModelBuilder(context.limits)
        self._rig = rig.Rig(self._routing.behaviour)
        self._shown: list[ModelPiece] = []
        self._obstacles: list[ModelPiece] = []
        self._transform_of = cache(_transform)
        self._clips = ClipLoader(self._routing, context)

    def model(self) -> Model:
        stack = self._enter([Branch(root) for root in self._roots], _Inherited())
        while stack:
            branch, state = stack.pop()
            state = self._visit(branch.node, self._follow(branch, state))
            stack += self._enter(self._branches[branch.node], state, branch.node)
        self._clips.set_cycles({each.appearance.movie for each in self._rig.pieces})
        sky = self._rig.skies.get(self._rig.bound.get("Background", ""))
        return Model(self._shown, sky, self._context.warnings, self._obstacles, self._rig)

    def _enter(
        self, children: list[Branch], state: _Inherited, parent: VrmlNode | None = None
    ) -> list[tuple[Branch, _Inherited]]:
        """Returns the children to push on the stack, under a new joint if they have sensors.

        A pointing sensor applies to its siblings, and an Anchor to its own children.
        """
        nodes = filter(None, (child.node.standard() for child in children))
        sensors = [n for n in nodes if n.kind in POINTING_SENSORS and n.kind != "Anchor"]
        if parent is not None and parent.kind == "Anchor" and not parent.type.is_prototype:
            sensors.append(parent)
        # A PROTO instance that acts as a sensor was already handled with its own parent.
        if sensors and not (parent and parent.type.is_prototype):
            state = self._add_joint(state, rig.SensorGroup(tuple(map(self._routing.name, sensors))))
        return [(child, state) for child in reversed(children)]

    def _follow(self, branch: Branch, state: _Inherited) -> _Inherited:
        """Returns the state on the far side of a branch, under a joint if it has a condition."""
        if branch.condition is not None:
            state = self._add_joint(state, branch.condition)
        if branch.shown and branch.drawn and branch.solid:
            return state
        return state._replace(
            shown=state.shown and branch.shown,
            drawn=state.drawn and branch.drawn,
            solid=state.solid and branch.solid,
        )

    def _visit(self, node: VrmlNode, state: _Inherited) -> _Inherited:
        """Adds what the node itself contributes, and returns the state for its children."""
        if node.type.is_prototype:
            return state
        if node.kind in MOVABLE:
            state = self._move(node, state)
        if node.kind == "Shape":
            self._add_shape(node, state)
        elif node.kind == "Billboard":
            axis = tuple(node.floats("axisOfRotation").tolist())
            return self._add_joint(state, rig.Billboard(axis))
        elif node.kind == "Inline":
            return state._replace(inlined=True)
        elif node.kind in _PLACED_KINDS and state.drawn:
            self._add_placed_node(node, state)
        elif node.kind == "Sound" and state.drawn:
            self._add_sound(node, state)
        elif node.kind in GEOMETRY_KINDS:
            cause = f"{node.kind} is only drawn as the geometry of a Shape"
            self._context.warn(node.location, cause)
        return state

    def _move(self, node: VrmlNode, state: _Inherited) -> _Inherited:
        """Applies a node's transform: as a new joint if it could move, or else folded in."""
        own = _IDENTITY
        if node.kind == "Transform":
            own = self._transform_of(node)
            state = state._replace(rest=own @ state.rest)
        # Every Anchor is named, for its callback, so only DEF or IS makes one movable.
        if node in self._routing.names and (node.kind != "Anchor" or node.name or node.links):
            return self._add_joint(state, rig.NodeTransform(self._routing.names[node], own))
        return state if own is _IDENTITY else state._replace(transform=own @ state.transform)

    def _add_joint(self, state: _Inherited, kind: rig.JointKind) -> _Inherited:
        self._rig.joints.append(rig.Joint(state.joint, state.transform, kind))
        return state._replace(joint=len(self._rig.joints) - 1, transform=_IDENTITY)

    def _add_shape(self, shape: VrmlNode, state: _Inherited) -> None:
        if (built := self._shapes.build(shape)) is None or not len(built.mesh.indices):
            return
        mesh, material, nodes, solid = built
        self._builder.add(ModelPiece(mesh, material, state.rest), shape.location)
        at_rest = self._builder.pieces[-1]
        if state.drawn:
            piece = ModelPiece(mesh, material, state.transform)
            self._rig.pieces.append(rig.RiggedPiece(state.joint, piece, nodes))
        if state.shown and state.drawn:
            self._shown.append(at_rest)
        if state.shown and state.solid and solid:
            self._obstacles.append(at_rest)

    def _add_placed_node(self, node: VrmlNode, state: _Inherited) -> None:
        name = self._routing.name(node)
        self._rig.placed_nodes.append(rig.PlacedNode(state.joint, state.transform, name))
        if node.kind in _BINDABLE and state.shown and not state.inlined:
            self._rig.bound.setdefault(node.kind, name)
        if node.kind == "Background" and name not in self._rig.skies:
            self._rig.skies[name] = sky_of(node, self._shapes.textures.images)

    def _add_sound(self, node: VrmlNode, state: _Inherited) -> None:
        source = node.child_in("source", ["AudioClip", "MovieTexture"], self._context)
        if source is not None and (clip := self._clips.of(source)) is not None:
            placed = rig.PlacedNode(state.joint, state.transform, self._routing.name(node))
            self._rig.sounds.append(rig.Sound(placed, self._routing.name(source), clip))


def _transform(node: VrmlNode) -> Matrix:
    """Returns a Transform node's matrix.

    It scales along `scaleOrientation` and rotates, both about `center`, and then translates.
    """
    turn, axes, center = (node.floats(n) for n in ("rotation", "scaleOrientation", "center"))
    scale_axes = rotation(axes[:3], axes[3])
    matrix = scale_axes.T @ scaling(node.floats("scale")) @ scale_axes @ rotation(turn[:3], turn[3])
    matrix[3, :3] = node.floats("translation") + center - center @ matrix[:3, :3]
    return matrix

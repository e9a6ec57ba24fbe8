"""A linked node graph to a model: its rig, and what that shows at time 0 in full detail."""

from typing import NamedTuple

import numpy as np

from oris.scene.assembly import Assembly
from oris.scene.mesh import Piece
from oris.scene.model import Model
from oris.scene.reading import Reading
from oris.scene.rig import ROOT, Billboard, Fixture, Handle, Hinge, Joint, Motion, Mount, Rig, Sound
from oris.scene.sensors import POINTED, REGIONS
from oris.scene.transforms import Matrix, rotation, scaling
from oris.scene.vrml.background import sky_of
from oris.scene.vrml.branches import Branch, branches
from oris.scene.vrml.graph import Node, Scene
from oris.scene.vrml.meshes import GEOMETRY_KINDS
from oris.scene.vrml.parts import part
from oris.scene.vrml.shapes import Shapes
from oris.scene.vrml.sounds import Clips
from oris.scene.vrml.wiring import MOVABLE, Wiring

_BINDABLE = ("Background", "Fog", "NavigationInfo", "Viewpoint")
_FIXTURES = frozenset({*_BINDABLE, *REGIONS, "DirectionalLight", "PointLight", "SpotLight"})
_UNMOVED = np.eye(4)


class _Where(NamedTuple):
    """What a node inherits from those above it."""

    joint: int = ROOT
    place: Matrix = _UNMOVED  # In the joint's frame.
    rest: Matrix = _UNMOVED  # In the model's, at time 0.
    shown: bool = True
    drawn: bool = True
    solid: bool = True
    inlined: bool = False


def flatten(scene: Scene, reading: Reading) -> Model:
    return _Flattener(scene, reading).model()


class _Flattener:
    def __init__(self, scene: Scene, reading: Reading) -> None:
        self._roots = scene.nodes
        self._reading = reading
        self._wiring = Wiring(scene, reading)
        self._branches = branches(scene.nodes, self._wiring, reading)
        self._shapes = Shapes(self._wiring, reading)
        self._assembly = Assembly(reading.limits)
        self._rig = Rig(self._wiring.behaviour)
        self._shown: list[Piece] = []
        self._obstacles: list[Piece] = []
        self._transforms: dict[Node, Matrix] = {}
        self._clips = Clips(self._wiring, reading)

    def model(self) -> Model:
        rig, stack = self._rig, self._enter([Branch(root) for root in self._roots], _Where())
        while stack:
            branch, where = stack.pop()
            where = self._visit(branch.node, self._follow(branch, where))
            stack += self._enter(self._branches[branch.node], where, branch.node)
        self._clips.set_cycles({mount.dress.movie for mount in rig.mounts})
        sky = rig.skies.get(rig.bound.get("Background", ""))
        return Model(self._shown, sky, self._reading.warnings, self._obstacles, rig)

    def _enter(
        self, children: list[Branch], where: _Where, parent: Node | None = None
    ) -> list[tuple[Branch, _Where]]:
        """A pointing sensor belongs to all that its siblings show, and an Anchor to its own."""
        nodes = [node for child in children if (node := child.node.standard())]
        sensors = [node for node in nodes if node.kind in POINTED and node.kind != "Anchor"]
        if parent is not None and parent.kind == "Anchor" and not parent.type.is_prototype:
            sensors.append(parent)
        # An instance that stands for a sensor has been seen by its own parent.
        if sensors and not (parent and parent.type.is_prototype):
            where = self._joint(where, Handle(tuple(map(self._wiring.name, sensors))))
        return [(child, where) for child in reversed(children)]

    def _follow(self, branch: Branch, where: _Where) -> _Where:
        if branch.condition is not None:
            where = self._joint(where, branch.condition)
        if branch.shown and branch.drawn and branch.solid:
            return where
        return where._replace(
            shown=where.shown and branch.shown,
            drawn=where.drawn and branch.drawn,
            solid=where.solid and branch.solid,
        )

    def _visit(self, node: Node, where: _Where) -> _Where:
        """Takes what the node itself adds, and says where its children are."""
        if node.type.is_prototype:
            return where
        if node.kind in MOVABLE:
            where = self._move(node, where)
        if node.kind == "Shape":
            self._mount(node, where)
        elif node.kind == "Billboard":
            return self._joint(where, Billboard(tuple(node.floats("axisOfRotation").tolist())))
        elif node.kind == "Inline":
            return where._replace(inlined=True)
        elif node.kind in _FIXTURES and where.drawn:
            self._fix(node, where)
        elif node.kind == "Sound" and where.drawn:
            self._sound(node, where)
        elif node.kind in GEOMETRY_KINDS:
            self._reading.warn(node.place, f"{node.kind} is only drawn as the geometry of a Shape")
        return where

    def _move(self, node: Node, where: _Where) -> _Where:
        own = _UNMOVED
        if node.kind == "Transform":
            if node not in self._transforms:
                self._transforms[node] = _transform(node)
            own = self._transforms[node]
            where = where._replace(rest=own @ where.rest)
        # An Anchor is named for its callback's sake, so only DEF or IS makes it a part.
        if node in self._wiring.names and (node.kind != "Anchor" or node.name or node.links):
            return self._joint(where, Hinge(self._wiring.names[node], own))
        return where if own is _UNMOVED else where._replace(place=own @ where.place)

    def _joint(self, where: _Where, motion: Motion) -> _Where:
        self._rig.joints.append(Joint(where.joint, where.place, motion))
        return where._replace(joint=len(self._rig.joints) - 1, place=_UNMOVED)

    def _mount(self, shape: Node, where: _Where) -> None:
        if (drawn := self._shapes.draw(shape)) is None or not len(drawn.mesh.indices):
            return
        mesh, material, dress, solid = drawn
        self._assembly.add(mesh, material, where.rest, shape.place)
        at_rest = self._assembly.pieces[-1]
        if where.drawn:
            self._rig.mounts.append(Mount(where.joint, Piece(mesh, material, where.place), dress))
        if where.shown and where.drawn:
            self._shown.append(at_rest)
        if where.shown and where.solid and solid:
            self._obstacles.append(at_rest)

    def _fix(self, node: Node, where: _Where) -> None:
        rig, name = self._rig, self._wiring.name(node)
        rig.fixtures.append(Fixture(where.joint, where.place, name))
        if node.kind in _BINDABLE and where.shown and not where.inlined:
            rig.bound.setdefault(node.kind, name)
        if node.kind == "Background" and name not in rig.skies:
            rig.skies[name] = sky_of(node, self._shapes.textures.images)

    def _sound(self, node: Node, where: _Where) -> None:
        source = part(node, "source", ["AudioClip", "MovieTexture"], self._reading)
        if source is not None and (clip := self._clips.of(source)) is not None:
            fixture = Fixture(where.joint, where.place, self._wiring.name(node))
            self._rig.sounds.append(Sound(fixture, self._wiring.name(source), clip))


def _transform(node: Node) -> Matrix:
    """Scales along `scaleOrientation` and turns, both about `center`, and then translates."""
    turn, axes, center = (node.floats(n) for n in ("rotation", "scaleOrientation", "center"))
    scale_axes = rotation(axes[:3], axes[3])
    matrix = scale_axes.T @ scaling(node.floats("scale")) @ scale_axes @ rotation(turn[:3], turn[3])
    matrix[3, :3] = node.floats("translation") + center - center @ matrix[:3, :3]
    return matrix

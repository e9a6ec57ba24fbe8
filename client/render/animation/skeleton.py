"""This module finds the joints of a rig that can move, and poses them for many bodies at once.

An array of transforms has the shape ... x 4 x 3 x bodies: three axes and an origin for each body.
"""

from collections import defaultdict
from collections.abc import Callable, Set
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from oris.client.render.arrays import Bools, Floats, Floats32, Indices, clamp
from oris.client.render.scene.camera import Camera
from oris.scene import rig, transforms
from oris.scene.animation import AnimatedFields
from oris.scene.rig import ROOT, Joint, NodeTransform, Rig, SensorGroup, SwitchChoice
from oris.scene.transforms import Matrix, unit

_MAX_ELEMENT = 1e14  # The square of a transform's element must fit single precision.


class AnimationState(NamedTuple):
    """An animation state is all that the pose of a model's bodies depends on in one frame."""

    fields: AnimatedFields
    states: Indices  # For each body, the index of its state in `fields.states`.
    camera: Camera | None  # With no camera, LODs are at their finest and billboards do not turn.

    def value(self, node: str, name: str) -> Floats:
        """Returns a node's field, as bodies x width."""
        return self.fields.value(node, name).take(self.states, axis=0)

    def values(self, nodes: tuple[str, ...], name: str) -> Floats:
        """Returns many nodes' field, as nodes x bodies x width, or nodes x 1 x width if unset."""
        values = self.fields.stack(nodes, name)
        return values if values.shape[1] == 1 else values.take(self.states, axis=1)


class SkeletonPose(NamedTuple):
    """A skeleton pose has each bone's world transform and visibility, for each body."""

    transforms: Floats32  # bones x 4 x 3 x bodies
    visible: Bools  # bones x bodies

    def matrices(self, bones: Indices | int, bodies: slice | int = slice(None)) -> Floats:
        """Returns bones x bodies x 4 x 4 matrices. An int argument drops its dimension."""
        affine = np.moveaxis(self.transforms[bones], -1, -3)[..., bodies, :, :]
        last_column = np.broadcast_to(np.eye(4)[:, 3:], (*affine.shape[:-1], 1))
        return np.concatenate([affine, last_column], axis=-1)


# An animator takes bones' world transforms before their own motion. It returns the transforms
# after that motion, and whether each bone is visible.
_Animated: TypeAlias = tuple[Floats32, Bools | bool]
_Animator: TypeAlias = Callable[[Floats32, AnimationState], _Animated]


class _BoneGroup(NamedTuple):
    """A bone group is the bones of one depth and one kind, which are animated together."""

    bones: Indices
    parents: Indices
    offsets: Floats | None  # Each bone's transform on its parent, or None if all are the identity.
    animate: _Animator


class Skeleton:
    """A skeleton is a rig with its static joints folded away. The joints that remain are bones.

    Bone 0 is the model's own frame.

    An attachment is a bone and a fixed offset from it. Each of the rig's joints has one, unless it
    is in a Switch's choice that can never show.
    """

    def __init__(self, source: Rig, dynamic_nodes: Set[str]) -> None:
        """Folds the rig. `dynamic_nodes` are those whose fields may differ from the file's."""
        self.bones = [Joint(ROOT, np.eye(4), SensorGroup(()))]
        self._attachments: dict[int, tuple[int, Matrix]] = {ROOT: (0, np.eye(4))}
        for joint, (parent, transform, kind) in enumerate(source.joints):
            if (attachment := self.attachment(parent, transform)) is None:
                continue
            if not isinstance(kind, NodeTransform | SwitchChoice) or kind.node in dynamic_nodes:
                self._attachments[joint] = len(self.bones), np.eye(4)
                self.bones.append(Joint(*attachment, kind))
            elif isinstance(kind, NodeTransform):
                self._attachments[joint] = attachment[0], kind.rest @ attachment[1]
            elif source.behaviour.nodes[kind.node].values["whichChoice"] == (kind.number,):
                self._attachments[joint] = attachment
        self._groups = _group_bones(self.bones)

    def attachment(self, joint: int, transform: Matrix) -> tuple[int, Matrix] | None:
        """Returns the bone and the offset for something on a joint, or None if it never shows."""
        if joint not in self._attachments:
            return None
        bone, offset = self._attachments[joint]
        return bone, clamp(transform @ offset, _MAX_ELEMENT)

    def sensor_groups(self, bone: int) -> list[tuple[int, SensorGroup]]:
        """Returns the pointing sensors above a bone, with their own bones, the nearest first."""
        found = []
        while bone > 0:
            if isinstance(kind := self.bones[bone].kind, SensorGroup):
                found.append((bone, kind))
            bone = self.bones[bone].parent
        return found

    def pose(self, bodies: Floats32, animation: AnimationState) -> SkeletonPose:
        """Poses the bones by forward kinematics, from the bodies' world transforms."""
        world = np.empty((len(self.bones), *bodies.shape), np.float32)
        visible = np.ones((len(self.bones), bodies.shape[-1]), bool)
        world[0] = bodies
        for bones, parents, offsets, animate in self._groups:
            at_rest = world[parents] if offsets is None else compose(offsets, world[parents])
            world[bones], shown = animate(at_rest, animation)
            visible[bones] = visible[parents] & shown
        return SkeletonPose(world, visible)


def compose(local: Floats | Floats32, parents: Floats32) -> Floats32:
    """Multiplies local transforms by their parents'.

    If the last dimension of `local` has length 1, that one transform serves every body.
    """
    own, axes = local.astype(np.float32, copy=False), parents[..., :3, :, :]
    if own.shape[-1] == 1:
        world = (own[..., 0] @ axes.reshape(*axes.shape[:-2], -1)).reshape(parents.shape)
    else:
        world = np.einsum("...ijn,...jkn->...ikn", own, axes)
    world[..., 3, :, :] += parents[..., 3, :, :]
    return world.clip(-_MAX_ELEMENT, _MAX_ELEMENT, world)


def _group_bones(bones: list[Joint]) -> list[_BoneGroup]:
    """Groups the bones by depth and kind, with parents in earlier groups than their children."""
    depths = [0]
    alike: dict[tuple[int, type], list[int]] = defaultdict(list)
    for index, bone in enumerate(bones[1:], start=1):
        depths.append(depths[bone.parent] + 1)
        alike[depths[-1], type(bone.kind)].append(index)
    groups = []
    for _, indices in sorted(alike.items(), key=lambda each: each[0][0]):
        parents, local, kinds = zip(*(bones[index] for index in indices), strict=True)
        offsets = None if (np.stack(local) == np.eye(4)).all() else np.stack(local)[..., :3, None]
        groups.append(_BoneGroup(np.array(indices), np.array(parents), offsets, _animator(kinds)))
    return groups


def _animator(kinds: tuple[rig.JointKind, ...]) -> _Animator:
    """Returns the animator for joints that are all of one kind."""
    columns = tuple(zip(*kinds, strict=True))  # One tuple for each of that kind's fields.
    match kinds[0]:
        case NodeTransform():
            return partial(_animate_transform, columns[0])
        case SwitchChoice():
            return partial(_animate_switch, columns[0], np.array(columns[1])[:, None])
        case rig.LodLevel():
            centres, nears, fars = (np.array(each)[:, None] for each in columns)
            return partial(_animate_lod, centres, nears, fars)
        case rig.Billboard():
            return partial(_animate_billboard, unit(columns[0])[:, None])
        case SensorGroup():
            return lambda world, _: (world, True)


def _animate_transform(nodes: tuple[str, ...], world: Floats32, state: AnimationState) -> _Animated:
    """Scales along `scaleOrientation` and rotates, both about `center`, and then translates."""
    translation, rotation, scale, scale_orientation, centre = (
        state.fields.stack(nodes, name)
        for name in ("translation", "rotation", "scale", "scaleOrientation", "center")
    )
    linear = transforms.rotations(rotation)
    if (scale != 1).any():
        axes = transforms.rotations(scale_orientation)
        linear = axes.swapaxes(-1, -2) @ (axes * scale[..., None]) @ linear
    origins = translation + centre - np.einsum("...i,...ij->...j", centre, linear)
    local = np.empty((len(nodes), 4, 3, origins.shape[1]), np.float32)
    local[:, :3] = np.moveaxis(clamp(linear, _MAX_ELEMENT), 1, -1)
    local[:, 3] = np.moveaxis(clamp(origins, _MAX_ELEMENT), 1, -1)
    return compose(local if local.shape[-1] == 1 else local.take(state.states, -1), world), True


def _animate_switch(
    nodes: tuple[str, ...], choices: Indices, world: Floats32, state: AnimationState
) -> _Animated:
    return world, np.floor(state.values(nodes, "whichChoice")[..., 0]) == choices


def _animate_lod(
    centres: Floats, nears: Floats, fars: Floats, world: Floats32, state: AnimationState
) -> _Animated:
    if state.camera is None:
        return world, nears == -np.inf  # Only the finest level has no near limit.
    affine = np.moveaxis(world, -1, 1).astype(np.float64)
    eyes = _to_local(state.camera.eye - affine[..., 3, :], affine)
    distances = np.linalg.norm(eyes - centres, axis=-1)
    return world, (nears <= distances) & (distances < fars)


def _animate_billboard(axes: Floats, world: Floats32, state: AnimationState) -> _Animated:
    if state.camera is None:
        return world, True
    affine = np.moveaxis(world, -1, 1).astype(np.float64)
    eyes = _to_local(state.camera.eye - affine[..., 3, :], affine)
    # A billboard with no axis points +Z at the eye, and keeps +Y as near to the eye's up as it can.
    free = ~axes.any(axis=-1, keepdims=True)
    ups = _to_local(np.broadcast_to(state.camera.axes[1], eyes.shape), affine)
    before = _basis(np.where(free, (0, 1, 0), axes), np.array([0.0, 0.0, 1.0]))
    after = _basis(np.where(free, np.cross(eyes, np.cross(ups, eyes)), axes), eyes)
    rotations = before.swapaxes(-1, -2) @ after
    rotations[np.abs(np.linalg.det(rotations)) < 0.5] = np.eye(3)  # Zero if the eye is on the axis.
    world[:, :3] = np.moveaxis(rotations @ affine[..., :3, :], 1, -1)
    return world, True


def _basis(ups: Floats, fronts: Floats) -> Floats:
    """Returns the rows X, Y and Z, with Y along `ups` and Z as near to `fronts` as it can be."""
    y = unit(ups)
    x = unit(np.cross(y, fronts))
    return np.stack(np.broadcast_arrays(x, y, np.cross(x, y)), axis=-2)


def _to_local(vectors: Floats, affine: Floats) -> Floats:
    """Converts world vectors to each transform's coordinates. A singular transform gives zero."""
    axes = affine[..., :3, :3]
    cofactors = np.cross(np.roll(axes, -1, axis=-2), np.roll(axes, -2, axis=-2))
    determinants = np.einsum("...i,...i->...", axes[..., 0, :], cofactors[..., 0, :])[..., None]
    local: Floats = np.einsum("...j,...ij->...i", vectors, cofactors)
    return local / np.where(np.abs(determinants) > 1e-60, determinants, np.inf)

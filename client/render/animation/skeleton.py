"""The joints of a rig that do move, and where they stand for many bodies at once."""

from collections import defaultdict
from collections.abc import Callable, Set
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from oris.client.render.arrays import Bools, Floats, Floats32, Indices, clamp
from oris.client.render.scene.camera import Camera
from oris.scene import transforms
from oris.scene.animation import AnimatedFields
from oris.scene.rig import (
    ROOT,
    Billboard,
    Joint,
    JointKind,
    LodLevel,
    NodeTransform,
    Rig,
    SensorGroup,
    SwitchChoice,
)
from oris.scene.transforms import Matrix, unit

_MAX_ELEMENT = 1e14  # Its square must fit single precision.


class AnimationState(NamedTuple):
    """All that a pose depends on."""

    fields: AnimatedFields
    states: Indices  # Each body's, among those of `fields`.
    camera: Camera | None  # With none, all is in full detail and no billboard turns.

    def per_body(self, values: Floats) -> Floats:
        """From nodes x states to nodes x bodies. One state for all stays one, to broadcast."""
        return values if values.shape[1] == 1 else values.take(self.states, axis=1)


class SkeletonPose(NamedTuple):
    transforms: Floats32  # bones x 4 x 3 x bodies: to the world, laid out as a troupe's.
    visible: Bools  # bones x bodies

    def matrices(self, bones: Indices | int, bodies: slice | int = slice(None)) -> Floats:
        """bones x bodies x 4 x 4, less a dimension for each that is one number."""
        frames = np.moveaxis(self.transforms[bones], -1, -3)[..., bodies, :, :]
        last_column = np.broadcast_to(np.eye(4)[:, 3:], (*frames.shape[:-1], 1))
        return np.concatenate([frames, last_column], axis=-1)


# Takes its bones' frames before their own motion. Gives them after it, and whether each shows.
_Animator: TypeAlias = Callable[[Floats32, AnimationState], tuple[Floats32, Bools | bool]]


class _BoneGroup(NamedTuple):
    """Bones of one depth and one kind, which are moved together."""

    bones: Indices
    parents: Indices
    offsets: Floats | None
    animate: _Animator


class Skeleton:
    """A bone is a joint that can move. The others are folded into it, and bone 0 is the model."""

    def __init__(self, rig: Rig, dynamic_nodes: Set[str]) -> None:
        """`loose` names the nodes whose fields may differ from the file's."""
        self.bones = [Joint(ROOT, np.eye(4), SensorGroup(()))]
        self._attachments: dict[int, tuple[int, Matrix]] = {ROOT: (0, np.eye(4))}
        for number, (parent, place, motion) in enumerate(rig.joints):
            if (seat := self.attachment(parent, place)) is None:
                continue
            if not isinstance(motion, NodeTransform | SwitchChoice) or motion.node in dynamic_nodes:
                self._attachments[number] = len(self.bones), np.eye(4)
                self.bones.append(Joint(*seat, motion))
            elif isinstance(motion, NodeTransform):
                self._attachments[number] = seat[0], motion.rest @ seat[1]
            elif rig.behaviour.nodes[motion.node].values["whichChoice"] == (motion.number,):
                self._attachments[number] = seat
        self._groups = _group_bones(self.bones)

    def attachment(self, joint: int, place: Matrix) -> tuple[int, Matrix] | None:
        """The bone that something on a joint moves with, and its place there, if it can show."""
        if joint not in self._attachments:
            return None
        bone, offset = self._attachments[joint]
        return bone, clamp(place @ offset, _MAX_ELEMENT)

    def sensor_groups(self, bone: int) -> list[tuple[int, SensorGroup]]:
        """The pointing sensors above a bone, with their own bones, the lowest first."""
        found = []
        while bone > 0:
            if isinstance(motion := self.bones[bone].kind, SensorGroup):
                found.append((bone, motion))
            bone = self.bones[bone].parent
        return found

    def pose(self, bodies: Floats32, animation: AnimationState) -> SkeletonPose:
        frames = np.empty((len(self.bones), *bodies.shape), np.float32)
        shown = np.ones((len(self.bones), bodies.shape[-1]), bool)
        frames[0] = bodies
        for bones, parents, places, move in self._groups:
            placed = frames[parents] if places is None else compose(places, frames[parents])
            frames[bones], showing = move(placed, animation)
            shown[bones] = shown[parents] & showing
        return SkeletonPose(frames, shown)


def compose(places: Floats | Floats32, frames: Floats32) -> Floats32:
    """Both are ... x 4 x 3 x bodies, though `places` may have one body that stands for all."""
    own, axes = places.astype(np.float32, copy=False), frames[..., :3, :, :]
    if own.shape[-1] == 1:
        placed = (own[..., 0] @ axes.reshape(*axes.shape[:-2], -1)).reshape(frames.shape)
    else:
        placed = np.einsum("...ijn,...jkn->...ikn", own, axes)
    placed[..., 3, :, :] += frames[..., 3, :, :]
    result: Floats32 = placed.clip(-_MAX_ELEMENT, _MAX_ELEMENT, placed)
    return result


def _group_bones(bones: list[Joint]) -> list[_BoneGroup]:
    depths = [0]
    alike: dict[tuple[int, type], list[int]] = defaultdict(list)
    for number, bone in enumerate(bones[1:], start=1):
        depths.append(depths[bone.parent] + 1)
        alike[depths[-1], type(bone.kind)].append(number)
    tiers = []
    for _, numbers in sorted(alike.items(), key=lambda each: each[0][0]):
        parents, places, motions = zip(*(bones[number] for number in numbers), strict=True)
        placed = None if (np.stack(places) == np.eye(4)).all() else np.stack(places)[..., :3, None]
        tiers.append(_BoneGroup(np.array(numbers), np.array(parents), placed, _animator(motions)))
    return tiers


def _animator(motions: tuple[JointKind, ...]) -> _Animator:
    columns = tuple(zip(*motions, strict=True))
    match motions[0]:
        case NodeTransform():
            return partial(_animate_transform, columns[0])
        case SwitchChoice():
            return partial(_animate_switch, columns[0], np.array(columns[1])[:, None])
        case LodLevel():
            centres, nears, fars = (np.array(each)[:, None] for each in columns)
            return partial(_animate_lod, centres, nears, fars)
        case Billboard():
            return partial(_animate_billboard, unit(columns[0])[:, None])
        case SensorGroup():
            return lambda frames, _: (frames, True)


def _animate_transform(
    nodes: tuple[str, ...], frames: Floats32, animation: AnimationState
) -> tuple[Floats32, bool]:
    """Scales along `scaleOrientation` and turns, both about `center`, and then translates."""
    translation, rotation, scale, axes, centre = (
        animation.fields.stack(nodes, name)
        for name in ("translation", "rotation", "scale", "scaleOrientation", "center")
    )
    linear = transforms.rotations(rotation)
    if (scale != 1).any():
        along = transforms.rotations(axes)
        linear = along.swapaxes(-1, -2) @ (along * scale[..., None]) @ linear
    origins = translation + centre - np.einsum("...i,...ij->...j", centre, linear)
    own = np.empty((len(nodes), 4, 3, origins.shape[1]), np.float32)
    own[:, :3] = np.moveaxis(clamp(linear, _MAX_ELEMENT), 1, -1)
    own[:, 3] = np.moveaxis(clamp(origins, _MAX_ELEMENT), 1, -1)
    return compose(own if own.shape[-1] == 1 else own.take(animation.states, axis=-1), frames), True


def _animate_switch(
    nodes: tuple[str, ...], numbers: Indices, frames: Floats32, animation: AnimationState
) -> tuple[Floats32, Bools]:
    chosen = animation.per_body(animation.fields.stack(nodes, "whichChoice"))
    return frames, np.floor(chosen[..., 0]) == numbers


def _animate_lod(
    centres: Floats, nears: Floats, fars: Floats, frames: Floats32, animation: AnimationState
) -> tuple[Floats32, Bools]:
    if animation.camera is None:
        return frames, nears == -np.inf
    each = np.moveaxis(frames, -1, 1).astype(np.float64)
    distances = np.linalg.norm(
        _to_local(animation.camera.eye - each[..., 3, :], each) - centres, axis=-1
    )
    return frames, (nears <= distances) & (distances < fars)


def _animate_billboard(
    axes: Floats, frames: Floats32, animation: AnimationState
) -> tuple[Floats32, bool]:
    if animation.camera is None:
        return frames, True
    each = np.moveaxis(frames, -1, 1).astype(np.float64)
    eyes = _to_local(animation.camera.eye - each[..., 3, :], each)
    free = ~axes.any(axis=-1, keepdims=True)
    # A free billboard keeps +Z on the eye and +Y as near to the eye's up as it can.
    ups = _to_local(np.broadcast_to(animation.camera.axes[1], eyes.shape), each)
    before = _basis(np.where(free, (0, 1, 0), axes), np.array([0.0, 0.0, 1.0]))
    after = _basis(np.where(free, np.cross(eyes, np.cross(ups, eyes)), axes), eyes)
    turns = before.swapaxes(-1, -2) @ after
    turns[np.abs(np.linalg.det(turns)) < 0.5] = np.eye(3)  # Seen along its axis.
    frames[:, :3] = np.moveaxis(turns @ each[..., :3, :], 1, -1)
    return frames, True


def _basis(ups: Floats, fronts: Floats) -> Floats:
    """The rows X, Y and Z, with Y along `ups` and Z as near to `fronts` as it can be."""
    y = unit(ups)
    x = unit(np.cross(y, fronts))
    return np.stack(np.broadcast_arrays(x, y, np.cross(x, y)), axis=-2)


def _to_local(vectors: Floats, frames: Floats) -> Floats:
    """Directions of the world, in each frame's terms. A flattened frame gives zero."""
    axes = frames[..., :3, :3]
    duals = np.cross(np.roll(axes, -1, axis=-2), np.roll(axes, -2, axis=-2))
    volumes = np.einsum("...i,...i->...", axes[..., 0, :], duals[..., 0, :])[..., None]
    local: Floats = np.einsum("...j,...ij->...i", vectors, duals)
    return local / np.where(np.abs(volumes) > 1e-60, volumes, np.inf)

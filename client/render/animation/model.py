"""A model as a stage uses it: cut into limbs, and posed for all of its bodies at once."""

from collections.abc import Callable, Hashable, Iterator, Set
from dataclasses import replace
from functools import cached_property

import numpy as np

from oris.client.render.animation.bone_meshes import BoneMesh, bake_bone_mesh, group_by_bone
from oris.client.render.animation.environment import EnvironmentNodes
from oris.client.render.animation.skeleton import AnimationState, Skeleton, SkeletonPose, compose
from oris.client.render.arrays import Bools, Floats, Floats32, Indices
from oris.client.render.scene.instances import DEFAULT_EXTRAS, InstanceBatch, SensorInstance
from oris.client.render.scene.mesh import BakedMesh
from oris.client.render.scene.sounds import SoundInstances
from oris.scene.animation import Animation
from oris.scene.model import Model
from oris.scene.rig import ROOT, AppearanceNodes, PlacedNode, Rig, RiggedPiece
from oris.scene.sensors import REGION_SENSORS

_TRACKING_OUTPUTS = ("hitPoint_changed", "position_changed", "orientation_changed")
# Beyond these a frame would take seconds, so the model is shown as it is at time 0.
MAX_BONES = 5000
MAX_MOVING_PARTS = (
    1000  # Limbs, driven fields and sensors of regions: each costs a frame some Python.
)

MAX_SOUND_NODES = 128  # Of one model. Later ones are silent.


class AnimatedModel:
    """Only what its routes can reach is cut loose at first: a CAD file names thousands of parts
    that never move. A part that a program moves is cut loose then.
    """

    def __init__(self, model: Model) -> None:
        self.is_frozen = False
        self._model = model
        self._rig = model.rig or _static_rig(model)
        self.animation = Animation(self._rig.behaviour)
        self.sounds = self._rig.sounds[:MAX_SOUND_NODES]
        self._bone_meshes: dict[Hashable, BoneMesh] = {}
        self._rebuild(self._rig.behaviour.dynamic)
        for bone_mesh in self.bone_meshes:
            bone_mesh.mesh.build_accelerators()

    @property
    def bone_meshes(self) -> list[BoneMesh]:
        return list(self._bone_meshes.values())

    @property
    def transform_count(self) -> int:
        """How many frames a pose has for each body."""
        copies = sum(len(bone_mesh.bones) for bone_mesh in self._bone_meshes.values())
        return len(self.skeleton.bones) + len(self._rig.placed_nodes) + copies

    def make_dynamic(self, nodes: Set[str]) -> None:
        if not (nodes <= self._dynamic_nodes or self.is_frozen):
            self._rebuild(self._dynamic_nodes | nodes)

    def _rebuild(self, dynamic_nodes: Set[str]) -> None:
        self._dynamic_nodes = frozenset(dynamic_nodes)
        with np.errstate(all="ignore"):  # What overflows is bounded.
            self.skeleton = Skeleton(self._rig, dynamic_nodes)
            cut = group_by_bone(self._rig, self.skeleton, dynamic_nodes)
            if not self.is_frozen and _exceeds_limits(self._rig, self.skeleton, len(cut)):
                self.is_frozen, self._rig = True, _static_rig(self._model)
                self._rebuild(dynamic_nodes)
                return
            self.environment = EnvironmentNodes(self._rig, self.skeleton)
            self._bone_meshes = {
                key: bake_bone_mesh(each, self._bone_meshes.get(key)) for key, each in cut.items()
            }


def _exceeds_limits(rig: Rig, skeleton: Skeleton, limbs: int) -> bool:
    regions = sum(
        rig.behaviour.nodes[each.node].kind in REGION_SENSORS for each in rig.placed_nodes
    )
    return (
        max(len(skeleton.bones), len(rig.placed_nodes)) > MAX_BONES
        or max(limbs, regions, len(rig.behaviour.drivers)) > MAX_MOVING_PARTS
    )


def _static_rig(model: Model) -> Rig:
    """Of all that a rig has, it keeps the sky."""
    rig, mounts = (
        model.rig or Rig(),
        [RiggedPiece(ROOT, each, AppearanceNodes()) for each in model.pieces],
    )
    skies = [
        PlacedNode(ROOT, np.eye(4), node) for node in rig.skies if rig.skies[node] is model.sky
    ]
    return replace(rig, joints=[], pieces=mounts, placed_nodes=skies)


class PosedInstances:
    """A puppet in one frame."""

    def __init__(
        self,
        puppet: AnimatedModel,
        bodies: InstanceBatch,
        parts: Indices,
        animation: AnimationState,
    ) -> None:
        """`bodies` has the frame, colour and extras of each copy, and `parts` its part's number."""
        self.animation = animation
        self._model = puppet
        self._skeleton = puppet.skeleton
        self._bodies = bodies
        self._parts = parts

    @cached_property
    def pose(self) -> SkeletonPose:
        return self._skeleton.pose(self._bodies.transforms, self.animation)

    def batches(
        self, dress: Callable[[BakedMesh], BakedMesh], mirrored: Bools
    ) -> Iterator[InstanceBatch]:
        for bone_mesh in self._model.bone_meshes:
            troupe = replace(self._bodies, mesh=dress(bone_mesh.mesh))
            if bone_mesh.has_animated_appearance:
                plain = np.tile(DEFAULT_EXTRAS, (len(troupe.rows), 1))
                extras = plain if troupe.extras is None else troupe.extras.copy()
                troupe = replace(troupe, colors=troupe.colors.copy(), extras=extras)
                bone_mesh.animate_appearance(troupe.colors, extras, self.animation)
            if bone_mesh.bones.any() or bone_mesh.offset is not None:
                yield from self._place_on_bones(bone_mesh, troupe)
            else:
                yield from troupe.split_by_state(mirrored)

    def sounds(self) -> Iterator[SoundInstances]:
        actors, rows = self._model.animation.behaviour.nodes, self._bodies.rows
        for sound in self._model.sounds:
            if seat := self._skeleton.attachment(sound.placed.joint, sound.placed.transform):
                bone, place = seat
                frames, shown = place @ self.pose.matrices(bone), self.pose.visible[bone]
                source = actors[sound.source]
                yield SoundInstances(
                    sound, source, rows, self._parts, frames, shown, self.animation
                )

    def sensor(self, node: str, body: int, frame: Floats) -> SensorInstance:
        behaviour, state = self._model.animation.behaviour, self.animation.states[body]
        actor = behaviour.nodes[node]
        has_offset = "offset" in actor.values
        offset = self.animation.fields.value(node, "offset")[state] if has_offset else np.zeros(0)
        tracks = any((node, output) in behaviour.routes for output in _TRACKING_OUTPUTS)
        row, part = int(self._bodies.rows[body]), int(self._parts[body])
        return SensorInstance(row, part, node, actor, frame, offset, tracks)

    def _place_on_bones(
        self, bone_mesh: BoneMesh, troupe: InstanceBatch
    ) -> Iterator[InstanceBatch]:
        frames, count = self.pose.transforms[bone_mesh.bones], len(troupe.rows)
        if bone_mesh.offset is not None:
            frames = compose(bone_mesh.offset[:, :3, None], frames)
        frames = np.moveaxis(frames, 0, 2).reshape(4, 3, -1)

        def sensors(index: int) -> tuple[SensorInstance, ...]:
            return self._sensors(int(bone_mesh.bones[index // count]), index % count)

        copies = len(bone_mesh.bones)
        placed = InstanceBatch(
            troupe.mesh,
            np.tile(troupe.rows, copies),
            frames,
            np.tile(troupe.colors, (copies, 1)),
            None if troupe.extras is None else np.tile(troupe.extras, (copies, 1)),
            sensors if bone_mesh.has_sensors else None,
        ).subset(np.flatnonzero(self.pose.visible[bone_mesh.bones]))
        return placed.split_by_state(_is_mirrored(placed.transforms))

    def _sensors(self, bone: int, body: int) -> tuple[SensorInstance, ...]:
        """The lowest that are enabled take the pointer."""
        actors, state = self._model.animation.behaviour.nodes, self.animation.states[body]
        for own_bone, handle in self._skeleton.sensor_groups(bone):
            enabled = tuple(
                self.sensor(node, body, self.pose.matrices(own_bone, body))
                for node in handle.sensors
                if actors[node].kind == "Anchor"
                or self.animation.fields.value(node, "enabled")[state, 0]
            )
            if enabled:
                return enabled
        return ()


def _is_mirrored(frames: Floats32) -> Bools:
    """Whether each does. Double precision holds the volume of the largest."""
    first, (bx, by, bz), (cx, cy, cz) = frames[:3]
    x, y, z = first.astype(np.float64)
    mirrors: Bools = x * (by * cz - bz * cy) + y * (bz * cx - bx * cz) + z * (bx * cy - by * cx) < 0
    return mirrors

"""This module prepares a model for drawing, and poses it for all of its bodies at once."""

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
from oris.client.render.scene.scene import Scene
from oris.client.render.scene.sounds import SoundInstances
from oris.scene.animation import Animation
from oris.scene.model import Model
from oris.scene.rig import ROOT, AppearanceNodes, PlacedNode, Rig, RiggedPiece
from oris.scene.sensors import REGION_SENSORS

# Beyond either limit a frame would take seconds, so the model is frozen as it is at time 0. Moving
# parts are bone meshes, sensor volumes or fields that timers drive; each runs Python every frame.
MAX_BONES = 5000
MAX_MOVING_PARTS = 1000
MAX_SOUND_NODES = 128  # A model's later Sound nodes are silent.
_TRACKING_OUTPUTS = ("hitPoint_changed", "position_changed", "orientation_changed")


class AnimatedModel:
    """An animated model is a skeleton with baked meshes on its bones.

    At first, only the nodes that the model's routes can reach become bones, because a CAD file
    names thousands of parts that never move. When a program moves another, the model is rebuilt.
    """

    def __init__(self, model: Model) -> None:
        self.is_frozen = False  # Whether it has too much to animate, and is shown still.
        self._model = model
        self._rig = model.rig or _static_rig(model)
        self.animation = Animation(self._rig.behaviour)
        self.sounds = self._rig.sounds[:MAX_SOUND_NODES]
        self.bone_meshes: dict[Hashable, BoneMesh] = {}  # The keys are `group_by_bone`'s.
        self._rebuild(self._rig.behaviour.dynamic)
        for bone_mesh in self.bone_meshes.values():
            bone_mesh.mesh.build_accelerators()

    @property
    def transform_count(self) -> int:
        """Returns the number of transforms that a frame computes for each body."""
        copies = sum(len(each.bones) for each in self.bone_meshes.values())
        return len(self.skeleton.bones) + len(self._rig.placed_nodes) + copies

    def make_dynamic(self, nodes: Set[str]) -> None:
        """Rebuilds the model, if need be, so that these nodes follow their fields."""
        if not (nodes <= self._dynamic_nodes or self.is_frozen):
            self._rebuild(self._dynamic_nodes | nodes)

    def _rebuild(self, dynamic_nodes: Set[str]) -> None:
        self._dynamic_nodes, old = frozenset(dynamic_nodes), self.bone_meshes
        with np.errstate(all="ignore"):  # Whatever overflows is clamped.
            self.skeleton = Skeleton(self._rig, dynamic_nodes)
            specs = group_by_bone(self._rig, self.skeleton, dynamic_nodes)
            if not self.is_frozen and _exceeds_limits(self._rig, self.skeleton, len(specs)):
                self.is_frozen, self._rig = True, _static_rig(self._model)
                self._rebuild(dynamic_nodes)
                return
            self.environment = EnvironmentNodes(self._rig, self.skeleton)
            self.bone_meshes = {key: bake_bone_mesh(s, old.get(key)) for key, s in specs.items()}


def _exceeds_limits(rig: Rig, skeleton: Skeleton, meshes: int) -> bool:
    kinds = (rig.behaviour.nodes[each.node].kind for each in rig.placed_nodes)
    parts = max(meshes, sum(kind in REGION_SENSORS for kind in kinds), len(rig.behaviour.drivers))
    return max(len(skeleton.bones), len(rig.placed_nodes)) > MAX_BONES or parts > MAX_MOVING_PARTS


def _static_rig(model: Model) -> Rig:
    """Returns a rig that has the model's pieces at time 0, and its sky, with no joints."""
    rig = model.rig or Rig()
    pieces = [RiggedPiece(ROOT, each, AppearanceNodes()) for each in model.pieces]
    skies = [PlacedNode(ROOT, np.eye(4), n) for n, sky in rig.skies.items() if sky is model.sky]
    return replace(rig, joints=[], pieces=pieces, placed_nodes=skies)


class PosedInstances:
    """Posed instances are all the copies of one model in one frame.

    `bodies` has each copy's transform, colour and extras, and `parts` its index in its shape.
    """

    def __init__(
        self, model: AnimatedModel, bodies: InstanceBatch, parts: Indices, state: AnimationState
    ) -> None:
        self._model = model
        self._nodes = model.animation.behaviour.nodes
        self._skeleton = model.skeleton
        self._bodies = bodies
        self._parts = parts
        self._state = state

    @cached_property
    def pose(self) -> SkeletonPose:
        return self._skeleton.pose(self._bodies.transforms, self._state)

    def batches(
        self, apply_texture: Callable[[BakedMesh], BakedMesh], mirrored: Bools
    ) -> Iterator[InstanceBatch]:
        """Yields the batches to draw. `mirrored` says which bodies have a negative scale."""
        for bone_mesh in self._model.bone_meshes.values():
            batch = replace(self._bodies, mesh=apply_texture(bone_mesh.mesh))
            if bone_mesh.has_animated_appearance:
                defaults = np.tile(DEFAULT_EXTRAS, (len(batch.rows), 1))
                extras = defaults if batch.extras is None else batch.extras.copy()
                batch = replace(batch, colors=batch.colors.copy(), extras=extras)
                bone_mesh.animate_appearance(batch.colors, extras, self._state)
            if bone_mesh.bones.any() or bone_mesh.offset is not None:  # Bone 0 is the body.
                yield from self._place_on_bones(bone_mesh, batch)
            else:
                yield from batch.split_by_state(mirrored)

    def sounds(self) -> Iterator[SoundInstances]:
        rows, parts, (fields, states, _) = self._bodies.rows, self._parts, self._state
        for sound in self._model.sounds:
            if attachment := self._skeleton.attachment(sound.placed.joint, sound.placed.transform):
                (bone, offset), source = attachment, self._nodes[sound.source]
                world, visible = offset @ self.pose.matrices(bone), self.pose.visible[bone]
                yield SoundInstances(sound, source, rows, parts, world, visible, fields, states)

    def add_environment(self, scene: Scene, is_scenery: bool) -> list[Floats]:
        """Adds the model's sky, fog, viewpoints and sensor volumes, and returns its lights.

        If several models have a sky or a fog, the scene keeps the first.
        """
        nodes, state = self._model.environment, self._state
        scene.sky = scene.sky or nodes.sky(state)
        if not nodes.need_pose(is_scenery):
            return []
        scene.sensor_volumes += nodes.sensor_volumes(self.pose, state, self._sensor)
        if is_scenery:
            scene.fog = scene.fog or nodes.fog(self.pose, state)
            scene.viewpoints += nodes.viewpoints(self.pose, state)
            if "NavigationInfo" in nodes.kinds:
                scene.navigation = nodes.navigation(self.pose, state)
        return nodes.lights(self.pose, state, is_scenery)

    def _place_on_bones(self, bone_mesh: BoneMesh, batch: InstanceBatch) -> Iterator[InstanceBatch]:
        """Makes an instance of the mesh for each of its visible bones in each body."""
        bones, bodies = bone_mesh.bones, len(batch.rows)
        world = self.pose.transforms[bones]
        if bone_mesh.offset is not None:
            world = compose(bone_mesh.offset[:, :3, None], world)

        def sensors(index: int) -> tuple[SensorInstance, ...]:  # Instances run bone by bone.
            return self._pointing_sensors(int(bones[index // bodies]), index % bodies)

        placed = InstanceBatch(
            batch.mesh,
            np.tile(batch.rows, len(bones)),
            np.moveaxis(world, 0, 2).reshape(4, 3, -1),
            np.tile(batch.colors, (len(bones), 1)),
            None if batch.extras is None else np.tile(batch.extras, (len(bones), 1)),
            sensors if bone_mesh.has_sensors else None,
        ).subset(np.flatnonzero(self.pose.visible[bones]))
        return placed.split_by_state(_is_mirrored(placed.transforms))

    def _pointing_sensors(self, bone: int, body: int) -> tuple[SensorInstance, ...]:
        """Returns the enabled sensors that are nearest above a bone, which take the pointer."""
        fields, state = self._state.fields, self._state.states[body]
        for sensor_bone, group in self._skeleton.sensor_groups(bone):
            enabled = tuple(
                self._sensor(node, body, self.pose.matrices(sensor_bone, body))
                for node in group.sensors
                if self._nodes[node].kind == "Anchor" or fields.value(node, "enabled")[state, 0]
            )
            if enabled:
                return enabled
        return ()

    def _sensor(self, node: str, body: int, transform: Floats) -> SensorInstance:
        info, routes = self._nodes[node], self._model.animation.behaviour.routes
        fields, state = self._state.fields, self._state.states[body]
        offset = fields.value(node, "offset")[state] if "offset" in info.values else np.zeros(0)
        wants_tracking = any((node, output) in routes for output in _TRACKING_OUTPUTS)
        row, part = int(self._bodies.rows[body]), int(self._parts[body])
        return SensorInstance(row, part, node, info, transform, offset, wants_tracking)


def _is_mirrored(transforms: Floats32) -> Bools:
    """Returns whether each determinant is negative, in double precision lest it overflow."""
    first, (bx, by, bz), (cx, cy, cz) = transforms[:3]
    x, y, z = first.astype(np.float64)
    mirrors: Bools = x * (by * cz - bz * cy) + y * (bz * cx - bx * cz) + z * (bx * cy - by * cx) < 0
    return mirrors

"""This module evaluates a model's lights, sky, fog, navigation, viewpoints and sensor volumes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from oris.client.render.animation.skeleton import AnimationState, Skeleton, SkeletonPose
from oris.client.render.arrays import Bools, Floats, Indices, to_linear
from oris.client.render.scene import lighting
from oris.client.render.scene.instances import SensorInstance
from oris.client.render.scene.scene import Fog, Navigation, SensorVolumes, Viewpoint
from oris.scene import transforms
from oris.scene.mesh import Sky
from oris.scene.rig import Rig
from oris.scene.sensors import REGION_SENSORS
from oris.scene.transforms import unit

_LOCAL_LIGHTS = "PointLight", "SpotLight"

_MakeSensor = Callable[[str, int, Floats], SensorInstance]  # Node, body, world transform.


class _NodeGroup(NamedTuple):
    """A node group is a model's nodes of one kind, each with its bone and its offset there."""

    nodes: tuple[str, ...]
    bones: Indices
    offsets: Floats

    def world_transforms(self, pose: SkeletonPose) -> tuple[Floats, Bools]:
        """Returns the matrices and the visibility, each as nodes x bodies."""
        return self.offsets[:, None] @ pose.matrices(self.bones), pose.visible[self.bones]


class EnvironmentNodes:
    """Environment nodes are the nodes of a model that have a place but no geometry.

    VRML's bindable nodes, such as Background and Fog, are read from the model's first body alone,
    since a world has one of each.
    """

    def __init__(self, rig: Rig, skeleton: Skeleton) -> None:
        self._rig, self._nodes = rig, rig.behaviour.nodes
        by_kind = defaultdict(list)
        for joint, transform, node in rig.placed_nodes:
            if attachment := skeleton.attachment(joint, transform):
                by_kind[self._nodes[node].kind].append((node, *attachment))
        self.kinds: dict[str, _NodeGroup] = {}
        for kind, attached in by_kind.items():
            nodes, bones, offsets = zip(*attached, strict=True)
            self.kinds[kind] = _NodeGroup(nodes, np.array(bones), np.stack(offsets))

    def need_pose(self, is_scenery: bool) -> bool:
        """Returns whether any node has an effect that depends on where it is."""
        # Exporters leave a viewpoint and a directional light in most files. Only the scenery's
        # count, so that a herd of such models does not pay for a pose.
        return any(is_scenery or kind in (*_LOCAL_LIGHTS, *REGION_SENSORS) for kind in self.kinds)

    def lights(self, pose: SkeletonPose, state: AnimationState, is_scenery: bool) -> list[Floats]:
        """Returns an array for each kind of light. Only the scenery may light the whole world."""
        kinds = (*_LOCAL_LIGHTS, "DirectionalLight") if is_scenery else _LOCAL_LIGHTS
        return [_lights(k, self.kinds[k], pose, state) for k in kinds if k in self.kinds]

    def sensor_volumes(
        self, pose: SkeletonPose, state: AnimationState, make_sensor: _MakeSensor
    ) -> Iterator[SensorVolumes]:
        """Yields each region sensor's boxes, for the bodies in which it is visible and enabled."""
        for kind in (each for each in REGION_SENSORS if each in self.kinds):
            group = self.kinds[kind]
            for node, world, shown in zip(group.nodes, *group.world_transforms(pose), strict=True):
                on, centres, sizes = (state.value(node, n) for n in ("enabled", "center", "size"))
                bodies = np.flatnonzero(shown & (on[:, 0] != 0) & (sizes > 0).all(axis=1))
                boxes = transforms.matrices(centres, np.zeros((len(sizes), 4)), sizes / 2) @ world
                sensor = partial(make_sensor, node)
                yield SensorVolumes(kind, boxes[bodies], bodies, world[bodies], sensor)

    def sky(self, state: AnimationState) -> Sky | None:
        return self._rig.skies.get(self._bound_node("Background", state) or "")

    def fog(self, pose: SkeletonPose, state: AnimationState) -> Fog | None:
        if (node := self._bound_node("Fog", state)) is None:
            return None
        group, index = self.kinds["Fog"], self.kinds["Fog"].nodes.index(node)
        scale = _max_scale(group.offsets[index] @ pose.matrices(group.bones[index], 0))
        distance = state.value(node, "visibilityRange")[0, 0] * scale
        exponential = self._nodes[node].strings["fogType"] == "EXPONENTIAL"
        return Fog(state.value(node, "color")[0], distance, exponential) if distance > 0 else None

    def navigation(self, pose: SkeletonPose, state: AnimationState) -> Navigation:
        if (node := self._bound_node("NavigationInfo", state)) is None:
            return Navigation()
        scale = float(_max_scale(pose.matrices(0, 0)))  # Of the root bone, in the first body.
        speed, limit = (state.value(node, name)[0, 0] for name in ("speed", "visibilityLimit"))
        return Navigation(
            headlight=bool(state.value(node, "headlight")[0, 0]),
            speed=speed * scale if speed > 0 and speed != 1 else None,  # 1 is VRML's default.
            flying=self._nodes[node].strings["type"].startswith("FLY"),
            visibility=limit * scale if limit > 0 else np.inf,
        )

    def viewpoints(self, pose: SkeletonPose, state: AnimationState) -> Iterator[Viewpoint]:
        """Yields the first body's viewpoints, but for any that a transform has flattened."""
        if (group := self.kinds.get("Viewpoint")) is None:
            return
        bound = self._bound_node("Viewpoint", state)
        names = "position", "orientation", "fieldOfView"
        positions, orientations, angles = (state.values(group.nodes, name)[:, 0] for name in names)
        local = transforms.matrices(positions, orientations, np.ones_like(positions))
        world = local @ group.world_transforms(pose)[0][:, 0]
        forwards = unit(-world[:, 2, :3])
        rights = unit(np.cross(forwards, world[:, 1, :3]))
        axes = np.stack([rights, np.cross(rights, forwards), forwards], axis=1)
        for index in np.flatnonzero(rights.any(axis=1)).tolist():
            node, fov = group.nodes[index], float(angles[index, 0].clip(0.01, 3))  # Within (0, pi).
            description = self._nodes[node].strings["description"]
            yield Viewpoint(node, description, world[index, 3, :3], axes[index], fov, node == bound)

    def _bound_node(self, kind: str, state: AnimationState) -> str | None:
        """Returns the node of a bindable kind that is now in force, which VRML calls bound."""
        if kind not in self.kinds:
            return None
        nodes, first = self.kinds[kind].nodes, self._rig.bound.get(kind)
        return state.fields.bound(nodes, first if first in nodes else None, state.states[0])


def _max_scale(matrices: Floats) -> Floats:
    """Returns the length of each matrix's longest axis."""
    longest: Floats = np.linalg.norm(matrices[..., :3, :3], axis=-1).max(axis=-1)
    return longest


def _lights(kind: str, group: _NodeGroup, pose: SkeletonPose, state: AnimationState) -> Floats:
    """Returns a row of the light array for each of the group's lights that is on, in each body.

    A model's scale stretches a light's range, and so divides its constant, linear and quadratic
    attenuation by the scale's powers 0, 1 and 2. A spot's beam is kept just inside its cut-off
    angle, so that its edge is soft.
    """
    world, visible = group.world_transforms(pose)
    field = partial(state.values, group.nodes)

    def to_world(name: str) -> Floats:
        vectors: Floats = np.einsum("...i,...ij->...j", field(name), world[..., :3, :3])
        return vectors

    lights = lighting.blank_lights(visible.size).reshape(*visible.shape, -1)
    color = to_linear(field("color"))
    lights[..., lighting.COLOR] = color * field("intensity").clip(0)
    lights[..., lighting.AMBIENT] = color * field("ambientIntensity").clip(0, 1) / 2
    if kind != "PointLight":
        lights[..., lighting.DIRECTION] = unit(to_world("direction"))
    if kind != "DirectionalLight":
        scales = np.maximum(_max_scale(world), 1e-12)
        lights[..., lighting.POSITION] = to_world("location") + world[..., 3, :3]
        lights[..., lighting.IS_POSITIONAL] = 1
        lights[..., lighting.RANGE] = np.maximum(field("radius")[..., 0] * scales, 1e-9)
        lights[..., lighting.ATTENUATION] = field("attenuation") / scales[..., None] ** (0, 1, 2)
    if kind == "SpotLight":
        outer = field("cutOffAngle")[..., 0].clip(0, np.pi / 2)
        lights[..., lighting.COS_OUTER] = np.cos(outer)
        lights[..., lighting.COS_INNER] = np.cos(field("beamWidth")[..., 0].clip(0, outer * 0.97))
    has_direction = (kind == "PointLight") | lights[..., lighting.DIRECTION].any(axis=-1)
    lit: Floats = lights[visible & has_direction & (field("on")[..., 0] != 0)]
    return lit

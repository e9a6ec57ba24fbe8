"""What a model brings to a scene besides its figures: lamps, sky, fog, viewpoints and regions."""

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


class _NodeGroup(NamedTuple):
    """The fixtures of one kind of node."""

    nodes: tuple[str, ...]
    bones: Indices
    offsets: Floats

    def world_transforms(self, pose: SkeletonPose) -> tuple[Floats, Bools]:
        """fixtures x bodies, of each"""
        return self.offsets[:, None] @ pose.matrices(self.bones), pose.visible[self.bones]


class EnvironmentNodes:
    """Bindable nodes are the first body's alone: a world has one sky."""

    def __init__(self, rig: Rig, skeleton: Skeleton) -> None:
        self._rig = rig
        seated = defaultdict(list)
        for joint, place, node in rig.placed_nodes:
            if seat := skeleton.attachment(joint, place):
                seated[rig.behaviour.nodes[node].kind].append((node, *seat))
        self.kinds: dict[str, _NodeGroup] = {}
        for kind, fixtures in seated.items():
            nodes, bones, places = zip(*fixtures, strict=True)
            self.kinds[kind] = _NodeGroup(nodes, np.array(bones), np.stack(places))

    def need_pose(self, *, is_scenery: bool) -> bool:
        """Exporters leave a viewpoint and a light in most files, and a herd must not pay for it."""
        return any(
            is_scenery or kind in ("PointLight", "SpotLight", *REGION_SENSORS)
            for kind in self.kinds
        )

    def lights(
        self, pose: SkeletonPose, animation: AnimationState, *, is_scenery: bool
    ) -> Iterator[Floats]:
        """A DirectionalLight would light the whole world, so only the scenery's is taken."""
        for kind in ("PointLight", "SpotLight", *["DirectionalLight"] * is_scenery):
            if kind in self.kinds:
                yield _lights(kind, self.kinds[kind], pose, animation)

    def sensor_volumes(
        self,
        pose: SkeletonPose,
        animation: AnimationState,
        sensor: Callable[[str, int, Floats], SensorInstance],
    ) -> Iterator[SensorVolumes]:
        for kind_name in (each for each in REGION_SENSORS if each in self.kinds):
            kind = self.kinds[kind_name]
            for node, frames, shown in zip(kind.nodes, *kind.world_transforms(pose), strict=True):
                enabled, centres, sizes = (
                    animation.fields.value(node, name)[animation.states]
                    for name in ("enabled", "center", "size")
                )
                bodies = np.flatnonzero(shown & (enabled[:, 0] != 0) & (sizes > 0).all(axis=1))
                boxes = transforms.matrices(centres, np.zeros((len(sizes), 4)), sizes / 2) @ frames
                yield SensorVolumes(
                    kind_name, boxes[bodies], bodies, frames[bodies], partial(sensor, node)
                )

    def sky(self, animation: AnimationState) -> Sky | None:
        return self._rig.skies.get(self._bound_node("Background", animation) or "")

    def fog(self, pose: SkeletonPose, animation: AnimationState) -> Fog | None:
        if (node := self._bound_node("Fog", animation)) is None:
            return None
        (reach,), color = (
            _first_body_value(animation, node, n) for n in ("visibilityRange", "color")
        )
        reach *= _max_scale(self._world_transform("Fog", node, pose))
        exponential = self._rig.behaviour.nodes[node].strings["fogType"] == "EXPONENTIAL"
        return Fog(color, reach, exponential) if reach > 0 else None

    def navigation(self, pose: SkeletonPose, animation: AnimationState) -> Navigation:
        if (node := self._bound_node("NavigationInfo", animation)) is None:
            return Navigation()
        scale = float(_max_scale(pose.matrices(0, 0)))
        (headlight,), (speed,), (limit,) = (
            _first_body_value(animation, node, name)
            for name in ("headlight", "speed", "visibilityLimit")
        )
        return Navigation(
            headlight=bool(headlight),
            speed=speed * scale if speed > 0 and speed != 1 else None,  # 1 is the default.
            flying=self._rig.behaviour.nodes[node].strings["type"].startswith("FLY"),
            visibility=limit * scale if limit > 0 else np.inf,
        )

    def viewpoints(self, pose: SkeletonPose, animation: AnimationState) -> Iterator[Viewpoint]:
        if (kind := self.kinds.get("Viewpoint")) is None:
            return
        bound, frames = (
            self._bound_node("Viewpoint", animation),
            kind.world_transforms(pose)[0][:, 0],
        )
        positions, turns, fields = (
            animation.per_body(animation.fields.stack(kind.nodes, name))[:, 0]
            for name in ("position", "orientation", "fieldOfView")
        )
        own = transforms.matrices(positions, turns, np.ones_like(positions)) @ frames
        forwards = unit(-own[:, 2, :3])
        rights = unit(np.cross(forwards, own[:, 1, :3]))
        axes = np.stack([rights, np.cross(rights, forwards), forwards], axis=1)
        for number in np.flatnonzero(rights.any(axis=1)).tolist():
            node, field = kind.nodes[number], float(fields[number, 0].clip(0.01, 3))
            description = self._rig.behaviour.nodes[node].strings["description"]
            yield Viewpoint(
                node, description, own[number, 3, :3], axes[number], field, node == bound
            )

    def _bound_node(self, kind: str, animation: AnimationState) -> str | None:
        if kind not in self.kinds:
            return None
        nodes, first = self.kinds[kind].nodes, self._rig.bound.get(kind)
        return animation.fields.bound(nodes, first if first in nodes else None, animation.states[0])

    def _world_transform(self, kind: str, node: str, pose: SkeletonPose) -> Floats:
        fixtures = self.kinds[kind]
        number = fixtures.nodes.index(node)
        frame: Floats = fixtures.offsets[number] @ pose.matrices(fixtures.bones[number], 0)
        return frame


def _first_body_value(animation: AnimationState, node: str, name: str) -> Floats:
    value: Floats = animation.fields.value(node, name)[animation.states[0]]
    return value


def _max_scale(frames: Floats) -> Floats:
    """The longest of each frame's axes."""
    longest: Floats = np.linalg.norm(frames[..., :3, :3], axis=-1).max(axis=-1)
    return longest


def _lights(
    kind: str, fixtures: _NodeGroup, pose: SkeletonPose, animation: AnimationState
) -> Floats:
    frames, shown = fixtures.world_transforms(pose)

    def field(name: str) -> Floats:
        return animation.per_body(animation.fields.stack(fixtures.nodes, name))

    def outward(name: str) -> Floats:
        vectors: Floats = np.einsum("...i,...ij->...j", field(name), frames[..., :3, :3])
        return vectors

    lights = lighting.blank_lights(shown.size).reshape(*shown.shape, -1)
    color = to_linear(field("color"))
    lights[..., lighting.COLOR] = color * field("intensity").clip(0)
    lights[..., lighting.AMBIENT] = color * field("ambientIntensity").clip(0, 1) / 2
    if kind != "PointLight":
        lights[..., lighting.DIRECTION] = unit(outward("direction"))
    if kind != "DirectionalLight":
        scales = np.maximum(_max_scale(frames), 1e-12)
        lights[..., lighting.POSITION] = outward("location") + frames[..., 3, :3]
        lights[..., lighting.IS_POSITIONAL] = 1
        lights[..., lighting.RANGE] = np.maximum(field("radius")[..., 0] * scales, 1e-9)
        lights[..., lighting.ATTENUATION] = field("attenuation") / scales[..., None] ** (0, 1, 2)
    if kind == "SpotLight":
        outer = field("cutOffAngle")[..., 0].clip(0, np.pi / 2)
        lights[..., lighting.COS_OUTER] = np.cos(outer)
        lights[..., lighting.COS_INNER] = np.cos(field("beamWidth")[..., 0].clip(0, outer * 0.97))
    aimed = (kind == "PointLight") | lights[..., lighting.DIRECTION].any(axis=-1)
    lit: Floats = lights[shown & aimed & (field("on")[..., 0] != 0)]
    return lit

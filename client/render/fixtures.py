"""What a model brings to a scene besides its figures: lamps, sky, fog, viewpoints and regions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from oris.client.render import lighting
from oris.client.render.arrays import Flags, Floats, Indices, to_linear
from oris.client.render.scene import Fog, Navigation, Region, Viewpoint
from oris.client.render.skeleton import Occasion, Pose, Skeleton
from oris.client.render.troupe import Sensor
from oris.scene import transforms
from oris.scene.mesh import Sky
from oris.scene.rig import Rig
from oris.scene.sensors import REGIONS
from oris.scene.transforms import unit


class _Kind(NamedTuple):
    """The fixtures of one kind of node."""

    nodes: tuple[str, ...]
    bones: Indices
    places: Floats

    def frames(self, pose: Pose) -> tuple[Floats, Flags]:
        """fixtures x bodies, of each"""
        return self.places[:, None] @ pose.matrices(self.bones), pose.shown[self.bones]


class Fixtures:
    """Bindable nodes are the first body's alone: a world has one sky."""

    def __init__(self, rig: Rig, skeleton: Skeleton) -> None:
        self._rig = rig
        seated = defaultdict(list)
        for joint, place, node in rig.fixtures:
            if seat := skeleton.seat(joint, place):
                seated[rig.behaviour.actors[node].kind].append((node, *seat))
        self.kinds: dict[str, _Kind] = {}
        for kind, fixtures in seated.items():
            nodes, bones, places = zip(*fixtures, strict=True)
            self.kinds[kind] = _Kind(nodes, np.array(bones), np.stack(places))

    def need_a_pose(self, *, of_world: bool) -> bool:
        """Exporters leave a viewpoint and a light in most files, and a herd must not pay for it."""
        return any(of_world or kind in ("PointLight", "SpotLight", *REGIONS) for kind in self.kinds)

    def lamps(self, pose: Pose, occasion: Occasion, *, of_world: bool) -> Iterator[Floats]:
        """A DirectionalLight would light the whole world, so only the scenery's is taken."""
        for kind in ("PointLight", "SpotLight", *["DirectionalLight"] * of_world):
            if kind in self.kinds:
                yield _lamps(kind, self.kinds[kind], pose, occasion)

    def regions(
        self, pose: Pose, occasion: Occasion, sensor: Callable[[str, int, Floats], Sensor]
    ) -> Iterator[Region]:
        for kind_name in (each for each in REGIONS if each in self.kinds):
            kind = self.kinds[kind_name]
            for node, frames, shown in zip(kind.nodes, *kind.frames(pose), strict=True):
                enabled, centres, sizes = (
                    occasion.fields.value(node, name)[occasion.states]
                    for name in ("enabled", "center", "size")
                )
                bodies = np.flatnonzero(shown & (enabled[:, 0] != 0) & (sizes > 0).all(axis=1))
                boxes = transforms.matrices(centres, np.zeros((len(sizes), 4)), sizes / 2) @ frames
                yield Region(
                    kind_name, boxes[bodies], bodies, frames[bodies], partial(sensor, node)
                )

    def sky(self, occasion: Occasion) -> Sky | None:
        return self._rig.skies.get(self._bound("Background", occasion) or "")

    def fog(self, pose: Pose, occasion: Occasion) -> Fog | None:
        if (node := self._bound("Fog", occasion)) is None:
            return None
        (reach,), color = (_first(occasion, node, n) for n in ("visibilityRange", "color"))
        reach *= _scale(self._frame("Fog", node, pose))
        exponential = self._rig.behaviour.actors[node].texts["fogType"] == "EXPONENTIAL"
        return Fog(color, reach, exponential) if reach > 0 else None

    def navigation(self, pose: Pose, occasion: Occasion) -> Navigation:
        if (node := self._bound("NavigationInfo", occasion)) is None:
            return Navigation()
        scale = float(_scale(pose.matrices(0, 0)))
        (headlight,), (speed,), (limit,) = (
            _first(occasion, node, name) for name in ("headlight", "speed", "visibilityLimit")
        )
        return Navigation(
            headlight=bool(headlight),
            speed=speed * scale if speed > 0 and speed != 1 else None,  # 1 is the default.
            flying=self._rig.behaviour.actors[node].texts["type"].startswith("FLY"),
            visibility=limit * scale if limit > 0 else np.inf,
        )

    def viewpoints(self, pose: Pose, occasion: Occasion) -> Iterator[Viewpoint]:
        if (kind := self.kinds.get("Viewpoint")) is None:
            return
        bound, frames = self._bound("Viewpoint", occasion), kind.frames(pose)[0][:, 0]
        positions, turns, fields = (
            occasion.each(occasion.fields.stack(kind.nodes, name))[:, 0]
            for name in ("position", "orientation", "fieldOfView")
        )
        own = transforms.matrices(positions, turns, np.ones_like(positions)) @ frames
        forwards = unit(-own[:, 2, :3])
        rights = unit(np.cross(forwards, own[:, 1, :3]))
        axes = np.stack([rights, np.cross(rights, forwards), forwards], axis=1)
        for number in np.flatnonzero(rights.any(axis=1)).tolist():
            node, field = kind.nodes[number], float(fields[number, 0].clip(0.01, 3))
            description = self._rig.behaviour.actors[node].texts["description"]
            yield Viewpoint(
                node, description, own[number, 3, :3], axes[number], field, node == bound
            )

    def _bound(self, kind: str, occasion: Occasion) -> str | None:
        if kind not in self.kinds:
            return None
        nodes, first = self.kinds[kind].nodes, self._rig.bound.get(kind)
        return occasion.fields.bound(nodes, first if first in nodes else None, occasion.states[0])

    def _frame(self, kind: str, node: str, pose: Pose) -> Floats:
        fixtures = self.kinds[kind]
        number = fixtures.nodes.index(node)
        frame: Floats = fixtures.places[number] @ pose.matrices(fixtures.bones[number], 0)
        return frame


def _first(occasion: Occasion, node: str, name: str) -> Floats:
    value: Floats = occasion.fields.value(node, name)[occasion.states[0]]
    return value


def _scale(frames: Floats) -> Floats:
    """The longest of each frame's axes."""
    longest: Floats = np.linalg.norm(frames[..., :3, :3], axis=-1).max(axis=-1)
    return longest


def _lamps(kind: str, fixtures: _Kind, pose: Pose, occasion: Occasion) -> Floats:
    frames, shown = fixtures.frames(pose)

    def field(name: str) -> Floats:
        return occasion.each(occasion.fields.stack(fixtures.nodes, name))

    def outward(name: str) -> Floats:
        vectors: Floats = np.einsum("...i,...ij->...j", field(name), frames[..., :3, :3])
        return vectors

    lamps = lighting.no_lamps(shown.size).reshape(*shown.shape, -1)
    color = to_linear(field("color"))
    lamps[..., lighting.LIGHT] = color * field("intensity").clip(0)
    lamps[..., lighting.AMBIENT] = color * field("ambientIntensity").clip(0, 1) / 2
    if kind != "PointLight":
        lamps[..., lighting.AIM] = unit(outward("direction"))
    if kind != "DirectionalLight":
        scales = np.maximum(_scale(frames), 1e-12)
        lamps[..., lighting.PLACE] = outward("location") + frames[..., 3, :3]
        lamps[..., lighting.PLACED] = 1
        lamps[..., lighting.REACH] = np.maximum(field("radius")[..., 0] * scales, 1e-9)
        lamps[..., lighting.ATTENUATION] = field("attenuation") / scales[..., None] ** (0, 1, 2)
    if kind == "SpotLight":
        outer = field("cutOffAngle")[..., 0].clip(0, np.pi / 2)
        lamps[..., lighting.COS_OUTER] = np.cos(outer)
        lamps[..., lighting.COS_INNER] = np.cos(field("beamWidth")[..., 0].clip(0, outer * 0.97))
    aimed = (kind == "PointLight") | lamps[..., lighting.AIM].any(axis=-1)
    lit: Floats = lamps[shown & aimed & (field("on")[..., 0] != 0)]
    return lit

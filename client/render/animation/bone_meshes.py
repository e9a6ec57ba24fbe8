"""Bakes the pieces of a rig into figures: one for each set that moves and changes as one."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oris.client.render.animation.skeleton import AnimationState, Skeleton
from oris.client.render.arrays import Floats, Floats32, Indices
from oris.client.render.scene import instances
from oris.client.render.scene.mesh import BakedMesh, bake, bake_morph
from oris.scene.colors import WHITE
from oris.scene.mesh import ModelPiece
from oris.scene.rig import AppearanceNodes, Morph, Rig

_NOT_ANIMATED = AppearanceNodes()


@dataclass(frozen=True, eq=False)
class BoneMesh:
    """A figure, on each of the bones that have the same pieces: a wood of billboards is one."""

    mesh: BakedMesh
    bones: Indices
    offset: Floats | None  # In the bone's frame, if that could not be baked in.
    appearance: AppearanceNodes  # Only what can change.
    has_sensors: bool

    @property
    def has_animated_appearance(self) -> bool:
        return self.appearance != _NOT_ANIMATED

    def animate_appearance(
        self, colors: Floats32, extras: Floats32, animation: AnimationState
    ) -> None:
        """Applies its material's and its texture's fields to the rows of each body."""
        dress, fields = self.appearance, animation.fields

        def value(node: str, name: str) -> Floats:
            return fields.value(node, name).take(animation.states, axis=0)

        def frame(morph: Morph) -> Floats:
            numbers = value(morph.node, morph.field)[:, 0]
            return np.interp(numbers, morph.numbers, np.arange(len(morph.numbers)))

        if dress.material is not None:
            if dress.color_field is not None:
                colors[:, :3] *= value(dress.material, dress.color_field).clip(0, 1)
            if dress.fades:
                colors[:, 3:] *= 1 - value(dress.material, "transparency").clip(0, 1)
            if dress.color_field != "emissiveColor":
                extras[:, instances.EMISSIVE] = value(dress.material, "emissiveColor").clip(0, 1)
        if (node := dress.texture_transform) is not None:
            angles, centres = value(node, "rotation")[:, 0], value(node, "center")
            cos, sin = np.cos(angles), np.sin(angles)
            turns = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
            matrices = turns * value(node, "scale")[:, None]
            moved = np.einsum("ni,nij->nj", value(node, "translation") + centres, matrices)
            extras[:, instances.UV_MATRIX] = matrices.reshape(-1, 4)
            extras[:, instances.UV_OFFSET] = moved - centres
        if dress.movie is not None:
            shares = fields.fraction(dress.movie)[animation.states]
            backwards = value(dress.movie, "speed")[:, 0] < 0
            extras[:, instances.VIDEO_PROGRESS] = np.where(backwards, 1 - shares, shares)
        if dress.positions or dress.normals:
            extras[:, instances.POSITION_FRAME] = frame(dress.positions) if dress.positions else 0
            extras[:, instances.NORMAL_FRAME] = (
                len(dress.positions.frames) if dress.positions else 1
            )
            extras[:, instances.NORMAL_FRAME] += frame(dress.normals) if dress.normals else 0


class BoneMeshSpec(NamedTuple):
    """A limb before it is baked."""

    pieces: list[ModelPiece]
    appearance: AppearanceNodes
    has_sensors: bool
    bones: list[int]


def group_by_bone(
    rig: Rig, skeleton: Skeleton, dynamic_nodes: Set[str]
) -> dict[Hashable, BoneMeshSpec]:
    """By their contents, so that one which was baked before need not be again."""
    pieces: dict[tuple[int, AppearanceNodes, int], list[ModelPiece]] = defaultdict(list)
    for number, (joint, piece, dress) in enumerate(rig.pieces):
        if seat := skeleton.attachment(joint, piece.transform):
            dress = _dynamic_only(dress, dynamic_nodes)
            alone = number if dress.positions or dress.normals else -1
            pieces[seat[0], dress._replace(untransformed=None), alone].append(
                _without_animated_fields(piece, dress, seat[1])
            )

    found: dict[Hashable, BoneMeshSpec] = {}
    for (bone, dress, _), group in pieces.items():
        has_sensors = bool(skeleton.sensor_groups(bone))
        contents = ((each.mesh, each.material, each.transform.tobytes()) for each in group)
        key = dress, has_sensors, *contents
        found.setdefault(key, BoneMeshSpec(group, dress, has_sensors, [])).bones.append(bone)
    return found


def bake_bone_mesh(pattern: BoneMeshSpec, baked: BoneMesh | None) -> BoneMesh:
    pieces, dress, has_sensors, bones = pattern
    if baked is not None:
        return replace(baked, bones=np.array(bones))
    if not (dress.positions or dress.normals):
        return BoneMesh(bake(pieces), np.array(bones), None, dress, has_sensors)
    mesh, material = pieces[0].mesh, pieces[0].material
    positions = dress.positions.frames if dress.positions else mesh.positions[None]
    own_normals = np.zeros_like(mesh.positions) if mesh.normals is None else mesh.normals
    normals = dress.normals.frames if dress.normals else own_normals[None]
    figure = bake_morph(mesh, material, positions, normals)
    return BoneMesh(figure, np.array(bones), pieces[0].transform, dress, has_sensors)


def _dynamic_only(dress: AppearanceNodes, dynamic_nodes: Set[str]) -> AppearanceNodes:
    if dress.material is not None and dress.material not in dynamic_nodes:
        dress = dress._replace(material=None, color_field=None, fades=False)
    if dress.untransformed is not None and dress.texture_transform not in dynamic_nodes:
        dress = dress._replace(texture_transform=None, untransformed=None)
    return dress


def _without_animated_fields(
    piece: ModelPiece, dress: AppearanceNodes, place: Floats
) -> ModelPiece:
    """Without what each instance will bring."""
    material = piece.material
    if dress.material is not None:
        material = replace(
            material,
            diffuse=WHITE if dress.color_field else material.diffuse,
            opacity=1.0 if dress.fades else material.opacity,
            emissive=(0.0, 0.0, 0.0),
        )
    return ModelPiece(dress.untransformed or piece.mesh, material, place)

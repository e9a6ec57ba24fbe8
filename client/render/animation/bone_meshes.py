"""This module bakes a rig's pieces into meshes, one for each set that moves and changes as one."""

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
    """A bone mesh is a baked mesh with the bones that carry it.

    Bones with the same pieces share one, so a forest of billboards takes one draw call.
    """

    mesh: BakedMesh
    bones: Indices
    offset: Floats | None  # The mesh's transform on its bone, if that could not be baked in.
    appearance: AppearanceNodes  # Only those of the mesh's appearance nodes that can change.
    has_sensors: bool  # Whether pointing at the mesh can operate a sensor.

    @property
    def has_animated_appearance(self) -> bool:
        return self.appearance != _NOT_ANIMATED

    def animate_appearance(self, colors: Floats32, extras: Floats32, state: AnimationState) -> None:
        """Writes the material, texture and morph fields into each body's colour and extras.

        A morph's frames of normals are stored after its frames of positions, as in `bake_morph`.
        """
        nodes, value = self.appearance, state.value

        def frame(morph: Morph | None) -> Floats | float:
            """Returns each body's frame number. Its fraction blends in the frame after."""
            if morph is None:
                return 0.0
            numbers = value(morph.node, morph.field)[:, 0]
            return np.interp(numbers, morph.numbers, np.arange(len(morph.numbers)))

        if nodes.material is not None:
            if nodes.color_field is not None:
                colors[:, :3] *= value(nodes.material, nodes.color_field).clip(0, 1)
            if nodes.fades:
                colors[:, 3:] *= 1 - value(nodes.material, "transparency").clip(0, 1)
            if nodes.color_field != "emissiveColor":
                extras[:, instances.EMISSIVE] = value(nodes.material, "emissiveColor").clip(0, 1)
        if (node := nodes.texture_transform) is not None:
            angles, centres = value(node, "rotation")[:, 0], value(node, "center")
            cos, sin = np.cos(angles), np.sin(angles)
            rotations = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
            matrices = rotations * value(node, "scale")[:, None]
            moved = np.einsum("ni,nij->nj", value(node, "translation") + centres, matrices)
            extras[:, instances.UV_MATRIX] = matrices.reshape(-1, 4)
            extras[:, instances.UV_OFFSET] = moved - centres
        if nodes.movie is not None:
            progress = state.fields.fraction(nodes.movie)[state.states]
            backwards = value(nodes.movie, "speed")[:, 0] < 0
            extras[:, instances.VIDEO_PROGRESS] = np.where(backwards, 1 - progress, progress)
        if nodes.positions or nodes.normals:
            first_normal = len(nodes.positions.frames) if nodes.positions else 1
            extras[:, instances.POSITION_FRAME] = frame(nodes.positions)
            extras[:, instances.NORMAL_FRAME] = first_normal + frame(nodes.normals)


class BoneMeshSpec(NamedTuple):
    """A bone mesh spec holds the pieces of a `BoneMesh` before they are baked."""

    pieces: list[ModelPiece]
    appearance: AppearanceNodes
    has_sensors: bool
    bones: list[int]


def group_by_bone(rig: Rig, skeleton: Skeleton, dynamic: Set[str]) -> dict[Hashable, BoneMeshSpec]:
    """Groups the pieces that share a bone and the nodes that animate their appearance.

    `dynamic` has the nodes that can change. A group's key is its contents, so that bones with the
    same pieces share a group, and a rebuilt model finds its earlier bakes.
    """
    groups: dict[tuple[int, AppearanceNodes, int], list[ModelPiece]] = defaultdict(list)
    for index, (joint, piece, appearance) in enumerate(rig.pieces):
        if attachment := skeleton.attachment(joint, piece.transform):
            (bone, offset), nodes = attachment, _dynamic_only(appearance, dynamic)
            morph_index = index if nodes.positions or nodes.normals else -1  # Morphs never merge.
            group = groups[bone, nodes._replace(untransformed=None), morph_index]
            group.append(_without_animated_fields(piece, nodes, offset))

    specs: dict[Hashable, BoneMeshSpec] = {}
    for (bone, nodes, _), pieces in groups.items():
        has_sensors = bool(skeleton.sensor_groups(bone))
        contents = ((each.mesh, each.material, each.transform.tobytes()) for each in pieces)
        key = nodes, has_sensors, *contents
        specs.setdefault(key, BoneMeshSpec(pieces, nodes, has_sensors, [])).bones.append(bone)
    return specs


def bake_bone_mesh(spec: BoneMeshSpec, earlier: BoneMesh | None) -> BoneMesh:
    """Bakes a spec, or reuses the mesh of an earlier bake of the same pieces."""
    pieces, nodes, has_sensors, bones = spec
    if earlier is not None:
        return replace(earlier, bones=np.array(bones))
    if not (nodes.positions or nodes.normals):
        return BoneMesh(bake(pieces), np.array(bones), None, nodes, has_sensors)
    mesh, material = pieces[0].mesh, pieces[0].material
    positions = nodes.positions.frames if nodes.positions else mesh.positions[None]
    own_normals = np.zeros_like(mesh.positions) if mesh.normals is None else mesh.normals
    normals = nodes.normals.frames if nodes.normals else own_normals[None]
    baked = bake_morph(mesh, material, positions, normals)
    return BoneMesh(baked, np.array(bones), pieces[0].transform, nodes, has_sensors)


def _dynamic_only(nodes: AppearanceNodes, dynamic: Set[str]) -> AppearanceNodes:
    """Returns the nodes without a material or a texture transform that never changes."""
    if nodes.material is not None and nodes.material not in dynamic:
        nodes = nodes._replace(material=None, color_field=None, fades=False)
    if nodes.untransformed is not None and nodes.texture_transform not in dynamic:
        nodes = nodes._replace(texture_transform=None, untransformed=None)
    return nodes


def _without_animated_fields(piece: ModelPiece, nodes: AppearanceNodes, at: Floats) -> ModelPiece:
    """Returns the piece at an offset, with neutral values where each instance brings its own."""
    material = piece.material
    if nodes.material is not None:
        diffuse = WHITE if nodes.color_field else material.diffuse
        opacity = 1.0 if nodes.fades else material.opacity
        material = replace(material, diffuse=diffuse, opacity=opacity, emissive=(0.0, 0.0, 0.0))
    return ModelPiece(nodes.untransformed or piece.mesh, material, at)

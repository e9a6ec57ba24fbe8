"""Bakes the pieces of a rig into figures: one for each set that moves and changes as one."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oris.client.render import troupe
from oris.client.render.arrays import Floats, Indices, Singles
from oris.client.render.figure import Figure, bake, bake_morph
from oris.client.render.skeleton import Occasion, Skeleton
from oris.scene.colors import WHITE
from oris.scene.mesh import Piece
from oris.scene.rig import Dress, Morph, Rig

_STILL = Dress()


@dataclass(frozen=True, eq=False)
class Limb:
    """A figure, on each of the bones that have the same pieces: a wood of billboards is one."""

    figure: Figure
    bones: Indices
    place: Floats | None  # In the bone's frame, if that could not be baked in.
    dress: Dress  # Only what can change.
    has_sensors: bool

    @property
    def changes_looks(self) -> bool:
        return self.dress != _STILL

    def restyle(self, colors: Singles, extras: Singles, occasion: Occasion) -> None:
        """Applies its material's and its texture's fields to the rows of each body."""
        dress, fields = self.dress, occasion.fields

        def value(node: str, name: str) -> Floats:
            return fields.value(node, name).take(occasion.states, axis=0)

        def frame(morph: Morph) -> Floats:
            numbers = value(morph.node, morph.field)[:, 0]
            return np.interp(numbers, morph.numbers, np.arange(len(morph.numbers)))

        if dress.material is not None:
            if dress.color_field is not None:
                colors[:, :3] *= value(dress.material, dress.color_field).clip(0, 1)
            if dress.fades:
                colors[:, 3:] *= 1 - value(dress.material, "transparency").clip(0, 1)
            if dress.color_field != "emissiveColor":
                extras[:, troupe.EMISSIVE] = value(dress.material, "emissiveColor").clip(0, 1)
        if (node := dress.texture_transform) is not None:
            angles, centres = value(node, "rotation")[:, 0], value(node, "center")
            cos, sin = np.cos(angles), np.sin(angles)
            turns = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
            matrices = turns * value(node, "scale")[:, None]
            moved = np.einsum("ni,nij->nj", value(node, "translation") + centres, matrices)
            extras[:, troupe.UV_MATRIX] = matrices.reshape(-1, 4)
            extras[:, troupe.UV_OFFSET] = moved - centres
        if dress.movie is not None:
            shares = fields.fraction(dress.movie)[occasion.states]
            backwards = value(dress.movie, "speed")[:, 0] < 0
            extras[:, troupe.FILM_SHARE] = np.where(backwards, 1 - shares, shares)
        if dress.positions or dress.normals:
            extras[:, troupe.POSITION_FRAME] = frame(dress.positions) if dress.positions else 0
            extras[:, troupe.NORMAL_FRAME] = len(dress.positions.frames) if dress.positions else 1
            extras[:, troupe.NORMAL_FRAME] += frame(dress.normals) if dress.normals else 0


class Pattern(NamedTuple):
    """A limb before it is baked."""

    pieces: list[Piece]
    dress: Dress
    has_sensors: bool
    bones: list[int]


def patterns(rig: Rig, skeleton: Skeleton, loose: Set[str]) -> dict[Hashable, Pattern]:
    """By their contents, so that one which was baked before need not be again."""
    pieces: dict[tuple[int, Dress, int], list[Piece]] = defaultdict(list)
    for number, (joint, piece, dress) in enumerate(rig.mounts):
        if seat := skeleton.seat(joint, piece.transform):
            dress = _changeable(dress, loose)
            alone = number if dress.positions or dress.normals else -1
            pieces[seat[0], dress._replace(untransformed=None), alone].append(
                _undressed(piece, dress, seat[1])
            )

    found: dict[Hashable, Pattern] = {}
    for (bone, dress, _), group in pieces.items():
        has_sensors = bool(skeleton.handles(bone))
        contents = ((each.mesh, each.material, each.transform.tobytes()) for each in group)
        key = dress, has_sensors, *contents
        found.setdefault(key, Pattern(group, dress, has_sensors, [])).bones.append(bone)
    return found


def limb_of(pattern: Pattern, baked: Limb | None) -> Limb:
    pieces, dress, has_sensors, bones = pattern
    if baked is not None:
        return replace(baked, bones=np.array(bones))
    if not (dress.positions or dress.normals):
        return Limb(bake(pieces), np.array(bones), None, dress, has_sensors)
    mesh, material = pieces[0].mesh, pieces[0].material
    positions = dress.positions.frames if dress.positions else mesh.positions[None]
    own_normals = np.zeros_like(mesh.positions) if mesh.normals is None else mesh.normals
    normals = dress.normals.frames if dress.normals else own_normals[None]
    figure = bake_morph(mesh, material, positions, normals)
    return Limb(figure, np.array(bones), pieces[0].transform, dress, has_sensors)


def _changeable(dress: Dress, loose: Set[str]) -> Dress:
    if dress.material is not None and dress.material not in loose:
        dress = dress._replace(material=None, color_field=None, fades=False)
    if dress.untransformed is not None and dress.texture_transform not in loose:
        dress = dress._replace(texture_transform=None, untransformed=None)
    return dress


def _undressed(piece: Piece, dress: Dress, place: Floats) -> Piece:
    """Without what each instance will bring."""
    material = piece.material
    if dress.material is not None:
        material = replace(
            material,
            diffuse=WHITE if dress.color_field else material.diffuse,
            opacity=1.0 if dress.fades else material.opacity,
            emissive=(0.0, 0.0, 0.0),
        )
    return Piece(dress.untransformed or piece.mesh, material, place)

"""This module bakes meshes: it transforms pieces that move as one, and merges them by material."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from oris.client.render.arrays import Floats, Floats32, clamp
from oris.client.render.scene.raycast import RayAccelerator
from oris.scene.mesh import Material, Mesh, ModelPiece, PbrMaterial, Rgb, Texture
from oris.scene.transforms import unit

AlphaMode = Literal["opaque", "cutout", "blended"]

POSITION, NORMAL, UV, COLOR = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 12)
_HULL_DIRECTIONS = 160  # A hull keeps the farthest vertex in each of this many directions.
_MAX_VERTEX_COORDINATE = 1e12  # This is generous, since a model may be in any unit.


@dataclass(frozen=True)
class MaterialKey:
    """A material key is what a draw call's vertices share. Diffuse colour is per vertex."""

    topology: Literal["triangles", "lines", "points"]
    texture: Texture | None
    has_uvs: bool
    emissive: Rgb
    specular: Rgb
    shininess: float
    lit: bool
    double_sided: bool
    alpha_mode: AlphaMode
    pbr: PbrMaterial | None


@dataclass(frozen=True, eq=False)
class Submesh:
    """A submesh is the geometry of a baked mesh that has one material, and takes one draw call."""

    material: MaterialKey
    vertices: Floats32  # The columns are POSITION, NORMAL, UV and COLOR (sRGB and opacity).
    indices: NDArray[np.uint32]
    morph_targets: Floats32 | None = None  # frames x vertices x 3: the positions, then the normals.

    @cached_property
    def triangles(self) -> Floats32:
        """Returns an array of triangles x corners x 3, which is empty for lines and points."""
        corners: Floats32 = self.vertices[:, POSITION][self.indices]
        return corners if self.material.topology == "triangles" else np.empty((0, 3, 3), np.float32)

    @cached_property
    def centroids(self) -> Floats32:
        centroids: Floats32 = self.triangles.mean(axis=1)
        return centroids


@dataclass(frozen=True, eq=False)
class BakedMesh:
    """A baked mesh is rigid geometry that is ready to draw, with its bounds and its LODs."""

    submeshes: tuple[Submesh, ...]
    hull: Floats  # The outermost vertices, which approximate the convex hull.
    centre: Floats
    radius: float  # The radius of the bounding sphere about `centre`.
    lods: tuple[tuple[float, "BakedMesh"], ...] = ()  # Each is used below a radius in pixels.

    @cached_property
    def half_size(self) -> Floats:
        """Returns half the size of the bounding box about `centre`."""
        half_size: Floats = np.abs(self.hull - self.centre).max(axis=0, initial=0)
        return half_size

    @property
    def triangles(self) -> Floats32:
        triangles = (each.triangles for each in self.submeshes)
        return np.concatenate([np.empty((0, 3, 3), np.float32), *triangles])

    @cached_property
    def accelerator(self) -> RayAccelerator:
        return RayAccelerator(self.triangles)

    @cached_property
    def opaque_accelerator(self) -> RayAccelerator:
        opaque = tuple(each for each in self.submeshes if each.material.alpha_mode != "blended")
        return (self if opaque == self.submeshes else replace(self, submeshes=opaque)).accelerator

    def build_accelerators(self) -> tuple[RayAccelerator, RayAccelerator]:
        """Builds both accelerators now, so that the first frame that casts a ray does not stall."""
        return self.accelerator, self.opaque_accelerator

    def with_texture(self, texture: Texture) -> "BakedMesh":
        """Returns a copy with the texture on every submesh that has UVs and no texture."""

        def textured(submesh: Submesh) -> Submesh:
            material = submesh.material
            if material.texture is not None or not material.has_uvs:
                return submesh
            mode = "blended" if material.alpha_mode == "blended" else _alpha_mode(texture)
            return replace(submesh, material=replace(material, texture=texture, alpha_mode=mode))

        lods = tuple((pixels, lod.with_texture(texture)) for pixels, lod in self.lods)
        return replace(self, submeshes=tuple(map(textured, self.submeshes)), lods=lods)


def bake(pieces: Iterable[ModelPiece]) -> BakedMesh:
    """Merges the pieces into one mesh, with a submesh for each material key."""
    # A mesh that is used many times is transformed to all its places at once.
    uses: dict[tuple[Mesh, Material], list[Floats]] = defaultdict(list)
    for piece in pieces:
        if piece.mesh.indices.size:
            uses[piece.mesh, piece.material].append(piece.transform)

    alpha_mode_of = cache(_alpha_mode)
    by_key: dict[MaterialKey, list[Submesh]] = defaultdict(list)
    for (mesh, material), transforms in uses.items():
        key = _material_key(mesh, material, alpha_mode_of(material.texture))
        by_key[key].append(_place_copies(mesh, material, key, np.stack(transforms)))

    submeshes = tuple(map(_merge, by_key.values()))
    if not submeshes:
        return BakedMesh((), np.empty((0, 3)), np.zeros(3), 0.0)
    points = np.concatenate([each.vertices[:, POSITION] for each in submeshes])
    return _with_bounds(submeshes, points.astype(np.float64))


def bake_mesh(mesh: Mesh, material: Material) -> BakedMesh:
    return bake([ModelPiece(mesh, material, np.eye(4))])


def bake_morph(mesh: Mesh, material: Material, positions: Floats32, normals: Floats32) -> BakedMesh:
    """Bakes a mesh whose morph targets are the frames of `positions`, then those of `normals`.

    The last frame is repeated, since the shader always blends a frame with the next.
    """
    (submesh,) = bake_mesh(mesh, material).submeshes
    points = clamp(positions, _MAX_VERTEX_COORDINATE)
    targets = np.concatenate([points, normals, normals[-1:]], dtype=np.float32)
    return _with_bounds((replace(submesh, morph_targets=targets),), points.reshape(-1, 3))


def _with_bounds(submeshes: tuple[Submesh, ...], points: Floats) -> BakedMesh:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max())
    return BakedMesh(submeshes, _approximate_hull(points), centre, radius)


def _material_key(mesh: Mesh, material: Material, texture_mode: AlphaMode) -> MaterialKey:
    has_uvs = mesh.uvs is not None
    lit = material.lit and mesh.normals is not None
    transparent = material.opacity < 1 or (mesh.colors is not None and mesh.colors[:, 3].min() < 1)
    return MaterialKey(
        topology=mesh.kind,
        texture=material.texture if has_uvs else None,
        has_uvs=has_uvs,
        emissive=material.emissive,
        specular=material.specular if lit else (0.0, 0.0, 0.0),
        shininess=material.shininess if lit and any(material.specular) else 0.0,
        lit=lit,
        double_sided=mesh.double_sided,
        alpha_mode="blended" if transparent else texture_mode if has_uvs else "opaque",
        pbr=material.pbr if lit else None,
    )


def _alpha_mode(texture: Texture | None) -> AlphaMode:
    """Chooses alpha testing for leaves and fences, which then need no sorting and cast shadows.

    A texture is a cutout if under a tenth of its pixels are neither nearly clear nor nearly opaque.
    """
    if texture is None:
        return "opaque"
    opacity = (texture.pixels if texture.video is None else texture.video.frames)[..., 3]
    if opacity.min() == 255:
        return "opaque"
    return "cutout" if np.mean((opacity > 8) & (opacity < 247)) < 0.1 else "blended"


def _place_copies(mesh: Mesh, material: Material, key: MaterialKey, transforms: Floats) -> Submesh:
    """Returns one submesh with a copy of the mesh at each transform."""
    linear, origins = transforms[:, :3, :3], transforms[:, None, 3, :3]
    mirrored = np.linalg.det(linear) < 0
    vertices = np.zeros((len(transforms), len(mesh.positions), COLOR.stop), np.float32)
    vertices[..., POSITION] = clamp(mesh.positions @ linear + origins, _MAX_VERTEX_COORDINATE)
    if mesh.normals is not None:
        # Unlike the inverse, the cofactors exist for a transform that flattens.
        cofactors = np.cross(np.roll(linear, -1, axis=1), np.roll(linear, -2, axis=1))
        cofactors[mirrored] *= -1
        vertices[..., NORMAL] = unit(mesh.normals @ cofactors)
    if mesh.uvs is not None:
        vertices[..., UV] = mesh.uvs
    vertices[..., COLOR] = (*material.diffuse, material.opacity)
    if mesh.colors is not None:
        vertices[..., COLOR] *= mesh.colors

    indices = np.where(mirrored[:, None, None], mesh.indices[:, ::-1], mesh.indices)
    indices += np.arange(len(transforms), dtype=np.uint32)[:, None, None] * len(mesh.positions)
    return Submesh(key, np.concatenate(vertices), np.concatenate(indices))


def _merge(submeshes: list[Submesh]) -> Submesh:
    starts = np.cumsum([0, *(len(each.vertices) for each in submeshes[:-1])], dtype=np.uint32)
    vertices = [each.vertices for each in submeshes]
    indices = [each.indices + start for each, start in zip(submeshes, starts, strict=True)]
    return Submesh(submeshes[0].material, np.concatenate(vertices), np.concatenate(indices))


def _approximate_hull(points: Floats) -> Floats:
    """Returns the farthest point along each axis, and each direction of a Fibonacci sphere.

    The directions are taken in chunks of about 2**22 products, to bound the memory.
    """
    heights = np.linspace(-1, 1, _HULL_DIRECTIONS)
    angles = np.arange(_HULL_DIRECTIONS) * np.pi * (3 - np.sqrt(5))  # Steps of the golden angle.
    radii = np.sqrt(1 - heights**2)
    spiral = np.stack([radii * np.cos(angles), heights, radii * np.sin(angles)], axis=1)
    directions = np.concatenate([np.eye(3), -np.eye(3), spiral])
    chunks = np.array_split(directions, 1 + len(points) * len(directions) // 2**22)
    farthest = np.concatenate([np.argmax(chunk @ points.T, axis=1) for chunk in chunks])
    return np.unique(points[farthest], axis=0)

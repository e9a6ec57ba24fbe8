"""Pieces that move as one, made ready to draw: moved into place, and merged by finish."""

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

Topology = Literal["triangles", "lines", "points"]
AlphaMode = Literal["opaque", "cutout", "blended"]

POSITION, NORMAL, UV, COLOR = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 12)
_HULL_DIRECTIONS = 160
_MAX_VERTEX_COORDINATE = 1e12  # Generous, since a model may be in any unit.


@dataclass(frozen=True)
class MaterialKey:
    """What a surface's vertices share. Diffuse colour is not here: each vertex has its own."""

    topology: Topology
    texture: Texture | None
    has_uvs: bool  # Whether the vertices have texture coordinates.
    emissive: Rgb
    specular: Rgb
    shininess: float
    lit: bool
    double_sided: bool
    alpha_mode: AlphaMode
    physical: PbrMaterial | None


@dataclass(frozen=True, eq=False)
class Submesh:
    """One draw call's worth of geometry."""

    material: MaterialKey
    vertices: Floats32  # Columns POSITION, NORMAL, UV and COLOR (sRGB and opacity).
    indices: NDArray[np.uint32]
    morph_targets: Floats32 | None = (
        None  # If it morphs: frames x vertices x 3, of positions and normals.
    )

    @cached_property
    def triangles(self) -> Floats32:
        """Triangles x corners x 3."""
        corners: Floats32 = self.vertices[:, POSITION][self.indices]
        return corners if self.material.topology == "triangles" else np.empty((0, 3, 3), np.float32)

    @cached_property
    def centroids(self) -> Floats32:
        centroids: Floats32 = self.triangles.mean(axis=1)
        return centroids


@dataclass(frozen=True, eq=False)
class BakedMesh:
    submeshes: tuple[Submesh, ...]
    hull: Floats  # Its outermost vertices: nearly its convex hull.
    centre: Floats
    radius: float  # Of the sphere about `centre` that holds it.
    lods: tuple[tuple[float, "BakedMesh"], ...] = ()  # Each will do below a radius in pixels.

    @cached_property
    def half_size(self) -> Floats:
        """Of the box about `centre` that holds it."""
        half_size: Floats = np.abs(self.hull - self.centre).max(axis=0, initial=0)
        return half_size

    @cached_property
    def accelerator(self) -> RayAccelerator:
        return RayAccelerator(self.triangles)

    @cached_property
    def opaque_accelerator(self) -> RayAccelerator:
        """Of what cannot be seen through."""
        opaque = tuple(each for each in self.submeshes if each.material.alpha_mode != "blended")
        return (
            self.accelerator
            if opaque == self.submeshes
            else replace(self, submeshes=opaque).accelerator
        )

    @cached_property
    def triangles(self) -> Floats32:
        corners = (each.triangles for each in self.submeshes)
        return np.concatenate([np.empty((0, 3, 3), np.float32), *corners])

    def build_accelerators(self) -> tuple[RayAccelerator, RayAccelerator]:
        """Does ahead of time what would otherwise hold up the first frame that casts a ray."""
        return self.accelerator, self.opaque_accelerator

    def with_texture(self, texture: Texture) -> "BakedMesh":
        """The figure with the texture on every surface that can take one and has none."""

        def dress(surface: Submesh) -> Submesh:
            finish = surface.material
            if finish.texture is not None or not finish.has_uvs:
                return surface
            coverage = "blended" if finish.alpha_mode == "blended" else _alpha_mode(texture)
            return replace(surface, material=replace(finish, texture=texture, alpha_mode=coverage))

        simpler = tuple((pixels, figure.with_texture(texture)) for pixels, figure in self.lods)
        return replace(self, submeshes=tuple(map(dress, self.submeshes)), lods=simpler)


def bake(pieces: Iterable[ModelPiece]) -> BakedMesh:
    # A mesh that is used many times over is moved to all its places at once.
    uses: dict[tuple[Mesh, Material], list[Floats]] = defaultdict(list)
    for piece in pieces:
        if piece.mesh.indices.size:
            uses[piece.mesh, piece.material].append(piece.transform)

    texture_coverage = cache(_alpha_mode)
    alike: dict[MaterialKey, list[Submesh]] = defaultdict(list)
    for (mesh, material), places in uses.items():
        finish = _material_key(mesh, material, texture_coverage(material.texture))
        alike[finish].append(_place_copies(mesh, material, finish, np.stack(places)))

    surfaces = tuple(map(_merge, alike.values()))
    if not surfaces:
        return BakedMesh((), np.empty((0, 3)), np.zeros(3), 0.0)
    points = np.concatenate([each.vertices[:, POSITION] for each in surfaces])
    return _with_bounds(surfaces, points.astype(np.float64))


def _with_bounds(surfaces: tuple[Submesh, ...], points: Floats) -> BakedMesh:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max())
    return BakedMesh(surfaces, _approximate_hull(points), centre, radius)


def bake_mesh(mesh: Mesh, material: Material) -> BakedMesh:
    return bake([ModelPiece(mesh, material, np.eye(4))])


def bake_morph(mesh: Mesh, material: Material, positions: Floats32, normals: Floats32) -> BakedMesh:
    """Its frames are those of `positions`, and then those of `normals`."""
    (surface,) = bake_mesh(mesh, material).submeshes
    points = clamp(positions, _MAX_VERTEX_COORDINATE)
    frames = np.concatenate([points, normals, normals[-1:]], dtype=np.float32)
    return _with_bounds((replace(surface, morph_targets=frames),), points.reshape(-1, 3))


def _material_key(mesh: Mesh, material: Material, texture_coverage: AlphaMode) -> MaterialKey:
    mapped = mesh.uvs is not None
    lit = material.lit and mesh.normals is not None
    see_through = material.opacity < 1 or (mesh.colors is not None and mesh.colors[:, 3].min() < 1)
    return MaterialKey(
        topology=mesh.kind,
        texture=material.texture if mapped else None,
        has_uvs=mapped,
        emissive=material.emissive,
        specular=material.specular if lit else (0.0, 0.0, 0.0),
        shininess=material.shininess if lit and any(material.specular) else 0.0,
        lit=lit,
        double_sided=mesh.double_sided,
        alpha_mode="blended" if see_through else texture_coverage if mapped else "opaque",
        physical=material.pbr if lit else None,
    )


def _alpha_mode(texture: Texture | None) -> AlphaMode:
    """Leaves and fences are cut out, so that they need no sorting and cast true shadows."""
    if texture is None:
        return "opaque"
    opacity = (texture.pixels if texture.film is None else texture.film.frames)[..., 3]
    if opacity.min() == 255:
        return "opaque"
    return "cutout" if np.mean((opacity > 8) & (opacity < 247)) < 0.1 else "blended"


def _place_copies(mesh: Mesh, material: Material, finish: MaterialKey, places: Floats) -> Submesh:
    linear = places[:, :3, :3]
    mirrored = np.linalg.det(linear) < 0
    vertices = np.zeros((len(places), len(mesh.positions), COLOR.stop), np.float32)
    vertices[..., POSITION] = clamp(
        mesh.positions @ linear + places[:, None, 3, :3], _MAX_VERTEX_COORDINATE
    )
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
    indices += np.arange(len(places), dtype=np.uint32)[:, None, None] * len(mesh.positions)
    return Submesh(finish, np.concatenate(vertices), np.concatenate(indices))


def _merge(surfaces: list[Submesh]) -> Submesh:
    starts = np.cumsum([0, *(len(each.vertices) for each in surfaces[:-1])], dtype=np.uint32)
    return Submesh(
        surfaces[0].material,
        np.concatenate([each.vertices for each in surfaces]),
        np.concatenate(
            [each.indices + start for each, start in zip(surfaces, starts, strict=True)]
        ),
    )


def _approximate_hull(points: Floats) -> Floats:
    """The farthest point along each axis, and in directions spread evenly over a sphere."""
    heights = np.linspace(-1, 1, _HULL_DIRECTIONS)
    turns = np.arange(_HULL_DIRECTIONS) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - heights**2)
    spiral = np.stack([across * np.cos(turns), heights, across * np.sin(turns)], axis=1)
    directions = np.concatenate([np.eye(3), -np.eye(3), spiral])
    batches = np.array_split(directions, 1 + len(points) * len(directions) // 2**22)
    farthest = np.concatenate([np.argmax(batch @ points.T, axis=1) for batch in batches])
    return np.unique(points[farthest], axis=0)

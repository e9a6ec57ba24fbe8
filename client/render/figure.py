"""Pieces that move as one, made ready to draw: moved into place, and merged by finish."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from oris.client.render.arrays import Floats, Singles, bounded
from oris.client.render.sieve import Sieve
from oris.scene.mesh import Material, Mesh, Physical, Piece, Rgb, Texture
from oris.scene.transforms import unit

Kind = Literal["triangles", "lines", "points"]
Coverage = Literal["opaque", "cutout", "blended"]

POSITION, NORMAL, UV, COLOR = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 12)
_OUTLINE_DIRECTIONS = 160
_LARGEST = 1e12  # Generous, since a model may be in any unit.


@dataclass(frozen=True)
class Finish:
    """What a surface's vertices share. Diffuse colour is not here: each vertex has its own."""

    kind: Kind
    texture: Texture | None
    mapped: bool  # Whether the vertices have texture coordinates.
    emissive: Rgb
    specular: Rgb
    shininess: float
    lit: bool
    double_sided: bool
    coverage: Coverage
    physical: Physical | None


@dataclass(frozen=True, eq=False)
class Surface:
    """One draw call's worth of geometry."""

    finish: Finish
    vertices: Singles  # Columns POSITION, NORMAL, UV and COLOR (sRGB and opacity).
    indices: NDArray[np.uint32]
    frames: Singles | None = None  # If it morphs: frames x vertices x 3, of positions and normals.

    @cached_property
    def triangles(self) -> Singles:
        """Triangles x corners x 3."""
        corners: Singles = self.vertices[:, POSITION][self.indices]
        return corners if self.finish.kind == "triangles" else np.empty((0, 3, 3), np.float32)

    @cached_property
    def centroids(self) -> Singles:
        centroids: Singles = self.triangles.mean(axis=1)
        return centroids


@dataclass(frozen=True, eq=False)
class Figure:
    surfaces: tuple[Surface, ...]
    outline: Floats  # Its outermost vertices: nearly its convex hull.
    centre: Floats
    radius: float  # Of the sphere about `centre` that holds it.
    simpler: tuple[tuple[float, "Figure"], ...] = ()  # Each will do below a radius in pixels.

    @cached_property
    def half_size(self) -> Floats:
        """Of the box about `centre` that holds it."""
        half_size: Floats = np.abs(self.outline - self.centre).max(axis=0, initial=0)
        return half_size

    @cached_property
    def sieve(self) -> Sieve:
        return Sieve(self.triangles)

    @cached_property
    def walls(self) -> Sieve:
        """Of what cannot be seen through."""
        opaque = tuple(each for each in self.surfaces if each.finish.coverage != "blended")
        return self.sieve if opaque == self.surfaces else replace(self, surfaces=opaque).sieve

    @cached_property
    def triangles(self) -> Singles:
        corners = (each.triangles for each in self.surfaces)
        return np.concatenate([np.empty((0, 3, 3), np.float32), *corners])

    def prepare(self) -> tuple[Sieve, Sieve]:
        """Does ahead of time what would otherwise hold up the first frame that casts a ray."""
        return self.sieve, self.walls

    def dressed(self, texture: Texture) -> "Figure":
        """The figure with the texture on every surface that can take one and has none."""

        def dress(surface: Surface) -> Surface:
            finish = surface.finish
            if finish.texture is not None or not finish.mapped:
                return surface
            coverage = "blended" if finish.coverage == "blended" else _coverage(texture)
            return replace(surface, finish=replace(finish, texture=texture, coverage=coverage))

        simpler = tuple((pixels, figure.dressed(texture)) for pixels, figure in self.simpler)
        return replace(self, surfaces=tuple(map(dress, self.surfaces)), simpler=simpler)


def bake(pieces: Iterable[Piece]) -> Figure:
    # A mesh that is used many times over is moved to all its places at once.
    uses: dict[tuple[Mesh, Material], list[Floats]] = defaultdict(list)
    for piece in pieces:
        if piece.mesh.indices.size:
            uses[piece.mesh, piece.material].append(piece.transform)

    texture_coverage = cache(_coverage)
    alike: dict[Finish, list[Surface]] = defaultdict(list)
    for (mesh, material), places in uses.items():
        finish = _finish(mesh, material, texture_coverage(material.texture))
        alike[finish].append(_copies(mesh, material, finish, np.stack(places)))

    surfaces = tuple(map(_merged, alike.values()))
    if not surfaces:
        return Figure((), np.empty((0, 3)), np.zeros(3), 0.0)
    points = np.concatenate([each.vertices[:, POSITION] for each in surfaces])
    return _bounding(surfaces, points.astype(np.float64))


def _bounding(surfaces: tuple[Surface, ...], points: Floats) -> Figure:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max())
    return Figure(surfaces, _outline(points), centre, radius)


def bake_mesh(mesh: Mesh, material: Material) -> Figure:
    return bake([Piece(mesh, material, np.eye(4))])


def bake_morph(mesh: Mesh, material: Material, positions: Singles, normals: Singles) -> Figure:
    """Its frames are those of `positions`, and then those of `normals`."""
    (surface,) = bake_mesh(mesh, material).surfaces
    points = bounded(positions, _LARGEST)
    frames = np.concatenate([points, normals, normals[-1:]], dtype=np.float32)
    return _bounding((replace(surface, frames=frames),), points.reshape(-1, 3))


def _finish(mesh: Mesh, material: Material, texture_coverage: Coverage) -> Finish:
    mapped = mesh.uvs is not None
    lit = material.lit and mesh.normals is not None
    see_through = material.opacity < 1 or (mesh.colors is not None and mesh.colors[:, 3].min() < 1)
    return Finish(
        kind=mesh.kind,
        texture=material.texture if mapped else None,
        mapped=mapped,
        emissive=material.emissive,
        specular=material.specular if lit else (0.0, 0.0, 0.0),
        shininess=material.shininess if lit and any(material.specular) else 0.0,
        lit=lit,
        double_sided=mesh.double_sided,
        coverage="blended" if see_through else texture_coverage if mapped else "opaque",
        physical=material.physical if lit else None,
    )


def _coverage(texture: Texture | None) -> Coverage:
    """Leaves and fences are cut out, so that they need no sorting and cast true shadows."""
    if texture is None:
        return "opaque"
    opacity = (texture.pixels if texture.film is None else texture.film.frames)[..., 3]
    if opacity.min() == 255:
        return "opaque"
    return "cutout" if np.mean((opacity > 8) & (opacity < 247)) < 0.1 else "blended"


def _copies(mesh: Mesh, material: Material, finish: Finish, places: Floats) -> Surface:
    linear = places[:, :3, :3]
    mirrored = np.linalg.det(linear) < 0
    vertices = np.zeros((len(places), len(mesh.positions), COLOR.stop), np.float32)
    vertices[..., POSITION] = bounded(mesh.positions @ linear + places[:, None, 3, :3], _LARGEST)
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
    return Surface(finish, np.concatenate(vertices), np.concatenate(indices))


def _merged(surfaces: list[Surface]) -> Surface:
    starts = np.cumsum([0, *(len(each.vertices) for each in surfaces[:-1])], dtype=np.uint32)
    return Surface(
        surfaces[0].finish,
        np.concatenate([each.vertices for each in surfaces]),
        np.concatenate(
            [each.indices + start for each, start in zip(surfaces, starts, strict=True)]
        ),
    )


def _outline(points: Floats) -> Floats:
    """The farthest point along each axis, and in directions spread evenly over a sphere."""
    heights = np.linspace(-1, 1, _OUTLINE_DIRECTIONS)
    turns = np.arange(_OUTLINE_DIRECTIONS) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - heights**2)
    spiral = np.stack([across * np.cos(turns), heights, across * np.sin(turns)], axis=1)
    directions = np.concatenate([np.eye(3), -np.eye(3), spiral])
    batches = np.array_split(directions, 1 + len(points) * len(directions) // 2**22)
    farthest = np.concatenate([np.argmax(batch @ points.T, axis=1) for batch in batches])
    return np.unique(points[farthest], axis=0)

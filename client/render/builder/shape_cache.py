"""Finds the figure or the puppet for each part of each shape.

All boxes share one figure, stretched to size, and so do the other primitives: a world whose
bodies all differ in size is drawn in as few calls as one whose bodies are alike.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from weakref import WeakValueDictionary

import numpy as np

from oris.client.render.animation.model import AnimatedModel
from oris.client.render.arrays import Floats, Indices, clamp
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.scene.mesh import BakedMesh, bake_mesh
from oris.protocol.picture import Asset, Color, Part, Shape
from oris.scene import geometry, transforms
from oris.scene.mesh import Material, Mesh, Texture

_DEFAULT_MATERIAL = Material(diffuse=(1.0, 1.0, 1.0), specular=(0.25, 0.25, 0.25), shininess=0.25)
_MIN_THICKNESS = 1e-4  # A part with no thickness at all would have no normals.
_LOADING_COLOR: Color = (0.8, 0.85, 0.9, 0.5)
_FAILED_COLOR: Color = (1.0, 0.2, 0.8, 1.0)
# Below a radius in pixels, so many sides stray from a circle by less than one.
_LOD_SIDES = ((40.0, 16), (8.0, 8))

_ShapeKey = tuple[tuple[Part, ...], Asset | None, bool]


@dataclass(frozen=True, eq=False)
class Drawable:
    """What the instances of one troupe, or of one performance, have in common."""

    model: BakedMesh | AnimatedModel
    texture: Texture | None
    scenery: bool
    _textured: dict[BakedMesh, BakedMesh] = field(default_factory=dict)

    def apply_texture(self, figure: BakedMesh) -> BakedMesh:
        if self.texture is not None and figure not in self._textured:
            self._textured[figure] = figure.with_texture(self.texture)
        return self._textured.get(figure, figure)


@dataclass(frozen=True, eq=False)
class PartInstance:
    """A part in its body's frame."""

    drawable: Drawable
    transform: Floats
    number: int
    part: Part


@dataclass(frozen=True, eq=False)
class ResolvedShape:
    """Shapes that differ only in their settings and their effects share one."""

    parts: list[PartInstance]


class ShapeCache:
    def __init__(self, assets: AssetLoader) -> None:
        self.resolved: list[ResolvedShape] = []  # A new list whenever it changes.
        self._assets = assets
        self._version = assets.version
        self._shapes: Mapping[int, Shape] = {}
        self._by_id: dict[int, ResolvedShape] = {}
        self._by_key: dict[_ShapeKey, ResolvedShape] = {}
        self._ids = self._indices = np.zeros(1, np.int64)
        # Each is shared for as long as some outfit holds it.
        self._meshes: WeakValueDictionary[object, BakedMesh] = WeakValueDictionary()
        self._drawables: WeakValueDictionary[object, Drawable] = WeakValueDictionary()

    def indices(self, shapes: Mapping[int, Shape], shape_ids: Indices) -> Indices:
        """Where in `outfits` each body's is, or -1."""
        arrivals = self._version != self._assets.version
        if arrivals or (shapes is not self._shapes and shapes != self._shapes):
            self._refresh(shapes, arrivals)
        self._shapes = shapes
        return self._indices.take(np.searchsorted(self._ids, shape_ids), mode="clip")

    def _refresh(self, shapes: Mapping[int, Shape], arrivals: bool) -> None:
        self._version, held = self._assets.version, self._shapes
        if arrivals:
            self._by_key, held = {}, {}
        self._by_id = {
            key: self._by_id[key] if held.get(key) is shapes[key] else self._resolve(shapes[key])
            for key in sorted(shapes)
        }
        if (in_use := set(self._by_id.values())) != set(self.resolved):
            self._by_key = {look: each for look, each in self._by_key.items() if each in in_use}
            self.resolved = list(self._by_key.values())
            self._assets.evict_unused(_assets_of(shapes))
        numbers = {outfit: number for number, outfit in enumerate(self.resolved)}
        self._ids = np.array([0, *self._by_id], np.int64)
        self._indices = np.array([-1, *map(numbers.__getitem__, self._by_id.values())], np.int64)

    def _resolve(self, shape: Shape) -> ResolvedShape:
        look = shape.parts, shape.texture, shape.scenery
        if look not in self._by_key:
            self._by_key[look] = ResolvedShape(
                [self._resolve_part(shape, n) for n in range(len(shape.parts))]
            )
        return self._by_key[look]

    def _resolve_part(self, shape: Shape, number: int) -> PartInstance:
        part, model = shape.parts[number], None
        place = transforms.from_quaternion(part.orientation) @ transforms.translation(part.position)
        asset = part.texture or shape.texture
        texture = self._assets.texture(asset).item if asset else None
        if part.model is not None:
            order = self._assets.model(part.model)
            if (model := order.item) is None:
                place = transforms.translation((0, 0.5, 0)) @ place
                part, texture = (
                    Part("box", color=_FAILED_COLOR if order.failed else _LOADING_COLOR),
                    None,
                )
        elif part.kind != "mesh":
            place = transforms.scaling(_primitive_scale(part)) @ place
        key = model or self._mesh(part), texture, shape.scenery and model is not None
        return PartInstance(
            self._drawables.setdefault(key, Drawable(*key)), clamp(place), number, part
        )

    def _mesh(self, part: Part) -> BakedMesh:
        if part.kind != "mesh":
            return _primitive(part.kind)
        key = (part.points, part.faces)
        if (figure := self._meshes.get(key)) is None:
            mesh = geometry.polygons(clamp(part.points).tolist(), part.faces)
            figure = self._meshes[key] = bake_mesh(mesh, _DEFAULT_MATERIAL)
        return figure


def _assets_of(shapes: Mapping[int, Shape]) -> set[Asset | None]:
    of_parts = (
        asset
        for shape in shapes.values()
        for part in shape.parts
        for asset in (part.model, part.texture)
    )
    return {*of_parts, *(shape.texture for shape in shapes.values())}


@cache
def _primitive(kind: str) -> BakedMesh:
    if kind == "box":
        return bake_mesh(geometry.box(1.0, 1.0, 1.0), _DEFAULT_MATERIAL)
    simpler = (
        (pixels, bake_mesh(_round_primitive(kind, n), _DEFAULT_MATERIAL))
        for pixels, n in _LOD_SIDES
    )
    return replace(
        bake_mesh(_round_primitive(kind, geometry.SIDES), _DEFAULT_MATERIAL), lods=tuple(simpler)
    )


def _round_primitive(kind: str, sides: int) -> Mesh:
    if kind == "sphere":
        return geometry.sphere(1.0, sides)
    return geometry.cone(1.0, 1.0, sides) if kind == "cone" else geometry.cylinder(1.0, 1.0, sides)


def _primitive_scale(part: Part) -> Floats:
    """The scale that takes the unit primitive to the part's size."""
    sides = {"box": (0, 1, 2), "sphere": (0, 0, 0)}.get(part.kind, (0, 1, 0))
    return np.array([max(abs(part.size[side]), _MIN_THICKNESS) for side in sides])

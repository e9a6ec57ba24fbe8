"""This module resolves each part of each shape to a mesh or a model, and caches the results.

All boxes share one mesh, scaled to size, and so do the other primitives. So bodies that all differ
in size take as few draw calls as bodies that are alike.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from oris.client.render.animation.model import AnimatedModel
from oris.client.render.arrays import Floats, Indices, clamp
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.scene.mesh import BakedMesh, bake_mesh
from oris.protocol.picture import Asset, Part, Shape
from oris.scene import geometry, transforms
from oris.scene.mesh import Material, Texture

_DEFAULT_MATERIAL = Material(diffuse=(1.0, 1.0, 1.0), specular=(0.25, 0.25, 0.25), shininess=0.25)
_MIN_THICKNESS = 1e-4  # A part with no thickness at all would have no normals.
_LOADING_PLACEHOLDER = Part("box", color=(0.8, 0.85, 0.9, 0.5))
_FAILED_PLACEHOLDER = Part("box", color=(1.0, 0.2, 0.8, 1.0))
# Each pair is a radius in pixels, and enough sides for a round primitive that appears smaller.
_LOD_SIDES = ((40.0, 16), (8.0, 8))


@dataclass(frozen=True, eq=False)
class Drawable:
    """A drawable is a mesh or a model with a texture. Parts that share one are drawn together."""

    model: BakedMesh | AnimatedModel
    texture: Texture | None
    is_scenery: bool  # Whether the model's sun, fog, viewpoints and navigation apply to the world.
    _textured: dict[BakedMesh, BakedMesh] = field(default_factory=dict)  # By the plain mesh.

    def apply_texture(self, mesh: BakedMesh) -> BakedMesh:
        if self.texture is not None and mesh not in self._textured:
            self._textured[mesh] = mesh.with_texture(self.texture)
        return self._textured.get(mesh, mesh)


class ResolvedPart(NamedTuple):
    """A resolved part is a part with its drawable, and its transform in its body's frame."""

    drawable: Drawable
    transform: Floats
    number: int  # The part's index in its shape.
    part: Part


@dataclass(frozen=True, eq=False)
class ResolvedShape:
    """A resolved shape is a shape's parts, ready to draw.

    Shapes that differ only in their settings, effects and sounds share one.
    """

    parts: list[ResolvedPart]


class ShapeCache:
    """A shape cache resolves a picture's shapes, and resolves them again when an asset arrives.

    `_by_key` shares results among shapes with the same parts, texture and scenery flag. `_ids` has
    the sorted shape ids, after a 0 for no shape, and `_indices` has the index in `resolved` for
    each, so that one binary search looks up all bodies.
    """

    def __init__(self, assets: AssetLoader) -> None:
        self.resolved: list[ResolvedShape] = []  # This is a new list whenever it changes.
        self._assets = assets
        self._version = assets.version
        self._shapes: Mapping[int, Shape] = {}
        self._by_id: dict[int, ResolvedShape] = {}
        self._by_key: dict[tuple[tuple[Part, ...], Asset | None, bool], ResolvedShape] = {}
        self._ids = self._indices = np.zeros(1, np.int64)
        # Meshes and drawables are shared for as long as some resolved shape holds them.
        self._meshes: WeakValueDictionary[object, BakedMesh] = WeakValueDictionary()
        self._drawables: WeakValueDictionary[object, Drawable] = WeakValueDictionary()

    def update(self, shapes: Mapping[int, Shape], shape_ids: Indices) -> Indices:
        """Resolves new shapes and evicts unused assets, and looks up the bodies' shape ids.

        Returns the index in `resolved` for each id, or -1 for no shape.
        """
        if self._version != self._assets.version:
            self._version, self._by_key = self._assets.version, {}
            self._refresh(shapes, {})
        elif shapes is not self._shapes and shapes != self._shapes:
            self._refresh(shapes, self._shapes)
        self._shapes = shapes
        return self._indices.take(np.searchsorted(self._ids, shape_ids), mode="clip")

    def _refresh(self, shapes: Mapping[int, Shape], known: Mapping[int, Shape]) -> None:
        """Resolves the shapes, but for those that are the same objects as in `known`."""
        self._by_id = {
            key: self._by_id[key] if known.get(key) is shapes[key] else self._resolve(shapes[key])
            for key in sorted(shapes)
        }
        if (in_use := set(self._by_id.values())) != set(self.resolved):
            self._by_key = {key: each for key, each in self._by_key.items() if each in in_use}
            self.resolved = list(self._by_key.values())
            self._assets.evict_unused({asset for s in shapes.values() for asset in s.assets()})
        index_of = {each: index for index, each in enumerate(self.resolved)}
        self._ids = np.array([0, *self._by_id], np.int64)
        self._indices = np.array([-1, *map(index_of.__getitem__, self._by_id.values())], np.int64)

    def _resolve(self, shape: Shape) -> ResolvedShape:
        key = shape.parts, shape.texture, shape.scenery
        if key not in self._by_key:
            parts = [self._resolve_part(shape, number) for number in range(len(shape.parts))]
            self._by_key[key] = ResolvedShape(parts)
        return self._by_key[key]

    def _resolve_part(self, shape: Shape, number: int) -> ResolvedPart:
        part, model = shape.parts[number], None
        local = transforms.from_quaternion(part.orientation) @ transforms.translation(part.position)
        asset = part.texture or shape.texture
        texture = self._assets.texture(asset).item if asset else None
        if part.model is not None:
            handle = self._assets.model(part.model)
            if (model := handle.item) is None:
                local = transforms.translation((0, 0.5, 0)) @ local  # The box stands on the origin.
                part, texture = _FAILED_PLACEHOLDER if handle.failed else _LOADING_PLACEHOLDER, None
        elif part.kind != "mesh":
            local = transforms.scaling(_primitive_scale(part)) @ local
        key = model or self._mesh(part), texture, shape.scenery and model is not None
        drawable = self._drawables.setdefault(key, Drawable(*key))
        return ResolvedPart(drawable, clamp(local), number, part)

    def _mesh(self, part: Part) -> BakedMesh:
        if part.kind != "mesh":
            return _primitive(part.kind)
        if (baked := self._meshes.get((part.points, part.faces))) is None:
            mesh = geometry.polygons(clamp(part.points).tolist(), part.faces)
            baked = self._meshes[part.points, part.faces] = bake_mesh(mesh, _DEFAULT_MATERIAL)
        return baked


@cache
def _primitive(kind: str) -> BakedMesh:
    if kind == "box":
        return bake_mesh(geometry.box(1.0, 1.0, 1.0), _DEFAULT_MATERIAL)
    lods = tuple((pixels, _round_primitive(kind, sides)) for pixels, sides in _LOD_SIDES)
    return replace(_round_primitive(kind, geometry.SIDES), lods=lods)


def _round_primitive(kind: str, sides: int) -> BakedMesh:
    upright = geometry.cone if kind == "cone" else geometry.cylinder
    mesh = geometry.sphere(1.0, sides) if kind == "sphere" else upright(1.0, 1.0, sides)
    return bake_mesh(mesh, _DEFAULT_MATERIAL)


def _primitive_scale(part: Part) -> Floats:
    """Returns the scale that takes the unit primitive to the part's size.

    X, Y and Z each take one entry of `size`. A box has three, a sphere has its radius, and a
    cylinder or a cone has its radius and its height.
    """
    entries = {"box": (0, 1, 2), "sphere": (0, 0, 0)}.get(part.kind, (0, 1, 0))
    return np.array([max(abs(part.size[entry]), _MIN_THICKNESS) for entry in entries])

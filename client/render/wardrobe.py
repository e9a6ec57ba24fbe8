"""Finds the figure or the puppet for each part of each shape.

All boxes share one figure, stretched to size, and so do the other primitives: a world whose
bodies all differ in size is drawn in as few calls as one whose bodies are alike.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from weakref import WeakValueDictionary

import numpy as np

from oris.client.render.arrays import Floats, Indices, bounded
from oris.client.render.figure import Figure, bake_mesh
from oris.client.render.library import Library
from oris.client.render.puppet import Puppet
from oris.protocol.picture import Asset, Color, Part, Shape
from oris.scene import geometry, transforms
from oris.scene.mesh import Material, Mesh, Texture

_PLAIN = Material(diffuse=(1.0, 1.0, 1.0), specular=(0.25, 0.25, 0.25), shininess=0.25)
_THINNEST = 1e-4  # A part with no thickness at all would have no normals.
_LOADING: Color = (0.8, 0.85, 0.9, 0.5)
_BROKEN: Color = (1.0, 0.2, 0.8, 1.0)
# Below a radius in pixels, so many sides stray from a circle by less than one.
_SIDES_BY_PIXELS = ((40.0, 16), (8.0, 8))

_Look = tuple[tuple[Part, ...], Asset | None, bool]


@dataclass(frozen=True, eq=False)
class Costume:
    """What the instances of one troupe, or of one performance, have in common."""

    model: Figure | Puppet
    texture: Texture | None
    scenery: bool
    _dressed: dict[Figure, Figure] = field(default_factory=dict)

    def dress(self, figure: Figure) -> Figure:
        if self.texture is not None and figure not in self._dressed:
            self._dressed[figure] = figure.dressed(self.texture)
        return self._dressed.get(figure, figure)


@dataclass(frozen=True, eq=False)
class Fitting:
    """A part in its body's frame."""

    costume: Costume
    transform: Floats
    number: int
    part: Part


@dataclass(frozen=True, eq=False)
class Outfit:
    """Shapes that differ only in their settings and their effects share one."""

    fittings: list[Fitting]


class Wardrobe:
    def __init__(self, library: Library) -> None:
        self.outfits: list[Outfit] = []  # A new list whenever it changes.
        self._library = library
        self._version = library.version
        self._shapes: Mapping[int, Shape] = {}
        self._by_id: dict[int, Outfit] = {}
        self._by_look: dict[_Look, Outfit] = {}
        self._ids = self._numbers = np.zeros(1, np.int64)
        # Each is shared for as long as some outfit holds it.
        self._meshes: WeakValueDictionary[object, Figure] = WeakValueDictionary()
        self._costumes: WeakValueDictionary[object, Costume] = WeakValueDictionary()

    def numbers(self, shapes: Mapping[int, Shape], shape_ids: Indices) -> Indices:
        """Where in `outfits` each body's is, or -1."""
        arrivals = self._version != self._library.version
        if arrivals or (shapes is not self._shapes and shapes != self._shapes):
            self._refit(shapes, arrivals)
        self._shapes = shapes
        return self._numbers.take(np.searchsorted(self._ids, shape_ids), mode="clip")

    def _refit(self, shapes: Mapping[int, Shape], arrivals: bool) -> None:
        self._version, held = self._library.version, self._shapes
        if arrivals:
            self._by_look, held = {}, {}
        self._by_id = {
            key: self._by_id[key] if held.get(key) is shapes[key] else self._outfit(shapes[key])
            for key in sorted(shapes)
        }
        if (in_use := set(self._by_id.values())) != set(self.outfits):
            self._by_look = {look: each for look, each in self._by_look.items() if each in in_use}
            self.outfits = list(self._by_look.values())
            self._library.trim(_assets(shapes))
        numbers = {outfit: number for number, outfit in enumerate(self.outfits)}
        self._ids = np.array([0, *self._by_id], np.int64)
        self._numbers = np.array([-1, *map(numbers.__getitem__, self._by_id.values())], np.int64)

    def _outfit(self, shape: Shape) -> Outfit:
        look = shape.parts, shape.texture, shape.scenery
        if look not in self._by_look:
            self._by_look[look] = Outfit([self._fitting(shape, n) for n in range(len(shape.parts))])
        return self._by_look[look]

    def _fitting(self, shape: Shape, number: int) -> Fitting:
        part, model = shape.parts[number], None
        place = transforms.from_quaternion(part.orientation) @ transforms.translation(part.position)
        asset = part.texture or shape.texture
        texture = self._library.texture(asset).item if asset else None
        if part.model is not None:
            order = self._library.model(part.model)
            if (model := order.item) is None:
                place = transforms.translation((0, 0.5, 0)) @ place
                part, texture = Part("box", color=_BROKEN if order.broken else _LOADING), None
        elif part.kind != "mesh":
            place = transforms.scaling(_stretch(part)) @ place
        key = model or self._figure(part), texture, shape.scenery and model is not None
        return Fitting(self._costumes.setdefault(key, Costume(*key)), bounded(place), number, part)

    def _figure(self, part: Part) -> Figure:
        if part.kind != "mesh":
            return _primitive(part.kind)
        key = (part.points, part.faces)
        if (figure := self._meshes.get(key)) is None:
            mesh = geometry.polygons(bounded(part.points).tolist(), part.faces)
            figure = self._meshes[key] = bake_mesh(mesh, _PLAIN)
        return figure


def _assets(shapes: Mapping[int, Shape]) -> set[Asset | None]:
    of_parts = (
        asset
        for shape in shapes.values()
        for part in shape.parts
        for asset in (part.model, part.texture)
    )
    return {*of_parts, *(shape.texture for shape in shapes.values())}


@cache
def _primitive(kind: str) -> Figure:
    if kind == "box":
        return bake_mesh(geometry.box(1.0, 1.0, 1.0), _PLAIN)
    simpler = ((pixels, bake_mesh(_round(kind, n), _PLAIN)) for pixels, n in _SIDES_BY_PIXELS)
    return replace(bake_mesh(_round(kind, geometry.SIDES), _PLAIN), simpler=tuple(simpler))


def _round(kind: str, sides: int) -> Mesh:
    if kind == "sphere":
        return geometry.sphere(1.0, sides)
    return geometry.cone(1.0, 1.0, sides) if kind == "cone" else geometry.cylinder(1.0, 1.0, sides)


def _stretch(part: Part) -> Floats:
    """The scale that takes the unit primitive to the part's size."""
    sides = {"box": (0, 1, 2), "sphere": (0, 0, 0)}.get(part.kind, (0, 1, 0))
    return np.array([max(abs(part.size[side]), _THINNEST) for side in sides])

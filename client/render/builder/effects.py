"""This module finds the bodies that have render effects, and adds those effects to a scene."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from oris.client.render.arrays import Floats, Floats32, Indices, to_linear
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.effects.base import Effect, EffectInstance, registered_effects
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import Picture, Shape
from oris.scene.transforms import unit

MAX_EFFECTS = 256  # If more bodies than this have effects, the nearest keep theirs.

_EffectClass = type[Effect[Any]]


class EffectCollector:
    """An effect collector makes an object of each registered effect that a frame's bodies use."""

    def __init__(self, assets: AssetLoader) -> None:
        self._assets = assets
        self._shapes: Mapping[int, Shape] = {}
        self._parameters: dict[int, dict[_EffectClass, Any]] = {}  # By shape id, if it has any.
        self._previous: dict[_EffectClass, Effect[Any]] = {}  # The last frame's effects.

    def add(
        self, scene: Scene, picture: Picture, ids: Indices, bodies: Floats32, eye: Floats | None
    ) -> None:
        """Adds the bodies' effects to a scene.

        `ids` has each row's shape id, or 0 if its body is invisible. `bodies` has the world
        transforms, as 4 x 3 x rows: three axes and then the origin.

        Each body's values are gathered in the order of `EffectInstance`'s fields.
        """
        if picture.shapes is not self._shapes:
            self._shapes = shapes = picture.shapes
            self._parameters = {key: _decode(s) for key, s in shapes.items() if s.has_effects}
        if not self._parameters:
            return
        rows = np.flatnonzero(np.isin(ids, list(self._parameters)))
        if len(rows) > MAX_EFFECTS:
            distances = np.linalg.norm(bodies[3][:, rows].T - (0 if eye is None else eye), axis=1)
            distances[np.isin(ids[rows], list(filter(self._is_global, self._parameters)))] = 0
            rows = np.sort(rows[np.argsort(distances)[:MAX_EFFECTS]])

        world = bodies[..., rows].transpose(2, 0, 1).astype(np.float64)  # rows x 4 x 3
        scales, axes = np.linalg.norm(world[:, 0], axis=1).tolist(), unit(world[:, :3])
        tints = picture.colors[rows] / 255
        colors = to_linear(tints[:, :3]) * tints[:, 3:]
        columns = picture.serials[rows].tolist(), world[:, 3], axes, scales, tints, colors
        instances: dict[_EffectClass, list[EffectInstance[Any]]] = defaultdict(list)
        for key, body in zip(ids[rows].tolist(), zip(*columns, strict=True), strict=True):
            asset = self._shapes[key].texture
            texture = self._assets.texture(asset).item if asset else None
            for kind, parameters in self._parameters[key].items():
                instances[kind].append(EffectInstance._make((parameters, *body, texture)))

        effects = {k: k(instances[k]) for k in registered_effects().values() if k in instances}
        for kind, effect in effects.items():
            effect.update_scene(scene, self._previous.get(kind))
        scene.effects, self._previous = list(effects.values()), effects

    def _is_global(self, shape_id: int) -> bool:
        return any(kind.is_global(each) for kind, each in self._parameters[shape_id].items())


def _decode(shape: Shape) -> dict[_EffectClass, Any]:
    """Returns the parameters of a shape's effects, but for those that this client cannot read."""
    known = registered_effects()
    decoded: dict[_EffectClass, Any] = {}
    for name, parameters in shape.effects().items():
        with suppress(KeyError, msgspec.ValidationError):  # The server may be a later version.
            decoded[known[name]] = _convert(parameters, known[name].parameters)
    return decoded


def _convert(parameters: Any, struct: type) -> Any:
    """Returns parameters as a struct. A tuple of one number arrives as just that number."""
    if isinstance(parameters, dict):
        defaults = struct()
        for name, value in parameters.items():
            if isinstance(value, float) and isinstance(getattr(defaults, name, None), tuple):
                parameters[name] = (value,)
    return msgspec.convert(parameters, struct)

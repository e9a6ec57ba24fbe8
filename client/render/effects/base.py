"""This module has the base class of render effects, and their registry.

To add an effect, put a module in this package with a subclass of `Effect`, and its shader beside
it. No list needs a new entry. On the server, a native switches the effect on with `set_effect`.
"""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from msgspec.inspect import FloatType, StructType, TupleType, VarTupleType, type_info

from oris.client.render.arrays import Floats
from oris.client.render.gl.render_pass import RenderPass
from oris.client.render.scene.scene import Scene
from oris.client.render.scene.transparency import TransparentDraw
from oris.protocol.picture import EFFECT_FIELDS
from oris.scene.mesh import Texture

P = TypeVar("P")
_registry: dict[str, type["Effect[Any]"]] = {}

# These are the corners of two triangles, which make a square from -1 to 1.
QUAD = np.array([(-1, -1), (1, -1), (1, 1), (-1, -1), (1, 1), (-1, 1)], np.float32)


class EffectInstance(NamedTuple, Generic[P]):
    """An effect instance is one body's use of an effect, with that body's pose and colour."""

    parameters: P
    serial: int  # This identifies the body from frame to frame.
    origin: Floats
    axes: Floats  # The body's X, Y and Z axes, as unit rows.
    scale: float
    tint: Floats  # The body's colour, as sRGB and opacity.
    color: Floats  # The same colour as linear light, multiplied by the opacity.
    texture: Texture | None  # The body's texture, once it has loaded.


@dataclass(eq=False)
class Effect(Generic[P]):
    """An effect is something that a body shows besides its parts, such as a light or a flare.

    A subclass sets `name` and `parameters`, and overrides the methods that it needs. Each frame
    has one object of it, with all of its instances, if there are any. Each field of `parameters`
    is a float or a tuple of floats, as `set_effect` sends, and has a default. Only the effects in
    `EFFECT_FIELDS`, whose structs are sent whole, may have other fields.

    A shader's output is linear light, blended with premultiplied alpha. Besides those passed to
    `RenderPass.draw`, it can declare any of these uniforms:

    - `mat4 view_projection` maps the world to clip space.
    - `vec3 eye` is the camera's position.
    - `mat3 camera_axes` has the camera's right, up and forward as its columns.
    - `vec2 depth_range` has the distances to the near and the far plane.
    - `float aspect` is the view's width over its height.
    - `float time` is the world's time, in seconds.
    - `vec3 sun_direction` points towards the sun.
    - `vec3 sunlight`, `skylight` and `ground_light` are the colours of the daylight.
    - `vec3 fog_color` is the fog's colour. `vec2 fog_range` has its start and its depth.
    - `sampler2D depths` is the view's depth buffer, in `draw_overlay` only.

    `#include "lighting.glsl"` declares the eye, the daylight and the fog itself. It also has
    functions that apply the fog, the other lights and the shadows.
    """

    name: ClassVar[str]  # The name that the natives pass to `set_effect`.
    parameters: ClassVar[type]  # A `msgspec.Struct`, with defaults for what a program has not set.
    instances: list[EffectInstance[P]]

    def __init_subclass__(cls) -> None:
        if cls.name not in EFFECT_FIELDS:
            _check_parameters(cls.parameters)
        _registry[cls.name] = cls

    @staticmethod
    def is_global(parameters: P) -> bool:
        """Returns whether an instance matters at any distance, and so must never be culled."""
        return False

    def update_scene(self, scene: Scene, previous: Self | None) -> None:
        """Adds to the scene as it is built, with no GL. `previous` is the last frame's object."""

    def draw(self, render_pass: RenderPass) -> None:
        """Draws into the scene with a depth test, between its opaque and its transparent meshes."""

    def transparent_draws(self, render_pass: RenderPass) -> Iterable[TransparentDraw]:
        """Returns the draws that must be sorted by depth together with the transparent meshes."""
        return ()

    def draw_overlay(self, render_pass: RenderPass) -> None:
        """Draws over the finished view. Shaders can read its depth buffer as `depths`."""


def _check_parameters(parameters: type) -> None:
    """Raises TypeError for parameters that the floats sent by `set_effect` could not fill."""
    if not isinstance(struct := type_info(parameters), StructType):
        raise TypeError(f"{parameters.__name__} must be a msgspec.Struct")
    for field in struct.fields:
        match field.type:
            case FloatType() | VarTupleType(item_type=FloatType()):
                has_floats = True
            case TupleType(item_types=items):
                has_floats = all(isinstance(each, FloatType) for each in items)
            case _:
                has_floats = False
        what = f"the effect parameter {parameters.__name__}.{field.name}"
        if not has_floats:
            raise TypeError(f"{what} must be a float or a tuple of floats, as set_effect sends")
        if field.required:
            raise TypeError(f"{what} needs a default, for when set_effect has not set it")


@cache
def registered_effects() -> dict[str, type[Effect[Any]]]:
    """Imports this package's modules, whose subclasses register, and returns those by name."""
    for module in pkgutil.iter_modules([Path(__file__).parent]):
        import_module(f"{__package__}.{module.name}")
    return _registry

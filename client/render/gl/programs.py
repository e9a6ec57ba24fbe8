"""Compiles the shaders, in one variant for each set of features."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import resources
from typing import cast

import moderngl
import numpy as np
from numpy.typing import ArrayLike

Uniforms = Mapping[str, ArrayLike]

# Each sampler has a texture unit of its own, in every program.
TEXTURE_UNITS = {
    name: unit
    for unit, name in enumerate(
        (
            *("image", "shadow_map", "sky", "panorama", "table", "depths"),
            *("metal_map", "normal_map", "occlusion_map", "emissive_map"),
        )
    )
}
_FOLDER = resources.files("oris.client.render") / "shaders"


class ProgramCache:
    """A feature is a preprocessor name. A software GPU would pay for both sides of a branch."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._compiled: dict[tuple[str, frozenset[str]], moderngl.Program] = {}
        for file in _FOLDER.iterdir():
            if file.name.count(".") == 1:  # It is for no one stage.
                context.includes[file.name] = _source(file.name)

    def get(self, name: str, features: Iterable[str] = ()) -> moderngl.Program:
        key = name, frozenset(features)
        if key not in self._compiled:
            self._compiled[key] = self._compile(*key)
        return self._compiled[key]

    def _compile(self, name: str, features: frozenset[str]) -> moderngl.Program:
        head = "#version 330 core\n" + "".join(f"#define {each}\n" for each in sorted(features))
        program = self._context.program(
            vertex_shader=head + _source(f"{name}.vert.glsl"),
            fragment_shader=head + _source(f"{name}.frag.glsl"),
        )
        for sampler, unit in TEXTURE_UNITS.items():
            if sampler in program:
                cast(moderngl.Uniform, program[sampler]).value = unit
        return program


@dataclass(frozen=True)
class RenderPass:
    """One walk over the scene: for the sun, or for the eye."""

    shader: str  # For surfaces.
    uniforms: Uniforms
    features: frozenset[str] = frozenset()
    _initialised: set[moderngl.Program] = field(default_factory=set)

    def program(
        self, programs: ProgramCache, shader: str, features: Iterable[str]
    ) -> moderngl.Program:
        """A program that has this walk's features and uniforms too."""
        program = programs.get(shader, self.features.union(features))
        if program not in self._initialised:
            set_uniforms(program, self.uniforms)
            self._initialised.add(program)
        return program


def set_uniforms(program: moderngl.Program, uniforms: Uniforms) -> None:
    """Sets those of the uniforms that the program has: a compiler drops what is not used."""
    for name, value in uniforms.items():
        if (uniform := program.get(name, None)) is not None:
            cast(moderngl.Uniform, uniform).write(np.asarray(value, np.float32).tobytes())


def _source(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")

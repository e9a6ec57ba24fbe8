"""This module compiles shader programs, and passes uniforms and streamed vertices to them.

One `.glsl` file holds both stages of a program: `VERTEX_SHADER` is defined for the first, and not
for the second. A file is found by its bare name, anywhere in the `render` package.
"""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast

import moderngl
import numpy as np
from numpy.typing import ArrayLike

Uniforms = Mapping[str, ArrayLike]
Attributes = Mapping[str, ArrayLike]  # Each array has a row for each vertex, or for each instance.

_SAMPLERS = "image", "shadow_map", "sky_gradient", "panorama", "data", "depths"
MATERIAL_MAPS = "metal_map", "normal_map", "occlusion_map", "emissive_map"  # `PbrMaterial`'s.
# Each sampler has a texture unit of its own, which is the same in every program.
TEXTURE_UNITS = {name: unit for unit, name in enumerate(_SAMPLERS + MATERIAL_MAPS)}


class ProgramCache:
    """A program cache compiles one variant of a shader for each set of features.

    A feature is a preprocessor define. A uniform would not do, since a software GPU pays for both
    sides of a branch.
    """

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._compiled: dict[tuple[str, frozenset[str]], moderngl.Program] = {}
        for path in Path(__file__).parents[1].rglob("*.glsl"):
            context.includes[path.name] = path.read_text(encoding="utf-8")

    def get(self, name: str, features: Iterable[str] = ()) -> moderngl.Program:
        key = name, frozenset(features)
        if key not in self._compiled:
            self._compiled[key] = self._compile(*key)
        return self._compiled[key]

    def _compile(self, name: str, features: frozenset[str]) -> moderngl.Program:
        head = "#version 330 core\n" + "".join(f"#define {each}\n" for each in sorted(features))
        source = self._context.includes[f"{name}.glsl"]
        program = self._context.program(f"{head}#define VERTEX_SHADER\n{source}", head + source)
        for sampler in TEXTURE_UNITS.keys() & program:
            cast(moderngl.Uniform, program[sampler]).value = TEXTURE_UNITS[sampler]
        return program


def set_uniforms(program: moderngl.Program, uniforms: Uniforms) -> None:
    """Sets float uniforms, and skips any that the program lacks or that its compiler dropped."""
    for name, value in uniforms.items():
        if (uniform := program.get(name, None)) is not None:
            cast(moderngl.Uniform, uniform).write(np.asarray(value, np.float32).tobytes())


def refill(buffer: moderngl.Buffer, data: np.ndarray) -> None:
    """Replaces a buffer's contents. Orphaning it first avoids a wait for earlier draws."""
    buffer.orphan(data.nbytes)
    buffer.write(data)


def draw_arrays(
    program: moderngl.Program,
    vertices: Attributes,
    instances: Attributes | None = None,
    mode: int = moderngl.TRIANGLES,
) -> None:
    """Uploads the attributes and draws them.

    The first call keeps a vertex array and its buffers in `program.extra`, so a program must get
    the same attributes every time.
    """
    context, instances = program.ctx, instances or {}
    attributes = {**vertices, **instances}
    data = {name: np.ascontiguousarray(each, np.float32) for name, each in attributes.items()}
    if program.extra is None:
        buffers = {name: context.buffer(reserve=4, dynamic=True) for name in data.keys() & program}
        layout = []
        for name, buffer in buffers.items():
            width, divisor = math.prod(data[name].shape[1:]), "i" if name in instances else "v"
            layout.append((buffer, f"{width}f/{divisor}", name))
        program.extra = context.vertex_array(program, layout), buffers
    array, buffers = program.extra
    for name, buffer in buffers.items():
        refill(buffer, data[name])
    count = len(data[next(iter(instances))]) if instances else 1
    array.render(mode, len(data[next(iter(vertices))]), instances=count)

"""Keeps figures on the GPU, and draws each surface of a troupe in one call."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import moderngl
import numpy as np

from oris.client.render.arrays import Indices, to_linear
from oris.client.render.figure import Finish, Surface
from oris.client.render.programs import UNITS, Pass, Programs, Uniforms, assign
from oris.client.render.textures import Textures, table
from oris.client.render.troupe import Troupe
from oris.scene.mesh import Texture

_MODES = {"triangles": moderngl.TRIANGLES, "lines": moderngl.LINES, "points": moderngl.POINTS}
# The columns of each buffer, with how many floats each has.
_VERTEX = {"in_position": 3, "in_normal": 3, "in_uv": 2, "in_color": 4}
_INSTANCE = {"in_x": 3, "in_y": 3, "in_z": 3, "in_origin": 3, "in_tint": 4}
_EXTRAS = {"in_emissive": 3, "in_glow": 1, "in_uv_matrix": 4, "in_uv_offset": 2}
_EXTRAS |= {"in_frames": 2, "in_film_share": 1}


@dataclass
class _Upload:
    vertices: moderngl.Buffer
    indices: moderngl.Buffer
    instances: moderngl.Buffer
    some_indices: moderngl.Buffer  # For a draw of part of the surface.
    frames: moderngl.Texture | None
    features: frozenset[str]
    uniforms: Uniforms
    arrays: dict[tuple[moderngl.Program, bool], moderngl.VertexArray] = field(default_factory=dict)


class Batches:
    """What is on the GPU lives as long as the surface that it was made from."""

    def __init__(self, context: moderngl.Context, programs: Programs, textures: Textures) -> None:
        self.draw_calls = 0
        self._context = context
        self._programs = programs
        self._textures = textures
        self._uploads: WeakKeyDictionary[Surface, _Upload] = WeakKeyDictionary()

    def draw(
        self,
        walk: Pass,
        troupe: Troupe,
        surface: Surface,
        chosen: Indices,
        triangles: Indices | None = None,
    ) -> None:
        """Draws the chosen instances, and all or some of the triangles, in the order given."""
        context, finish = self._context, surface.finish
        upload = self._uploads.get(surface) or self._upload(surface)
        changing = troupe.extras is not None
        features = upload.features | {"CHANGING"} if changing else upload.features
        program = walk.program(self._programs, walk.shader, features)
        assign(program, upload.uniforms)
        self._bind(finish, upload)
        context.front_face = "cw" if troupe.mirrored else "ccw"
        (context.disable if finish.double_sided else context.enable)(moderngl.CULL_FACE)

        _refill(upload.instances, troupe.instances.take(chosen, axis=0))
        indices, corners = upload.indices, surface.indices
        if triangles is not None:
            indices, corners = upload.some_indices, surface.indices.take(triangles, axis=0)
            _refill(indices, corners)
        if (key := (program, triangles is None)) not in upload.arrays:
            columns = _INSTANCE | _EXTRAS if changing else _INSTANCE
            content = [
                *_content(program, upload.vertices, _VERTEX, "v"),
                *_content(program, upload.instances, columns, "i"),
            ]
            upload.arrays[key] = context.vertex_array(program, content, indices)
        upload.arrays[key].render(_MODES[finish.kind], corners.size, instances=len(chosen))
        self.draw_calls += 1

    def _bind(self, finish: Finish, upload: _Upload) -> None:
        if finish.texture is not None:
            self._textures.colors(finish.texture).use(UNITS["image"])
        for name, texture in _maps(finish).items():
            form = self._textures.still if name == "emissive_map" else self._textures.numbers
            form(texture).use(UNITS[name])
        if upload.frames is not None:
            upload.frames.use(UNITS["table"])

    def _upload(self, surface: Surface) -> _Upload:
        context, frames = self._context, surface.frames
        upload = self._uploads[surface] = _Upload(
            context.buffer(surface.vertices),
            context.buffer(surface.indices),
            context.buffer(reserve=4, dynamic=True),
            context.buffer(reserve=4, dynamic=True),
            None if frames is None else table(context, frames.reshape(-1, 3)),
            _features(surface),
            _uniforms(surface),
        )
        return upload


def _content(
    program: moderngl.Program, buffer: moderngl.Buffer, columns: dict[str, int], step: str
) -> list[tuple[object, ...]]:
    """Pads over what a compiler dropped. ModernGL's `skip_errors` would bind it to gl_VertexID."""
    used = [name for name in columns if program.get(name, None) is not None]
    layout = " ".join(f"{size}{'f' if name in used else 'x4'}" for name, size in columns.items())
    return [(buffer, f"{layout} /{step}", *used)] if used else []


def _refill(buffer: moderngl.Buffer, data: np.ndarray) -> None:
    buffer.orphan(data.nbytes)
    buffer.write(data)


def _maps(finish: Finish) -> dict[str, Texture]:
    if (physical := finish.physical) is None:
        return {}
    maps = {
        "metal_map": physical.metal_map,
        "normal_map": physical.normal_map,
        "occlusion_map": physical.occlusion_map,
        "emissive_map": physical.emissive_map,
    }
    return {name: texture for name, texture in maps.items() if texture is not None}


def _features(surface: Surface) -> frozenset[str]:
    finish = surface.finish
    wanted = {
        "LIT": finish.lit,
        "PHYSICAL": finish.physical is not None,
        "GLOSSY": any(finish.specular),
        "TEXTURED": finish.texture is not None,
        "FILM": finish.texture is not None and finish.texture.film is not None,
        "CUTOUT": finish.coverage == "cutout",
        "MORPHING": surface.frames is not None,
    }
    return frozenset([*filter(wanted.__getitem__, wanted), *map(str.upper, _maps(finish))])


def _uniforms(surface: Surface) -> Uniforms:
    finish, physical = surface.finish, surface.finish.physical
    uniforms: Uniforms = {
        "emissive": to_linear(finish.emissive) * (physical.emissive_strength if physical else 1),
        "highlight": (*to_linear(finish.specular), max(finish.shininess * 128, 1)),
        "vertex_count": len(surface.vertices),
    }
    if physical is None:
        return uniforms
    factors = physical.normal_scale, physical.occlusion_strength
    return {**uniforms, "physical": (physical.metallic, physical.roughness, *factors)}

"""Keeps figures on the GPU, and draws each surface of a troupe in one call."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import moderngl
import numpy as np

from oris.client.render.arrays import Indices, to_linear
from oris.client.render.gl.programs import (
    TEXTURE_UNITS,
    ProgramCache,
    RenderPass,
    Uniforms,
    set_uniforms,
)
from oris.client.render.gl.textures import TextureCache, data_texture
from oris.client.render.scene.instances import InstanceBatch
from oris.client.render.scene.mesh import MaterialKey, Submesh
from oris.scene.mesh import Texture

_MODES = {"triangles": moderngl.TRIANGLES, "lines": moderngl.LINES, "points": moderngl.POINTS}
# The columns of each buffer, with how many floats each has.
_VERTEX = {"in_position": 3, "in_normal": 3, "in_uv": 2, "in_color": 4}
_INSTANCE = {"in_x": 3, "in_y": 3, "in_z": 3, "in_origin": 3, "in_tint": 4}
_EXTRAS = {"in_emissive": 3, "in_glow": 1, "in_uv_matrix": 4, "in_uv_offset": 2}
_EXTRAS |= {"in_frames": 2, "in_film_share": 1}


@dataclass
class _GpuSubmesh:
    vertices: moderngl.Buffer
    indices: moderngl.Buffer
    instances: moderngl.Buffer
    sorted_indices: moderngl.Buffer  # For a draw of part of the surface.
    morph_targets: moderngl.Texture | None
    features: frozenset[str]
    uniforms: Uniforms
    arrays: dict[tuple[moderngl.Program, bool], moderngl.VertexArray] = field(default_factory=dict)


class MeshRenderer:
    """What is on the GPU lives as long as the surface that it was made from."""

    def __init__(
        self, context: moderngl.Context, programs: ProgramCache, textures: TextureCache
    ) -> None:
        self.draw_calls = 0
        self._context = context
        self._programs = programs
        self._textures = textures
        self._uploads: WeakKeyDictionary[Submesh, _GpuSubmesh] = WeakKeyDictionary()

    def draw(
        self,
        render_pass: RenderPass,
        troupe: InstanceBatch,
        surface: Submesh,
        chosen: Indices,
        triangles: Indices | None = None,
    ) -> None:
        """Draws the chosen instances, and all or some of the triangles, in the order given."""
        context, finish = self._context, surface.material
        upload = self._uploads.get(surface) or self._upload(surface)
        changing = troupe.extras is not None
        features = upload.features | {"CHANGING"} if changing else upload.features
        program = render_pass.program(self._programs, render_pass.shader, features)
        set_uniforms(program, upload.uniforms)
        self._bind(finish, upload)
        context.front_face = "cw" if troupe.mirrored else "ccw"
        (context.disable if finish.double_sided else context.enable)(moderngl.CULL_FACE)

        _refill(upload.instances, troupe.instance_data.take(chosen, axis=0))
        indices, corners = upload.indices, surface.indices
        if triangles is not None:
            indices, corners = upload.sorted_indices, surface.indices.take(triangles, axis=0)
            _refill(indices, corners)
        if (key := (program, triangles is None)) not in upload.arrays:
            columns = _INSTANCE | _EXTRAS if changing else _INSTANCE
            content = [
                *_content(program, upload.vertices, _VERTEX, "v"),
                *_content(program, upload.instances, columns, "i"),
            ]
            upload.arrays[key] = context.vertex_array(program, content, indices)
        upload.arrays[key].render(_MODES[finish.topology], corners.size, instances=len(chosen))
        self.draw_calls += 1

    def _bind(self, finish: MaterialKey, upload: _GpuSubmesh) -> None:
        if finish.texture is not None:
            self._textures.color(finish.texture).use(TEXTURE_UNITS["image"])
        for name, texture in _material_maps(finish).items():
            form = self._textures.still_color if name == "emissive_map" else self._textures.linear
            form(texture).use(TEXTURE_UNITS[name])
        if upload.morph_targets is not None:
            upload.morph_targets.use(TEXTURE_UNITS["table"])

    def _upload(self, surface: Submesh) -> _GpuSubmesh:
        context, frames = self._context, surface.morph_targets
        upload = self._uploads[surface] = _GpuSubmesh(
            context.buffer(surface.vertices),
            context.buffer(surface.indices),
            context.buffer(reserve=4, dynamic=True),
            context.buffer(reserve=4, dynamic=True),
            None if frames is None else data_texture(context, frames.reshape(-1, 3)),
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


def _material_maps(finish: MaterialKey) -> dict[str, Texture]:
    if (physical := finish.physical) is None:
        return {}
    maps = {
        "metal_map": physical.metal_map,
        "normal_map": physical.normal_map,
        "occlusion_map": physical.occlusion_map,
        "emissive_map": physical.emissive_map,
    }
    return {name: texture for name, texture in maps.items() if texture is not None}


def _features(surface: Submesh) -> frozenset[str]:
    finish = surface.material
    wanted = {
        "LIT": finish.lit,
        "PHYSICAL": finish.physical is not None,
        "GLOSSY": any(finish.specular),
        "TEXTURED": finish.texture is not None,
        "FILM": finish.texture is not None and finish.texture.film is not None,
        "CUTOUT": finish.alpha_mode == "cutout",
        "MORPHING": surface.morph_targets is not None,
    }
    return frozenset([*filter(wanted.__getitem__, wanted), *map(str.upper, _material_maps(finish))])


def _uniforms(surface: Submesh) -> Uniforms:
    finish, physical = surface.material, surface.material.physical
    uniforms: Uniforms = {
        "emissive": to_linear(finish.emissive) * (physical.emissive_strength if physical else 1),
        "highlight": (*to_linear(finish.specular), max(finish.shininess * 128, 1)),
        "vertex_count": len(surface.vertices),
    }
    if physical is None:
        return uniforms
    factors = physical.normal_scale, physical.occlusion_strength
    return {**uniforms, "physical": (physical.metallic, physical.roughness, *factors)}

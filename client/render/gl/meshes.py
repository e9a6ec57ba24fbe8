"""This module keeps meshes on the GPU, and draws each submesh of a batch in one instanced call."""

from weakref import WeakKeyDictionary

import moderngl
import numpy as np

from oris.client.render.arrays import Indices, to_linear
from oris.client.render.gl.programs import MATERIAL_MAPS, TEXTURE_UNITS, Uniforms, refill
from oris.client.render.gl.render_pass import RenderPass
from oris.client.render.gl.textures import TextureCache, data_texture
from oris.client.render.scene.culling import DrawCall
from oris.client.render.scene.mesh import MaterialKey, Submesh
from oris.client.render.scene.transparency import TransparentDraw
from oris.scene.mesh import Texture

_MAX_SORTED_TRIANGLES = 30_000  # A larger transparent submesh is sorted as a whole.
_MODES = {"triangles": moderngl.TRIANGLES, "lines": moderngl.LINES, "points": moderngl.POINTS}
# These list the attributes in each buffer, with the number of floats in each.
_VERTEX = {"in_position": 3, "in_normal": 3, "in_uv": 2, "in_color": 4}
_INSTANCE = {"in_x": 3, "in_y": 3, "in_z": 3, "in_origin": 3, "in_tint": 4}
_EXTRAS = {"in_emissive": 3, "in_glow": 1, "in_uv_matrix": 4, "in_uv_offset": 2}
_EXTRAS |= {"in_morph_frames": 2, "in_video_progress": 1}


class _GpuSubmesh:
    """A GPU submesh has the buffers and the shader settings of one `Submesh`.

    `instances` and `sorted_indices` are filled for each draw; they start with 4 bytes, since a
    buffer cannot be empty. `arrays` has a vertex array for each program and for whether the
    triangles are in their stored order.
    """

    def __init__(self, context: moderngl.Context, submesh: Submesh) -> None:
        self.vertices = context.buffer(submesh.vertices)
        self.indices = context.buffer(submesh.indices)
        self.instances = context.buffer(reserve=4, dynamic=True)
        self.sorted_indices = context.buffer(reserve=4, dynamic=True)
        targets = submesh.morph_targets
        self.morphs = None if targets is None else data_texture(context, targets.reshape(-1, 3))
        self.features, self.uniforms = _features(submesh), _uniforms(submesh)
        self.arrays: dict[tuple[moderngl.Program, bool], moderngl.VertexArray] = {}


class MeshRenderer:
    """A mesh renderer draws submeshes, and keeps each on the GPU for as long as it lives."""

    def __init__(self) -> None:
        self._uploads: WeakKeyDictionary[Submesh, _GpuSubmesh] = WeakKeyDictionary()

    def draw(self, render_pass: RenderPass, call: DrawCall, order: Indices | None = None) -> None:
        """Makes one draw call. With an `order`, it draws only those triangles, in that order."""
        gpu, context = render_pass.gpu, render_pass.gpu.context
        batch, submesh, instances = call
        if (upload := self._uploads.get(submesh)) is None:
            upload = self._uploads[submesh] = _GpuSubmesh(context, submesh)
        material, has_extras = submesh.material, batch.extras is not None
        features = upload.features | {"EXTRAS"} if has_extras else upload.features
        program = render_pass.program(render_pass.mesh_shader, features, upload.uniforms)
        _bind_textures(gpu.textures, material)
        if upload.morphs is not None:
            upload.morphs.use(TEXTURE_UNITS["data"])
        context.front_face = "cw" if batch.mirrored else "ccw"
        (context.disable if material.double_sided else context.enable)(moderngl.CULL_FACE)

        refill(upload.instances, batch.instance_data.take(instances, axis=0))
        index_buffer, indices = upload.indices, submesh.indices
        if order is not None:
            index_buffer, indices = upload.sorted_indices, indices.take(order, axis=0)
            refill(index_buffer, indices)
        if (key := (program, order is None)) not in upload.arrays:
            per_instance = _INSTANCE | _EXTRAS if has_extras else _INSTANCE
            layout = _layout(program, upload.vertices, _VERTEX, "v")
            layout += _layout(program, upload.instances, per_instance, "i")
            upload.arrays[key] = context.vertex_array(program, layout, index_buffer)
        upload.arrays[key].render(_MODES[material.topology], indices.size, instances=len(instances))
        gpu.draw_calls += 1

    def depth_sorted(self, render_pass: RenderPass, call: DrawCall) -> TransparentDraw:
        """Sorts a call's instances by depth, or its triangles if it has a single instance."""
        batch, submesh, instances = call
        eye, forward = render_pass.camera.eye, render_pass.camera.axes[2]
        by_triangle = len(instances) == 1 and 0 < len(submesh.triangles) <= _MAX_SORTED_TRIANGLES
        if by_triangle:
            transform = batch.transforms[..., instances[0]]
            depths = submesh.centroids @ (transform[:3] @ forward) + (transform[3] - eye) @ forward
        else:
            depths = (forward @ batch.centres)[instances] - forward @ eye
        order = np.argsort(-depths)

        def draw(run: slice) -> None:
            if by_triangle:
                self.draw(render_pass, call, order[run])
            else:
                self.draw(render_pass, DrawCall(batch, submesh, instances[order[run]]))

        return TransparentDraw(depths[order], draw)


def _layout(
    program: moderngl.Program, buffer: moderngl.Buffer, sizes: dict[str, int], divisor: str
) -> list[tuple[object, ...]]:
    """Describes an interleaved buffer, with padding for attributes that the compiler dropped.

    `divisor` is "v" for data per vertex, or "i" per instance. In a format, "3f" is three floats and
    "3x4" skips as much. ModernGL's `skip_errors` would bind a dropped attribute to gl_VertexID.
    """
    used = [name for name in sizes if program.get(name, None) is not None]
    formats = " ".join(f"{size}{'f' if name in used else 'x4'}" for name, size in sizes.items())
    return [(buffer, f"{formats} /{divisor}", *used)] if used else []


def _bind_textures(textures: TextureCache, material: MaterialKey) -> None:
    if material.texture is not None:
        textures.color(material.texture).use(TEXTURE_UNITS["image"])
    for name, texture in _material_maps(material).items():
        upload = textures.still_color if name == "emissive_map" else textures.linear
        upload(texture).use(TEXTURE_UNITS[name])


def _material_maps(material: MaterialKey) -> dict[str, Texture]:
    if (pbr := material.pbr) is None:
        return {}
    return {name: texture for name in MATERIAL_MAPS if (texture := getattr(pbr, name))}


def _features(submesh: Submesh) -> frozenset[str]:
    """Returns the preprocessor defines that choose the shader's variant for a submesh."""
    material = submesh.material
    flags = {
        "LIT": material.lit,
        "PBR": material.pbr is not None,
        "GLOSSY": any(material.specular),
        "TEXTURED": material.texture is not None,
        "VIDEO": material.texture is not None and material.texture.video is not None,
        "CUTOUT": material.alpha_mode == "cutout",
        "MORPHING": submesh.morph_targets is not None,
    }
    return frozenset([*filter(flags.get, flags), *map(str.upper, _material_maps(material))])


def _uniforms(submesh: Submesh) -> Uniforms:
    """Returns a submesh's uniforms. VRML's shininess is the specular exponent over 128."""
    material, pbr = submesh.material, submesh.material.pbr
    factors = (pbr.metallic, pbr.roughness, pbr.normal_scale, pbr.occlusion_strength) if pbr else ()
    return {
        "emissive": to_linear(material.emissive) * (pbr.emissive_strength if pbr else 1),
        "specular": (*to_linear(material.specular), max(material.shininess * 128, 1)),
        "vertex_count": len(submesh.vertices),
        "pbr": factors,
    }

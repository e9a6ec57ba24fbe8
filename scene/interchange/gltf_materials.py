"""This module reads glTF's metallic-roughness materials and their texture maps."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oris.scene.colors import clamp, rgb
from oris.scene.errors import FileLocation
from oris.scene.faces import Floats
from oris.scene.images import ImageLoader, decode_texture
from oris.scene.mesh import Material, Mesh, PbrMaterial, Texture
from oris.scene.reading import LoadContext

Json: TypeAlias = dict[str, Any]

EXTENSIONS = (
    "EXT_texture_webp",
    "KHR_materials_emissive_strength",
    "KHR_materials_unlit",
    "KHR_texture_transform",
)

_CLAMP_TO_EDGE = 33071  # glTF uses GL's code for a texture that does not repeat.
_MAX_FACTOR = 1e4  # This caps the factors that the standard leaves unbounded.


def to_srgb(linear: ArrayLike) -> Floats:
    values = np.clip(np.asarray(linear, np.float64), 0, 1)
    return np.where(values <= 0.0031308, 12.92 * values, 1.055 * values ** (1 / 2.4) - 0.055)


class GltfMaterials:
    """This class builds the materials of one glTF document, and decodes each image once."""

    def __init__(
        self, document: Json, buffers: list[bytes], location: FileLocation, context: LoadContext
    ) -> None:
        self._document = document
        self._buffers = buffers
        self._location = location
        self._context = context
        self._files = ImageLoader(context)
        self._images: dict[int, Texture | None] = {}
        self._textures: dict[tuple[int, float | None], Texture | None] = {}

    def apply(self, mesh: Mesh, number: int | None) -> tuple[Mesh, Material]:
        """Returns the mesh adjusted for the material of that number, and the material itself."""
        source = {} if number is None else self._document["materials"][number]
        pbr = source.get("pbrMetallicRoughness", {})
        *base, opacity = pbr.get("baseColorFactor", (1, 1, 1, 1))
        mode = source.get("alphaMode", "OPAQUE")
        cutoff = {"OPAQUE": 0, "MASK": source.get("alphaCutoff", 0.5)}.get(mode)  # None for BLEND.
        texture = None
        if reference := pbr.get("baseColorTexture"):
            texture = self._texture(reference["index"], cutoff)
            transform = reference.get("extensions", {}).get("KHR_texture_transform")
            mesh = _transform_uvs(mesh, transform)
        if mesh.colors is not None and mode != "BLEND":
            mesh.colors[:, 3] = 1
        return replace(mesh, double_sided=bool(source.get("doubleSided"))), Material(
            diffuse=rgb(to_srgb(base)),
            emissive=rgb(to_srgb(source.get("emissiveFactor", (0, 0, 0)))),
            opacity=clamp(opacity) if mode == "BLEND" else 1.0,
            texture=texture,
            lit="KHR_materials_unlit" not in source.get("extensions", {}),
            pbr=self._pbr(source),
        )

    def _pbr(self, source: Json) -> PbrMaterial:
        pbr = source.get("pbrMetallicRoughness", {})
        normals, occlusion = source.get("normalTexture", {}), source.get("occlusionTexture", {})
        glow = source.get("extensions", {}).get("KHR_materials_emissive_strength", {})
        return PbrMaterial(
            metallic=clamp(pbr.get("metallicFactor", 1)),
            roughness=clamp(pbr.get("roughnessFactor", 1)),
            metal_map=self._map(pbr.get("metallicRoughnessTexture")),
            normal_map=self._map(normals),
            normal_scale=float(np.clip(normals.get("scale", 1), -_MAX_FACTOR, _MAX_FACTOR)),
            occlusion_map=self._map(occlusion),
            occlusion_strength=clamp(occlusion.get("strength", 1)),
            emissive_map=self._map(source.get("emissiveTexture")),
            emissive_strength=float(np.clip(glow.get("emissiveStrength", 1), 0, _MAX_FACTOR)),
        )

    def _map(self, reference: Json | None) -> Texture | None:
        if reference and reference.get("texCoord", 0):
            self._context.warn(self._location, "maps on a second set of coordinates are left out")
            return None
        return self._texture(reference["index"], None) if reference else None

    def _texture(self, number: int, cutoff: float | None) -> Texture | None:
        """Returns a texture by number. With an alpha cutoff, each pixel is opaque or clear.

        Only an image with 2 or 4 components has an opacity to cut.
        """
        if (number, cutoff) not in self._textures:
            source = self._document["textures"][number]
            holder = source.get("extensions", {}).get("EXT_texture_webp", source)
            texture = self._image(holder["source"]) if "source" in holder else None
            if texture is not None and "sampler" in source:
                sampler = self._document["samplers"][source["sampler"]]
                across, up = (sampler.get(axis) != _CLAMP_TO_EDGE for axis in ("wrapS", "wrapT"))
                texture = replace(texture, repeat=(across, up))
            if texture is not None and cutoff is not None and texture.components in (2, 4):
                self._context.pixels.spend(texture.pixels.size // 4, self._location)
                pixels = texture.pixels.copy()
                pixels[..., 3] = 255 * (pixels[..., 3] >= 255 * cutoff)
                texture = replace(texture, pixels=pixels)
            self._textures[number, cutoff] = texture
        return self._textures[number, cutoff]

    def _image(self, number: int) -> Texture | None:
        image = self._document["images"][number]
        if "uri" in image:
            return self._files.first_usable([image["uri"]], self._location)
        if number not in self._images:
            view = self._document["bufferViews"][image["bufferView"]]
            start = view.get("byteOffset", 0)
            data = self._buffers[view["buffer"]][start : start + view["byteLength"]]
            try:
                self._images[number] = decode_texture(data, self._location, self._context)
            except OSError as error:
                self._images[number] = None
                cause = f"a texture is left out: image {number}: {error}"
                self._context.warn(self._location, cause)
        return self._images[number]


def _transform_uvs(mesh: Mesh, transform: Json | None) -> Mesh:
    if not transform or mesh.uvs is None:
        return mesh
    cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
    downward = mesh.uvs * (1, -1) + (0, 1)  # glTF counts v from the top.
    moved = downward * transform.get("scale", 1) @ [[cos, -sin], [sin, cos]]
    uvs = (moved + transform.get("offset", 0)) * (1, -1) + (0, 1)
    return replace(mesh, uvs=uvs.astype(np.float32))

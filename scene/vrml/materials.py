"""This module builds materials and textures, converting VRML97's lighting rules to `Material`'s."""

from dataclasses import replace

import numpy as np

from oris.scene.colors import WHITE, clamp, rgb
from oris.scene.images import ImageLoader
from oris.scene.mesh import Material, Mesh, Texture
from oris.scene.reading import LoadContext
from oris.scene.videos import decode_image_or_video
from oris.scene.vrml.graph import VrmlNode

# For 1 to 4 components: which bytes of a pixel are red, green, blue and opacity. See `_pixels`.
_PIXEL_BYTES = {1: [0, 0, 0, 4], 2: [1, 1, 1, 0], 3: [2, 1, 0, 4], 4: [3, 2, 1, 0]}


def material_of(node: VrmlNode | None, texture: Texture | None, mesh: Mesh) -> Material:
    """Builds a material.

    Vertex colours and RGB textures replace the diffuse colour, and grey textures scale it.
    """
    if node is None:
        return Material(WHITE, texture=texture, lit=False)
    emissive = rgb(node.floats("emissiveColor"))
    opacity = 1 - clamp(node.number("transparency")) if takes_transparency(texture) else 1.0
    if mesh.kind != "triangles":
        return Material(emissive if mesh.colors is None else WHITE, opacity=opacity, lit=False)
    return Material(
        diffuse=rgb(node.floats("diffuseColor")) if takes_color(texture, mesh) else WHITE,
        emissive=emissive,
        specular=rgb(node.floats("specularColor")),
        shininess=clamp(node.number("shininess")),
        opacity=opacity,
        texture=texture,
    )


def takes_color(texture: Texture | None, mesh: Mesh) -> bool:
    """Returns whether the Material node's colour applies to a shape."""
    return mesh.colors is None and (texture is None or texture.components < 3)


def takes_transparency(texture: Texture | None) -> bool:
    """Returns whether the Material node's transparency applies. A texture's opacity replaces it."""
    return texture is None or texture.components in (1, 3)


def transform_uvs(mesh: Mesh, node: VrmlNode) -> Mesh:
    """Applies a TextureTransform, which translates, and then rotates and scales about `-center`."""
    if mesh.uvs is None:
        return mesh
    cos, sin = np.cos(node.number("rotation")), np.sin(node.number("rotation"))
    center = node.floats("center")
    turned = (mesh.uvs + node.floats("translation") + center) @ [[cos, sin], [-sin, cos]]
    return replace(mesh, uvs=(turned * node.floats("scale") - center).astype(np.float32))


class TextureLoader:
    """A texture loader decodes each image once, however many nodes name it."""

    def __init__(self, context: LoadContext) -> None:
        self._context = context
        self._by_node: dict[VrmlNode, Texture | None] = {}
        self.images = ImageLoader(context)
        self._videos = ImageLoader(context, decode_image_or_video)
        self._wrapped: dict[tuple[Texture, tuple[bool, bool]], Texture] = {}  # By wrap mode.

    def of(self, node: VrmlNode) -> Texture | None:
        if node not in self._by_node:
            texture, repeat = self._image(node), (node.flag("repeatS"), node.flag("repeatT"))
            if texture is not None:
                wrapped = replace(texture, repeat=repeat)
                texture = self._wrapped.setdefault((texture, repeat), wrapped)
            self._by_node[node] = texture
        return self._by_node[node]

    def _image(self, node: VrmlNode) -> Texture | None:
        if node.kind == "PixelTexture":
            return self._pixels(node)
        files = self.images if node.kind == "ImageTexture" else self._videos
        return files.first_usable(*node.strings("url"))

    def _pixels(self, node: VrmlNode) -> Texture | None:
        """Unpacks a PixelTexture, which has one integer for each pixel.

        Each is widened to eight bytes, of which byte 4 is 255: the opacity for an image with none.
        """
        image = node.integers("image")
        width, height, components = image[:3].tolist()
        if not width * height:
            return None
        self._context.pixels.spend(width * height, node.location)
        packed = ((image[3:] & 0xFFFFFFFF) | 0xFF << 32).astype("<i8")
        pixels = packed.view(np.uint8).reshape(height, width, 8)[..., _PIXEL_BYTES[components]]
        return Texture(np.ascontiguousarray(pixels), components=components)

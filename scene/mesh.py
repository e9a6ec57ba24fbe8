"""This module defines the meshes, materials and textures that models are made of."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Rgb: TypeAlias = tuple[float, float, float]  # sRGB, each from 0 to 1


@dataclass(frozen=True, eq=False)
class Video:
    """A video is the frames of an animated texture, which all show equally long."""

    frames: NDArray[np.uint8]  # Each frame is laid out as `Texture.pixels` is.
    seconds: float


@dataclass(frozen=True, eq=False)
class Texture:
    """A texture is a decoded image, with its wrapping mode and its animation, if any."""

    pixels: NDArray[np.uint8]  # height x width x 4, sRGB and opacity; row 0 is at v = 0
    repeat: tuple[bool, bool] = (True, True)
    components: int = 4  # In the file: 1 is grey, 2 grey and opacity, 3 RGB, and 4 RGBA.
    video: Video | None = None  # With a video, `pixels` is the first frame.


@dataclass(frozen=True)
class PbrMaterial:
    """A PBR material has glTF's metallic-roughness parameters. Each factor multiplies its map."""

    metallic: float
    roughness: float
    metal_map: Texture | None = None  # Roughness in green, and metalness in blue.
    normal_map: Texture | None = None
    normal_scale: float = 1.0
    occlusion_map: Texture | None = None  # The share of ambient light that arrives, in red.
    occlusion_strength: float = 1.0
    emissive_map: Texture | None = None
    emissive_strength: float = 1.0


@dataclass(frozen=True)
class Material:
    """A material says how a surface is shaded.

    Its colour is the product of `diffuse`, the vertex colour and the texture. Each reader converts
    its format's own rule to that product.
    """

    diffuse: Rgb = (0.8, 0.8, 0.8)
    emissive: Rgb = (0.0, 0.0, 0.0)
    specular: Rgb = (0.0, 0.0, 0.0)
    shininess: float = 0.2  # The specular exponent over 128.
    opacity: float = 1.0
    texture: Texture | None = None
    lit: bool = True
    pbr: PbrMaterial | None = None  # If given, it replaces `specular` and `shininess`.


@dataclass(frozen=True, eq=False)
class Mesh:
    """A mesh is an indexed list of triangles, lines or points, with their vertex attributes."""

    positions: NDArray[np.float32]  # vertices x 3
    indices: NDArray[np.uint32]  # elements x 3, 2 or 1; a triangle's front is counter-clockwise
    normals: NDArray[np.float32] | None = None  # vertices x 3; triangles always have them
    uvs: NDArray[np.float32] | None = None  # vertices x 2
    colors: NDArray[np.float32] | None = None  # vertices x 4, sRGB and opacity
    kind: Literal["triangles", "lines", "points"] = "triangles"
    double_sided: bool = False


@dataclass(frozen=True, eq=False)
class ModelPiece:
    """A model piece is a mesh with a material and a transform.

    Readers move mirroring into the mesh, so the transform preserves the winding.
    """

    mesh: Mesh
    material: Material
    transform: NDArray[np.float64]  # 4 x 4, for row vectors: the translation is row 3


@dataclass(frozen=True)
class Sky:
    """A sky is a colour gradient, with an optional cube map.

    Its angles rise from 0, straight up, to pi.
    """

    angles: tuple[float, ...]
    colors: tuple[Rgb, ...]
    panorama: tuple[Texture | None, ...] = ()  # Right, left, top, bottom, back and front, if any.

"""This module defines the meshes, materials and textures that models are made of."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Rgb: TypeAlias = tuple[float, float, float]  # sRGB, each from 0 to 1


@dataclass(frozen=True, eq=False)
class Film:
    frames: NDArray[np.uint8]  # Each laid out as a texture's pixels, and shown equally long.
    seconds: float


@dataclass(frozen=True, eq=False)
class Texture:
    pixels: NDArray[np.uint8]  # height x width x 4, sRGB and opacity; row 0 is at v = 0
    repeat: tuple[bool, bool] = (True, True)
    components: int = 4  # What the file held: grey, grey and opacity, RGB, or RGB and opacity.
    film: Film | None = None  # If it moves; `pixels` is then the first frame.


@dataclass(frozen=True)
class PbrMaterial:
    """glTF's way to reflect light. Each factor multiplies its map, where there is one."""

    metallic: float
    roughness: float
    metal_map: Texture | None = None  # Roughness in green, and metalness in blue.
    normal_map: Texture | None = None
    normal_scale: float = 1.0
    occlusion_map: Texture | None = None  # In red.
    occlusion_strength: float = 1.0
    emissive_map: Texture | None = None
    emissive_strength: float = 1.0


@dataclass(frozen=True)
class Material:
    """The colour is diffuse x vertex colour x texture; readers fold their format's rule in."""

    diffuse: Rgb = (0.8, 0.8, 0.8)
    emissive: Rgb = (0.0, 0.0, 0.0)
    specular: Rgb = (0.0, 0.0, 0.0)
    shininess: float = 0.2  # The specular exponent over 128.
    opacity: float = 1.0
    texture: Texture | None = None
    lit: bool = True
    pbr: PbrMaterial | None = None  # It takes the place of `specular` and `shininess`.


@dataclass(frozen=True, eq=False)
class Mesh:
    positions: NDArray[np.float32]  # vertices x 3
    indices: NDArray[np.uint32]  # elements x 3, 2 or 1; a triangle's front is counter-clockwise
    normals: NDArray[np.float32] | None = None  # vertices x 3; triangles always have them
    uvs: NDArray[np.float32] | None = None  # vertices x 2
    colors: NDArray[np.float32] | None = None  # vertices x 4, sRGB and opacity
    kind: Literal["triangles", "lines", "points"] = "triangles"
    double_sided: bool = False


@dataclass(frozen=True, eq=False)
class ModelPiece:
    """A mesh in its place. Readers fold mirroring into the mesh, so a transform keeps the front."""

    mesh: Mesh
    material: Material
    transform: NDArray[np.float64]  # 4 x 4 for row vectors, as pyrr's: the translation is row 3


@dataclass(frozen=True)
class Sky:
    """Colours by angle from straight up, from 0 to pi, in rising order."""

    angles: tuple[float, ...]
    colors: tuple[Rgb, ...]
    panorama: tuple[Texture | None, ...] = ()  # Right, left, top, bottom, back and front, if any.

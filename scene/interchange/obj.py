"""This module reads Wavefront OBJ files, with their MTL files and textures."""

import io
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from trimesh.exchange.obj import load_obj

from oris.scene.colors import clamp, rgb
from oris.scene.errors import FileLocation
from oris.scene.faces import Faces
from oris.scene.images import ImageLoader
from oris.scene.interchange.arrays import check_vertices, geometries, mesh_of, piece_of
from oris.scene.limits import check_concave_faces, element_quota
from oris.scene.mesh import Material, ModelPiece, Rgb
from oris.scene.reading import LoadContext, decode_text, describe_failure

_COMMENT = re.compile(r"(?<!\S)#.*")  # A '#' within a word is part of a name.
_LIBRARY = re.compile(r"^mtllib (.+)", re.MULTILINE)
_AFTER_VERTEX = re.compile(r"/\S*")  # A corner is written "vertex/uv/normal".
_MAP_OPTIONS = re.compile(r"(?:-\w+ (?:(?:[-+.\d]+|on|off) )+)*")  # Such as "-s 1 1 1 ".


def read_obj(location: FileLocation, data: bytes, context: LoadContext) -> Iterator[ModelPiece]:
    lines = list(_statements(data))
    _resolve_relative_indices(lines)
    _split_concave_faces(lines, location, context)
    text = "\n".join(lines)
    materials = _materials(_LIBRARY.findall(text), location, context)
    # trimesh only has to tell which material each mesh has, so it is given their bare names.
    names = "".join(f"newmtl {name}\n" for name in materials).encode()
    loaded = load_obj(io.StringIO(f"mtllib names\n{text}"), resolver={"names": names})
    if not (surfaces := geometries(loaded)):
        raise ValueError("it has no vertices")
    for surface in surfaces:
        name = surface["visual"].material.name if surface.get("visual") else None
        mesh = mesh_of(surface, location, context, smooth=True)
        yield piece_of(mesh, materials.get(name or "", Material()))


def _statements(data: bytes) -> Iterator[str]:
    """Yields the lines without comments and with single spaces, since trimesh drops any others."""
    text = _COMMENT.sub("", decode_text(data)).replace("\\\n", " ")
    return (" ".join(words) for words in map(str.split, text.split("\n")) if words)


def _resolve_relative_indices(lines: list[str]) -> None:
    """Makes negative indices absolute.

    They count back from their own line, but trimesh would count from the end of the file.
    """
    seen: Counter[str] = Counter()
    for number, line in enumerate(lines):
        keyword, _, corners = line.partition(" ")
        seen[keyword] += 1
        if keyword == "f" and "-" in corners:
            lines[number] = " ".join(["f", *(_absolute(each, seen) for each in corners.split())])


def _split_concave_faces(lines: list[str], location: FileLocation, context: LoadContext) -> None:
    """Checks the faces' indices and triangulates the concave faces.

    Left alone, trimesh would make a fan of every polygon, and read index 0 as 1.
    """
    numbers = [n for n, line in enumerate(lines) if line.startswith("f ") and line.count(" ") > 2]
    if not numbers:
        return
    sizes = np.array([lines[number].count(" ") for number in numbers])
    corners = " ".join(lines[number][2:] for number in numbers)
    indices = np.loadtxt([_AFTER_VERTEX.sub("", corners)], np.int64, ndmin=1)
    vertices = [line for line in lines if line.startswith("v ")]
    check_vertices(indices, len(vertices), first=1)
    element_quota(context.limits).spend(int((sizes - 2).sum()), location)
    faces = Faces(np.loadtxt(vertices, usecols=(1, 2, 3), ndmin=2), indices - 1, sizes)
    check_concave_faces(faces, context.limits, location)
    for face in faces.concave.tolist():
        words = lines[numbers[face]].split()[1:]
        triangles = ([words[corner] for corner in each] for each in faces.clip_ears(face))
        lines[numbers[face]] = "\n".join(" ".join(["f", *each]) for each in triangles)


def _absolute(corner: str, seen: Counter[str]) -> str:
    """Returns a corner with positive indices. `seen` counts the lines of each keyword so far."""
    indices = corner.split("/")
    for slot, (index, kind) in enumerate(zip(indices, ("v", "vt", "vn"), strict=False)):
        if index.startswith("-"):
            if -int(index) > seen[kind]:
                raise ValueError(f"index {index} counts back past the first '{kind}' line")
            indices[slot] = str(seen[kind] + 1 + int(index))
    return "/".join(indices)


def _materials(
    libraries: list[str], location: FileLocation, context: LoadContext
) -> dict[str, Material]:
    materials, images = {}, ImageLoader(context)
    for line in dict.fromkeys(libraries):
        # One line may name several files, and one name may hold spaces.
        for url in re.split(r"(?i)(?<=\.mtl) ", line):
            try:
                name = context.resolve(location.file, url)
                entries = _entries(context.contents(name))
            except OSError as error:
                context.warn(location, f"materials are left out: {describe_failure(url, error)}")
                continue
            for label, entry in entries.items():
                materials[label] = _material(entry, FileLocation(name), images)
    return materials


def _entries(data: bytes) -> dict[str, dict[str, str]]:
    """Returns each material in an MTL file by name, with its statements by keyword."""
    entries: dict[str, dict[str, str]] = {}
    entry: dict[str, str] = {}
    for statement in _statements(data):
        keyword, _, rest = statement.partition(" ")
        if keyword == "newmtl":
            entry = entries[rest] = {}
        else:
            entry[keyword.lower()] = rest
    return entries


def _material(entry: dict[str, str], location: FileLocation, images: ImageLoader) -> Material:
    """Builds a material from an MTL entry.

    Kd, Ke and Ks are the diffuse, emissive and specular colours, and Ns is the specular exponent. d
    is the opacity, and Tr the transparency.
    """
    url = _MAP_OPTIONS.sub("", entry.get("map_kd", ""), count=1)
    return Material(
        diffuse=_color(entry.get("kd", "0.8")),
        emissive=_color(entry.get("ke", "0")),
        specular=_color(entry.get("ks", "0")),
        shininess=clamp(float(entry.get("ns", "25")) / 128),
        opacity=clamp(float(entry["d"]) if "d" in entry else 1 - float(entry.get("tr", "0"))),
        texture=images.first_usable([url], location),
    )


def _color(text: str) -> Rgb:
    """Parses three numbers, or one number for a grey."""
    return rgb([float(word) for word in (text.split() * 3)[:3]])

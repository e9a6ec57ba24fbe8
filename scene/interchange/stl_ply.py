"""This module reads STL and PLY files, the bare surfaces that CAD tools and scanners write."""

import io
import re
from collections.abc import Iterator

import numpy as np
from trimesh.exchange import ply, stl

from oris.scene.errors import FileLocation
from oris.scene.images import ImageLoader
from oris.scene.interchange.arrays import geometries, mesh_of, piece_of
from oris.scene.mesh import Material, ModelPiece
from oris.scene.reading import LoadContext, decode_text

_TEXTURE_FILE = re.compile(rb"^comment +TextureFile +(.+)", re.IGNORECASE | re.MULTILINE)


def read_stl(location: FileLocation, data: bytes, context: LoadContext) -> Iterator[ModelPiece]:
    try:
        loaded = stl.load_stl_binary(io.BytesIO(data))
    except stl.HeaderError as error:
        text = decode_text(data)
        if "endsolid" not in text.lower():
            cause = "it is neither text that ends in 'endsolid', nor as long as its header says"
            raise ValueError(cause) from error
        loaded = stl.load_stl_ascii(io.StringIO(text))
    for solid in geometries(loaded):
        yield piece_of(mesh_of(solid, location, context, smooth=False), Material())


def read_ply(location: FileLocation, data: bytes, context: LoadContext) -> Iterator[ModelPiece]:
    header, end, body = data.partition(b"end_header")
    if not end:
        raise ValueError("its header has no 'end_header'")
    texture = None
    if named := _TEXTURE_FILE.search(header):
        texture = ImageLoader(context).first_usable([decode_text(named[1])], location)
    # Comments may be in any encoding, and trimesh stops at an empty line.
    lines = [line for line in decode_text(header).splitlines() if line.strip()]
    if b"format ascii" in header:
        body = decode_text(body).encode()
    cleaned = "\n".join([*lines, ""]).encode() + end + body
    loaded = ply.load_ply(io.BytesIO(cleaned), skip_materials=True)
    for name, element in loaded["metadata"]["_ply_raw"].items():
        if name in ("vertex", "face") and _rows(element.get("data")) < element["length"]:
            raise ValueError(f"it ends before the last of its {element['length']} {name} lines")
    for surface in geometries(loaded):
        mesh = mesh_of(surface, location, context, smooth=True)
        yield piece_of(mesh, Material(texture=texture))


def _rows(table: dict[str, np.ndarray] | np.ndarray | None) -> int:
    """Returns how many rows trimesh read of a PLY element, which it may keep by columns."""
    if isinstance(table, dict):
        return min(map(len, table.values()), default=0)
    return 0 if table is None else len(table)

"""glTF 2.0. trimesh decodes the buffers and the nodes; the materials are read from the JSON."""

import io
import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from trimesh.exchange.gltf import load_gltf

from oris.scene.assembly import ELEMENTS
from oris.scene.errors import Place, SceneError
from oris.scene.interchange.arrays import Loaded, mesh_of
from oris.scene.interchange.gltf_materials import EXTENSIONS, Json, Materials, to_srgb
from oris.scene.limits import Allowance
from oris.scene.mesh import Material, Mesh, Piece
from oris.scene.reading import Reading, decode_text, explain
from oris.scene.transforms import Matrix

_GLB_HEADER = struct.Struct("<4sIII4s")  # Magic, version, length; then the JSON's length and tag.
_CHUNK_HEADER = 8
_READ_MODES = (0, 1, 4, 5)  # Points, lines, triangles and triangle strips.


def read_glb(place: Place, data: bytes, reading: Reading) -> Iterator[Piece]:
    if len(data) < _GLB_HEADER.size or not data.startswith(b"glTF"):
        raise ValueError("it does not start with a GLB header")
    _, version, length, json_length, _ = _GLB_HEADER.unpack_from(data)
    if version != 2:
        raise SceneError(place, f"this is glTF {version}, not glTF 2")
    if len(data) < length:
        raise ValueError(f"it ends after {len(data):,} of its {length:,} bytes")
    end = _GLB_HEADER.size + json_length
    return read_gltf(place, data[_GLB_HEADER.size : end], reading, data[end + _CHUNK_HEADER :])


def read_gltf(place: Place, data: bytes, reading: Reading, binary: bytes = b"") -> Iterator[Piece]:
    try:
        document = json.loads(decode_text(data))
    except json.JSONDecodeError as error:
        raise SceneError(Place(place.file, error.lineno), f"broken JSON: {error.msg}") from error
    _check(document, place, reading)
    buffers = [_buffer(each, binary, place, reading) for each in document.get("buffers", [])]
    materials = Materials(document, buffers, place, reading)
    loaded = load_gltf(
        io.StringIO(json.dumps(_for_trimesh(document))),
        resolver={str(number): buffer for number, buffer in enumerate(buffers)},
    )
    drawn: dict[str, tuple[Mesh, Material]] = {}
    for name, matrix in _placements(loaded):
        if name not in drawn:
            drawn[name] = _primitive(loaded["geometry"][name], materials, place, reading)
        yield Piece(*drawn[name], matrix)


def _check(document: Json, place: Place, reading: Reading) -> None:
    """Tells of what trimesh would silently get wrong, or would allocate without a limit."""
    if not (version := str(document["asset"]["version"])).startswith("2"):
        raise SceneError(place, f"this is glTF {version}, not glTF 2")
    for extension in document.get("extensionsRequired", []):
        if extension not in EXTENSIONS:
            raise SceneError(place, f"it needs {extension}, which is not supported")
    # Three indices, and three vertices with up to three more attributes, for each triangle.
    entries = Allowance(15 * reading.limits.elements, "accessor entries")
    for accessor in document.get("accessors", []):
        entries.spend(abs(accessor["count"]), place)
        if "sparse" in accessor:
            reading.warn(place, "the changes in sparse accessors are not applied")
    meshes, nodes = document.get("meshes", []), Allowance(reading.limits.nodes, "nodes")
    for node in document.get("nodes", []):
        nodes.spend(1 + (len(meshes[node["mesh"]]["primitives"]) if "mesh" in node else 0), place)
    elements = Allowance(reading.limits.elements, ELEMENTS)
    for primitive in (primitive for mesh in meshes for primitive in mesh["primitives"]):
        counted = primitive.get("indices", primitive["attributes"]["POSITION"])
        elements.spend(document["accessors"][counted]["count"] // 3, place)
        if primitive.get("mode", 4) not in _READ_MODES:
            reading.warn(place, "line strips, line loops and triangle fans are left out")


def _buffer(buffer: Json, binary: bytes, place: Place, reading: Reading) -> bytes:
    try:
        uri = buffer.get("uri")
        data = binary if uri is None else reading.contents(reading.locate(place.file, uri))
    except OSError as error:
        raise SceneError(place, f"a buffer is missing: {explain(buffer['uri'], error)}") from error
    if len(data) < buffer["byteLength"]:
        raise ValueError(f"a buffer has {len(data):,} of its {buffer['byteLength']:,} bytes")
    return data


def _for_trimesh(document: Json) -> Json:
    """Buffers and materials by number, and no images. Cameras would hide their nodes' children."""
    return {
        **{key: value for key, value in document.items() if key != "images"},
        "buffers": [{"uri": str(n)} for n, _ in enumerate(document.get("buffers", []))],
        "materials": [{"name": str(n)} for n, _ in enumerate(document.get("materials", []))],
        "nodes": [
            {key: value for key, value in node.items() if key != "camera"}
            for node in document.get("nodes", [])
        ],
    }


def _placements(loaded: Loaded) -> Iterator[tuple[str, Matrix]]:
    """Each use of a geometry, with its matrix."""
    edges: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for edge in loaded["graph"]:
        edges[edge["frame_from"]].append(edge)
    seen = set()
    stack = [(loaded["base_frame"], np.eye(4))]
    while stack:
        frame, parent = stack.pop()
        if frame in seen:
            raise ValueError(f"node {frame} has several parents, or contains itself")
        seen.add(frame)
        for edge in edges[frame]:
            matrix = edge["matrix"].T @ parent
            stack.append((edge["frame_to"], matrix))
            if "geometry" in edge:
                yield edge["geometry"], matrix


def _primitive(
    loaded: Loaded, materials: Materials, place: Place, reading: Reading
) -> tuple[Mesh, Material]:
    mesh = mesh_of(loaded, place, reading, double_sided=False)
    if mesh.colors is not None:
        mesh.colors[:, :3] = to_srgb(mesh.colors[:, :3])
    mesh, material = materials.dress(
        mesh, int(loaded["visual"].material.name) if "visual" in loaded else None
    )
    return mesh, material if mesh.kind == "triangles" else replace(material, lit=False)

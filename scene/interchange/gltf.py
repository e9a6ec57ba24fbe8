"""This module reads glTF 2.0. trimesh decodes the buffers and nodes, but not the materials."""

import io
import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from trimesh.exchange.gltf import load_gltf

from oris.scene.errors import FileLocation, SceneError
from oris.scene.interchange.arrays import Loaded, mesh_of
from oris.scene.interchange.gltf_materials import EXTENSIONS, GltfMaterials, Json, to_srgb
from oris.scene.limits import Quota, element_quota
from oris.scene.mesh import Material, Mesh, ModelPiece
from oris.scene.reading import LoadContext, decode_text, describe_failure
from oris.scene.transforms import Matrix

_GLB_HEADER = struct.Struct("<4sIII4s")  # Magic, version, length; then the JSON's length and tag.
_CHUNK_HEADER = 8  # The bytes of length and tag that come before the binary chunk.
_READ_MODES = (0, 1, 4, 5)  # Points, lines, triangles and triangle strips.


def read_glb(location: FileLocation, data: bytes, context: LoadContext) -> Iterator[ModelPiece]:
    if len(data) < _GLB_HEADER.size or not data.startswith(b"glTF"):
        raise ValueError("it does not start with a GLB header")
    _, version, length, json_length, _ = _GLB_HEADER.unpack_from(data)
    if version != 2:
        raise SceneError(location, f"this is glTF {version}, not glTF 2")
    if len(data) < length:
        raise ValueError(f"it ends after {len(data):,} of its {length:,} bytes")
    end = _GLB_HEADER.size + json_length
    return read_gltf(location, data[_GLB_HEADER.size : end], context, data[end + _CHUNK_HEADER :])


def read_gltf(
    location: FileLocation, data: bytes, context: LoadContext, binary: bytes = b""
) -> Iterator[ModelPiece]:
    try:
        document = json.loads(decode_text(data))
    except json.JSONDecodeError as error:
        location = FileLocation(location.file, error.lineno)
        raise SceneError(location, f"broken JSON: {error.msg}") from error
    _check(document, location, context)
    buffers = [_buffer(each, binary, location, context) for each in document.get("buffers", [])]
    materials = GltfMaterials(document, buffers, location, context)
    loaded = load_gltf(
        io.StringIO(json.dumps(_for_trimesh(document))),
        resolver={str(number): buffer for number, buffer in enumerate(buffers)},
    )
    drawn: dict[str, tuple[Mesh, Material]] = {}
    for name, matrix in _placements(loaded):
        if name not in drawn:
            drawn[name] = _primitive(loaded["geometry"][name], materials, location, context)
        yield ModelPiece(*drawn[name], matrix)


def _check(document: Json, location: FileLocation, context: LoadContext) -> None:
    """Reports what trimesh would silently get wrong, or would allocate without a limit."""
    if not (version := str(document["asset"]["version"])).startswith("2"):
        raise SceneError(location, f"this is glTF {version}, not glTF 2")
    for extension in document.get("extensionsRequired", []):
        if extension not in EXTENSIONS:
            raise SceneError(location, f"it needs {extension}, which is not supported")
    # Three indices, and three vertices with up to three more attributes, for each triangle.
    entries = Quota(15 * context.limits.elements, "accessor entries")
    for accessor in document.get("accessors", []):
        entries.spend(abs(accessor["count"]), location)
        if "sparse" in accessor:
            context.warn(location, "the changes in sparse accessors are not applied")
    meshes, nodes = document.get("meshes", []), Quota(context.limits.nodes, "nodes")
    for node in document.get("nodes", []):
        primitives = len(meshes[node["mesh"]]["primitives"]) if "mesh" in node else 0
        nodes.spend(1 + primitives, location)
    elements = element_quota(context.limits)
    for primitive in (primitive for mesh in meshes for primitive in mesh["primitives"]):
        counted = primitive.get("indices", primitive["attributes"]["POSITION"])
        elements.spend(document["accessors"][counted]["count"] // 3, location)
        if primitive.get("mode", 4) not in _READ_MODES:  # The default is triangles.
            context.warn(location, "line strips, line loops and triangle fans are left out")


def _buffer(buffer: Json, binary: bytes, location: FileLocation, context: LoadContext) -> bytes:
    """Returns a buffer's bytes: from its URI, or else from a GLB file's binary chunk."""
    try:
        uri = buffer.get("uri")
        data = binary if uri is None else context.contents(context.resolve(location.file, uri))
    except OSError as error:
        cause = f"a buffer is missing: {describe_failure(buffer['uri'], error)}"
        raise SceneError(location, cause) from error
    if len(data) < buffer["byteLength"]:
        raise ValueError(f"a buffer has {len(data):,} of its {buffer['byteLength']:,} bytes")
    return data


def _for_trimesh(document: Json) -> Json:
    """Returns the document with its buffers and materials named by number, and with no images.

    Cameras are removed too, since trimesh would drop the children of their nodes.
    """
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
    """Yields each use of a geometry in the node tree, with its world matrix."""
    edges: dict[str, list[Json]] = defaultdict(list)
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
            matrix = edge["matrix"].T @ parent  # trimesh's matrices are for column vectors.
            stack.append((edge["frame_to"], matrix))
            if "geometry" in edge:
                yield edge["geometry"], matrix


def _primitive(
    loaded: Loaded, materials: GltfMaterials, location: FileLocation, context: LoadContext
) -> tuple[Mesh, Material]:
    """Builds one mesh with its material, whose number `_for_trimesh` has made its name."""
    mesh = mesh_of(loaded, location, context, smooth=False)
    if mesh.colors is not None:
        mesh.colors[:, :3] = to_srgb(mesh.colors[:, :3])
    number = int(loaded["visual"].material.name) if "visual" in loaded else None
    mesh, material = materials.apply(mesh, number)
    return mesh, material if mesh.kind == "triangles" else replace(material, lit=False)

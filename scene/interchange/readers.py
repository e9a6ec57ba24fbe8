"""This module picks the reader for a mesh file, and reports its failures as scene errors.

The readers call trimesh's format loaders directly. Those take bytes and a resolver and return plain
arrays, so they open no path and need no SciPy.
"""

from oris.scene.assembly import ModelBuilder
from oris.scene.errors import FileLocation, SceneError
from oris.scene.interchange.gltf import read_glb, read_gltf
from oris.scene.interchange.obj import read_obj
from oris.scene.interchange.stl_ply import read_ply, read_stl
from oris.scene.model import Model
from oris.scene.reading import LoadContext

_READERS = {"glb": read_glb, "gltf": read_gltf, "obj": read_obj, "ply": read_ply, "stl": read_stl}


def read_mesh_file(name: str, data: bytes, suffix: str, context: LoadContext) -> Model:
    builder, location = ModelBuilder(context.limits), FileLocation(name)
    try:
        for piece in _READERS[suffix](location, data, context):
            builder.add(piece, location)
    except SceneError:
        raise
    except Exception as error:  # trimesh checks little, so a broken file may raise anything.
        raise SceneError(location, f"not a valid {suffix.upper()} file: {_cause(error)}") from error
    return Model(builder.pieces, warnings=context.warnings)


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{error} is missing or unknown"
    if isinstance(error, IndexError):
        return f"it refers to something that it does not hold ({error})"
    return str(error) or "its sizes do not add up"

"""This module has the entry points that load a model, a texture or a sound by name.

Every byte comes through the caller's `read` function. It takes a normalised POSIX path, and raises
OSError for a file that is missing or not allowed. A file that a model names is looked for from the
model's folder: "wood.png" in "room/desk.wrl" is read as "room/wood.png".
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np

from oris.scene.clips import Clip, decode_clip
from oris.scene.errors import FileLocation, SceneError
from oris.scene.limits import DEFAULT_LIMITS, Limits
from oris.scene.mesh import Texture
from oris.scene.model import Model
from oris.scene.reading import LoadContext, ReadFile
from oris.scene.videos import decode_image_or_video
from oris.scene.vrml.flatten import flatten
from oris.scene.vrml.linker import VrmlLinker

_MESH_FORMATS = ("glb", "gltf", "obj", "ply", "stl")


def load_model(name: str, read: ReadFile, limits: Limits = DEFAULT_LIMITS) -> Model:
    """Loads a mesh format by its suffix, and any other file as VRML97. Raises SceneError."""
    context = LoadContext(read, limits)
    with _as_scene_error(name):
        data = context.contents(name)
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix[1:]
    # `ModelBuilder` refuses a number that overflows, and names its location.
    with np.errstate(all="ignore"):
        if suffix in _MESH_FORMATS:
            from oris.scene.interchange.readers import read_mesh_file  # trimesh is slow to import.

            return read_mesh_file(name, data, suffix, context)
        return flatten(VrmlLinker(context).link(name, data), context)


def load_model_file(path: Path) -> Model:
    """Loads a model, and any file that it names, straight from the disk."""
    return load_model(path.as_posix(), read_regular_file)


def load_texture(name: str, read: ReadFile, limits: Limits = DEFAULT_LIMITS) -> Texture:
    """Loads a still image, an animated image or a video. Raises SceneError."""
    context = LoadContext(read, limits)
    with _as_scene_error(name):
        return decode_image_or_video(context.contents(name), FileLocation(name), context)


def load_sound(name: str, read: ReadFile, limits: Limits = DEFAULT_LIMITS) -> Clip:
    """Loads a sound clip from a sound file, or from a video's sound track. Raises SceneError."""
    context = LoadContext(read, limits)
    with _as_scene_error(name):
        return decode_clip(context.contents(name), FileLocation(name), context)


@contextmanager
def _as_scene_error(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SceneError(FileLocation(name), error.strerror or str(error)) from error


def read_regular_file(name: str) -> bytes:
    path = Path(name)
    if path.exists() and not path.is_file():  # A pipe or a device might never end.
        raise OSError("not a regular file")
    return path.read_bytes()

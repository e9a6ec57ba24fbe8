"""This module says which file names an export may hold. A client refuses to write any others."""

import re

from oris.protocol.limits import MAX_FILE_NAME_LENGTH
from oris.protocol.uploads import is_safe_name, is_sound_name

DESCRIPTION_FILE = "world.xml"
SINGLE_INSTANCES_FILE = "single-instances.ors"
DATA_FILES = "files"  # An `Inquire` with this `name` asks for an export's data files.

_SOURCE = re.compile(r"\w[\w-]{0,199}(\.part[0-9]+)?\.ors")  # A long text is cut into parts.
_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".ods", ".xls", ".xlsb", ".xlsx"),
    *(".wrl", ".wrz", ".vrml", ".gz", ".gltf", ".glb", ".bin", ".obj", ".mtl", ".ply", ".stl"),
    *(".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tga", ".tif", ".tiff", ".webp"),
    *(".mp4", ".mpg", ".mpeg", ".mov", ".webm"),
)


def is_text_name(name: str) -> bool:
    """Returns whether the name is that of the world's description or of a source file."""
    return name == DESCRIPTION_FILE or _SOURCE.fullmatch(name) is not None


def is_data_name(name: str) -> bool:
    """Returns whether the name is that of a table, model, image, video or sound.

    No part of its path may be hidden, by starting with a dot.
    """
    is_plain = is_safe_name(name) and name.isprintable() and "/." not in f"/{name}"
    is_data = name.lower().endswith(_DATA_SUFFIXES) or is_sound_name(name)
    return is_plain and is_data and len(name) <= MAX_FILE_NAME_LENGTH

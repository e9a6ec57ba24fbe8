"""Sending a model or an image: `BeginUpload`, its `Piece`s, and then `FinishUpload`."""

from typing import TypeAlias

from msgspec import Struct

from oris.protocol.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, MIB

_SOUND_SUFFIXES = (".aif", ".aiff", ".au", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav")


class BeginUpload(Struct, frozen=True, tag=True):
    """Asks for room for all of the files. It ends any upload that was left unfinished."""

    request: int
    size: int
    files: int


class Piece(Struct, frozen=True, tag=True):
    """The next part of a file. The first file is the model or image, which names the others."""

    name: str
    data: bytes


class FinishUpload(Struct, frozen=True, tag=True):
    """Answered with the name by which code loads it."""

    request: int
    is_model: bool


Upload: TypeAlias = BeginUpload | Piece | FinishUpload


def why_too_large(size: int, files: int) -> str:
    """Why an upload is too large; empty if it is not."""
    if size > MAX_UPLOAD_BYTES:
        return f"an upload may take at most {MAX_UPLOAD_BYTES // MIB} MiB"
    if files > MAX_UPLOAD_FILES:
        return f"an upload may have at most {MAX_UPLOAD_FILES} files"
    return ""


def is_sound_name(name: str) -> bool:
    """An upload that is no model is a sound if its name says so, and otherwise an image."""
    return name.lower().endswith(_SOUND_SUFFIXES)


def is_safe_name(name: str) -> bool:
    """Whether it is a plain relative path, which stays inside its folder on any system."""
    return not {"", ".", ".."} & set(name.split("/")) and not {"\\", ":"} & set(name)

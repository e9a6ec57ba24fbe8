"""This module declares the messages of an upload: `BeginUpload`, `Piece`s and `FinishUpload`."""

from typing import Annotated, TypeAlias

from oris.protocol.client_message import ClientMessage, Policy, Request
from oris.protocol.errors import ProtocolError
from oris.protocol.limits import MAX_FILE_NAME_LENGTH, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, MIB
from oris.protocol.validation import at_least, one_line

_SOUND_SUFFIXES = (".aif", ".aiff", ".au", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav")


def check_file_name(name: str) -> None:
    """Raises `ProtocolError` unless a file of an upload may have this name."""
    one_line("a file's name", MAX_FILE_NAME_LENGTH)(name)
    if not is_safe_name(name):
        raise ProtocolError(f"a file's name must be a plain relative path, not {name!r}")


class BeginUpload(Request, frozen=True, tag=True):
    """A creator sends `BeginUpload` to reserve room for all the files. The answer is empty.

    It ends any upload of theirs that was left unfinished.
    """

    policy = Policy(needs="upload", routing="server", durable=False)
    size: Annotated[int, at_least(0, "an upload's size")]
    files: Annotated[int, at_least(1, "the number of files")]


class Piece(ClientMessage, frozen=True, tag=True):
    """A creator sends `Piece` with the next part of a file. Nothing answers it.

    The first file is the model, image or sound itself, and the others are those that it names.
    """

    policy = Policy(needs="upload", routing="server", durable=False)
    name: Annotated[str, check_file_name]
    data: bytes


class FinishUpload(Request, frozen=True, tag=True):
    """A creator sends `FinishUpload` after the last piece, to have the files decoded and kept.

    The answer is the name by which code loads the upload.
    """

    policy = Policy(needs="upload", routing="server", durable=False)
    is_model: bool  # Otherwise it is a sound or an image, as its name says.


Upload: TypeAlias = BeginUpload | Piece | FinishUpload


def why_too_large(size: int, files: int) -> str:
    """Returns why an upload is too large, or "" if it is not."""
    if size > MAX_UPLOAD_BYTES:
        return f"an upload may take at most {MAX_UPLOAD_BYTES // MIB} MiB"
    if files > MAX_UPLOAD_FILES:
        return f"an upload may have at most {MAX_UPLOAD_FILES} files"
    return ""


def is_sound_name(name: str) -> bool:
    """Returns whether the name is a sound's. Any other upload is a model or an image."""
    return name.lower().endswith(_SOUND_SUFFIXES)


def is_safe_name(name: str) -> bool:
    """Returns whether the name is a relative path that stays in its folder on any system."""
    return not {"", ".", ".."} & set(name.split("/")) and not {"\\", ":"} & set(name)

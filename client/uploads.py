"""This module uploads a model, an image or a sound, with the other files that it needs."""

import asyncio
import errno
import re
from pathlib import Path

from oris.client.session import Session
from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.protocol.limits import CHUNK_BYTES, MAX_UPLOAD_BYTES
from oris.protocol.roles import why_not
from oris.protocol.uploads import (
    BeginUpload,
    FinishUpload,
    Piece,
    check_file_name,
    is_safe_name,
    is_sound_name,
    why_too_large,
)

_IMAGE_SUFFIX = re.compile(r"\.(bmp|gif|jpe?g|png|p[bgp]m|rgba?|sgi|tga|tiff?|webp)", re.IGNORECASE)


def is_model_file(path: Path) -> bool:
    return not (_IMAGE_SUFFIX.fullmatch(path.suffix) or is_sound_name(path.name))


async def upload(session: Session, path: Path) -> str:
    """Uploads the file, and returns the name by which code loads it."""
    if reason := why_not(session.role, "upload"):
        raise Denied(reason)
    is_model = is_model_file(path)
    files = await asyncio.to_thread(collect_files, path, is_model)
    size = sum(map(len, files.values()))

    connection = await session.connected()  # An upload does not outlast its connection.
    # The 1 stands for the request's number, which `send_request` fills in.
    await session.send_request(BeginUpload(1, size, len(files)), connection)
    for name, data in files.items():
        for start in range(0, max(1, len(data)), CHUNK_BYTES):  # An empty file is one empty piece.
            await connection.send(Piece(name, data[start : start + CHUNK_BYTES]))
    answer = await session.send_request(FinishUpload(1, is_model), connection)
    return str(answer.value)


def collect_files(path: Path, is_model: bool) -> dict[str, bytes]:
    """Reads the file, and then the files that it names.

    Only those in its own folder are read, since the model may have come from a stranger.
    """
    from oris.scene.errors import SceneError  # The readers are slow to import.
    from oris.scene.loading import load_model

    check_file_name(path.name)
    folder = path.parent.resolve()
    files: dict[str, bytes] = {}

    def read(name: str) -> bytes:
        if name not in files:
            file = (folder / name).resolve()
            if name != path.name and not (is_safe_name(name) and file.is_relative_to(folder)):
                raise PermissionError(errno.EACCES, "it is outside the model's folder")
            if file.exists() and not file.is_file():  # A pipe or a device might never end.
                raise OSError(errno.EINVAL, "not a regular file")
            check_file_name(name)
            with file.open("rb") as opened:
                files[name] = opened.read(MAX_UPLOAD_BYTES + 1)
            if reason := why_too_large(sum(map(len, files.values())), len(files)):
                raise OrisError(f"cannot upload {path}: {reason}")
        return files[name]

    try:
        read(path.name)
        if is_model:
            load_model(path.name, read)  # Loading it calls `read` for each file that it names.
    except OSError as error:
        raise OrisError(f"cannot read {path}: {error.strerror}") from None
    except SceneError as error:
        raise OrisError(str(error)) from None
    return files

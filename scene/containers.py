"""This module opens a sound or video container from memory, with FFmpeg."""

import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from av.container import InputContainer


def open_container(data: bytes, formats: str, unknown: str, **options: str) -> "InputContainer":
    """Opens data in one of `formats`, as FFmpeg names them, or else raises `OSError(unknown)`."""
    import av  # Slow to import, and seldom needed.

    # Some of FFmpeg's other formats are playlists, which would have it open files and addresses.
    options |= {"format_whitelist": formats, "protocol_whitelist": "none"}
    # Before version 19, PyAV refuses a title that is not UTF-8 unless it is given this argument.
    # Later versions take any title, and refuse the argument.
    is_strict = int(av.__version__.partition(".")[0]) < 19
    leniency: dict[str, Any] = {"metadata_errors": "replace"} if is_strict else {}
    try:
        container: InputContainer = av.open(io.BytesIO(data), "r", options=options, **leniency)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise OSError(unknown) from error
    return container

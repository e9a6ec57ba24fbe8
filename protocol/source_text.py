"""This module decodes source files, so that a server and a client read them in the same way."""

from oris.protocol.errors import CodeError
from oris.protocol.events import Diagnostic


def decode_source(data: bytes, name: str) -> str:
    """Returns the text with no byte order mark and with plain newlines.

    Raises `CodeError` unless the bytes are UTF-8.
    """
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"byte 0x{error.object[error.start]:02X} is not UTF-8"
        raise CodeError([Diagnostic(message, name, line, hint="save the file as UTF-8")]) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

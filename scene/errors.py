"""This module defines the errors that loading a file can raise."""

from typing import NamedTuple


class FileLocation(NamedTuple):
    """A file location is a file's name, with a line number if one is known."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class SceneError(Exception):
    """A scene error says why a file is refused, as `file:line: cause` or `file: cause`."""

    def __init__(self, location: FileLocation, cause: str) -> None:
        super().__init__(location, cause)
        self.location = location
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}"

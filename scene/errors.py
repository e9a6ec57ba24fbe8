"""How a fault in a file is told."""

from typing import NamedTuple


class FileLocation(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class SceneError(Exception):
    """A file is refused. Reads as `file:line: cause`, or `file: cause`."""

    def __init__(self, location: FileLocation, cause: str) -> None:
        super().__init__(location, cause)
        self.location = location
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}"


class WrongFormatError(SceneError):
    """x"""

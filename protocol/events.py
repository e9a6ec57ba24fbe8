"""This module declares the events: what a world tells its users, besides how it looks."""

from typing import Any, TypeAlias

from msgspec import Struct

HOST = 0  # The author of the world's own files. Users are numbered from 1.
EVERYONE = -1  # The recipient of an event that is for all users.


class Diagnostic(Struct, frozen=True):
    """A diagnostic is a compile error: the reason why a text was refused, and the place.

    Lines and columns count from 1, and line 0 means the text as a whole.
    """

    message: str
    source: str  # The name of the file or the edit.
    line: int = 0
    column: int = 0
    length: int = 1  # How many characters are at fault.
    excerpt: str = ""  # The text of that line.
    hint: str = ""


class Call(Struct, frozen=True):
    """A call is one entry of a stack trace."""

    function: str
    source: str
    line: int


class Output(Struct, frozen=True, tag=True):
    """The world sends `Output` with what `print` wrote, to the author of the code that printed."""

    text: str


class Failure(Struct, frozen=True, tag=True):
    """The world sends `Failure` for a run-time error, to the authors of the code on its stack."""

    message: str
    stack: tuple[Call, ...]  # Innermost first.
    owner: str = ""  # The object whose flow it ended.
    count: int = 1  # How many flows ended in the same way in this cycle.


class Rejection(Struct, frozen=True, tag=True):
    """The world sends `Rejection` when it refuses a text that a program gave to `parse`."""

    diagnostics: tuple[Diagnostic, ...]


class Notice(Struct, frozen=True, tag=True):
    """The server sends `Notice` with a remark of its own, such as that a budget is spent."""

    text: str


class Speech(Struct, frozen=True, tag=True):
    """The world sends `Speech` when an avatar or an agent speaks, to everyone or to one user."""

    speaker: str  # The name of the object that speaks.
    label: str  # What to call the speaker: a user's name, for an avatar.
    text: str
    private: bool = False  # It was said to this user alone.
    bodiless: bool = False  # The speaker is in no picture, and so is heard from nowhere.


class Embodied(Struct, frozen=True, tag=True):
    """The world sends `Embodied` to name a user's avatar, and any agent that they steer instead."""

    avatar: str | None
    agent: str | None = None


class Plotted(Struct, frozen=True, tag=True):
    """The world emits `Plotted` for a new point on a curve. Clients get it inside an update."""

    chart: str
    series: str
    clock: int
    value: float


class Answer(Struct, frozen=True, tag=True):
    """The server sends one `Answer` to each request, with that request's number.

    The request succeeded if there are no diagnostics, no failures and no denial. The keys of a dict
    in `value` may be any scalar.
    """

    request: int
    value: Any = None  # None, a bool, a number, a str, or lists and dicts of those.
    text: str = ""  # The value as oRis prints it; empty for a statement.
    diagnostics: tuple[Diagnostic, ...] = ()  # The text was refused, and nothing changed.
    failures: tuple[Failure, ...] = ()  # The text was taken, and these of its blocks failed.
    denial: str = ""


Event: TypeAlias = Output | Failure | Rejection | Notice | Speech | Embodied | Plotted | Answer

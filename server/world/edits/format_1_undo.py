"""Undo as a journal of format 1 means it, so that a replay gives the code that its users had.

With no number, it took anyone's latest edit if the user had none. It left the edit's types,
its includes and what its `parse` had added, all of which later edits in the journal may use.
"""

from typing import TypeVar

from oris.protocol.intents import Undo

T = TypeVar("T")


class Format1Undo(Undo, frozen=True, tag="FormerUndo"):
    """No client can send this."""


def input_from_format_1(input: T) -> T | Format1Undo:
    return Format1Undo(input.request, input.edit, input.force) if isinstance(input, Undo) else input

"""This module keeps the meaning that `Undo` has in a journal of format 1, for exact replays.

With no number, that undo took anyone's latest edit if the user had none. It left the edit's types,
its includes and what its `parse` had added, all of which later edits in the journal may use.
"""

from typing import TypeVar

from oris.protocol.intents import Undo

T = TypeVar("T")


class Format1Undo(Undo, frozen=True, tag="FormerUndo"):
    """This input is an `Undo` that was read from a journal of format 1. No client can send it."""


def input_from_format_1(input: T) -> T | Format1Undo:
    return Format1Undo(input.request, input.edit, input.force) if isinstance(input, Undo) else input

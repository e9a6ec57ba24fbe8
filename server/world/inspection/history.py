"""This module lists the edits in the history, and shows what each one changed as a diff."""

import difflib

from oris.protocol.findings import Change, EditDetail, EditSummary, Page
from oris.server.runtime.edit_record import EditRecord
from oris.server.runtime.history import EditHistory
from oris.server.world.inspection.pages import page
from oris.server.world.inspection.values import MAX_BRIEF_LENGTH
from oris.server.world.lookup import find_edit

_MAX_CHANGES = 100
_NAMES_IN_SUMMARY = 4
_MAX_DIFF_LINES = 2000  # In one answer, since comparing is quadratic at worst.


def list_edits(history: EditHistory, start: int) -> Page[EditSummary]:
    return page(list(reversed(history.entries)), _summary, start)


def describe_edits(history: EditHistory) -> list[dict[str, object]]:
    """Answers `Inquire` with every edit and its text, the oldest first."""
    return [
        {"number": each.number, "clock": each.clock, "author": each.author}
        | {"source": each.sources[0].name, "text": _sent_text(each), "changed": each.changed}
        | {"undoes": each.undoes or None, "undone": each.undone}
        for each in history.entries
    ]


def _summary(entry: EditRecord) -> EditSummary:
    """Sums an edit up by the names that it changed, or else by the start of its text.

    That text is cut generously at first, since collapsing its white space shortens it.
    """
    changed, source = entry.changed, entry.sources[0]
    line = ", ".join(changed[:_NAMES_IN_SUMMARY])
    if len(changed) > _NAMES_IN_SUMMARY:
        line += f" and {len(changed) - _NAMES_IN_SUMMARY} more"
    if entry.undoes:
        line = f"undo of edit {entry.undoes}" + (line and f": {line}")
    return EditSummary(
        entry.number,
        entry.clock,
        entry.author,
        source.name,
        tuple(changed[:_MAX_CHANGES]),
        line or " ".join(source.text[: 4 * MAX_BRIEF_LENGTH].split())[:MAX_BRIEF_LENGTH],
        entry.undoes,
        entry.undone,
    )


def edit_detail(history: EditHistory, number: int) -> EditDetail:
    entry = find_edit(history, number)
    changes, room = [], _MAX_DIFF_LINES
    for name, (before, after) in list(entry.texts.items())[:_MAX_CHANGES]:
        old, new = before.splitlines(), after.splitlines()
        if len(old) + len(new) <= room:
            room -= len(old) + len(new)
            lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]  # Less the file names.
        else:
            lines = [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        changes.append(Change(name, before, after, "\n".join(lines)))
    return EditDetail(_summary(entry), _sent_text(entry), tuple(changes))


def _sent_text(entry: EditRecord) -> str:
    return "\n".join(source.text for source in entry.sources)

"""This module draws the History panel."""

import re

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.protocol.findings import EditDetail, EditSummary

_DIFF_COLORS = {"+": theme.SUCCESS, "-": theme.ERROR, "@": theme.MUTED}
_FIRST_HUNK_HEADER = re.compile(r"\A@.*\n")
_MAX_LINES = 500


class HistoryPanel(DockPanel):
    """The history lists the edits, each with its author, its diff and an undo button."""

    title = "History"
    needs = "read"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._edits = context.requests.poll(context.user.edits)
        self._detail = context.requests.poll(context.user.edit)
        self._pages = ui.Pager()
        self._selected: int | None = None  # None follows the latest edit.

    def draw(self) -> None:
        self._edits.get(self._pages.start, after=self._context.latest_edit)
        if (page := self._edits.latest) is None:  # The old page shows until the new one comes.
            return
        if not page.items:
            ui.placeholder("Nobody has changed this world yet")
            return
        chosen = page.items[0].number if self._selected is None else self._selected
        with ui.pane("edits", imgui.get_content_region_avail().x * 0.4):
            self._pages.draw(page)
            for edit in page.items:
                self._draw_summary(edit, edit.number == chosen, edit is page.items[0])
        imgui.same_line(spacing=ui.em(0.7))
        with ui.pane("detail"):
            if detail := self._detail.get(chosen, after=self._context.latest_edit):
                self._draw_detail(detail)

    def _draw_summary(self, edit: EditSummary, chosen: bool, latest: bool) -> None:
        what = f"undid {edit.undoes}" if edit.undoes else ", ".join(edit.changed) or edit.summary
        if ui.selectable(f"{edit.number}  {edit.author}: {what}", chosen, str(edit.number)):
            self._selected = None if latest else edit.number
        ui.tooltip(f"At cycle {edit.clock:,}: {edit.summary}")
        if edit.undone:
            ui.right_aligned("undone")

    def _draw_detail(self, detail: EditDetail) -> None:
        edit = detail.edit
        reason = self._context.why_not("change") or ("It has been undone" if edit.undone else "")
        if ui.button(f"Undo edit {edit.number}", reason):
            self._context.undo(edit.number)
        imgui.same_line()
        ui.draw_text(f"By {edit.author}, at cycle {edit.clock:,}", theme.MUTED)
        with ui.pane("changes"):
            for change in detail.changes:
                if not change.after:
                    ui.draw_text(change.name, theme.MUTED)
                elif ui.link(change.name):
                    self._context.open_definition(change.name)
                _draw_lines(_FIRST_HUNK_HEADER.sub("", change.diff), colored=True)
            if not detail.changes:
                _draw_lines(detail.text, colored=False)


def _draw_lines(text: str, *, colored: bool) -> None:
    lines = text.splitlines()
    with ui.code_font():
        for line in lines[:_MAX_LINES]:
            ui.draw_text(line, _DIFF_COLORS.get(line[:1], theme.TEXT) if colored else theme.TEXT)
    if len(lines) > _MAX_LINES:
        ui.placeholder(f"And {len(lines) - _MAX_LINES:,} more lines")

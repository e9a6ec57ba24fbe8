"""This module wraps imgui's text editor widget for oRis code."""

import re
from collections.abc import Sequence
from functools import lru_cache

from imgui_bundle import ImVec2, imgui
from imgui_bundle.imgui_color_text_edit import TextEditor

from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import code_font
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.completion import Complete, CompletionPopup
from oris.client.ui.workbench.context import PanelContext
from oris.common.keywords import CONTEXTUAL_KEYWORDS, KEYWORDS, TYPE_NAMES
from oris.protocol.events import Diagnostic

Position = TextEditor.DocPos

_INDENT = "  "
# A contextual keyword counts only before its own punctuation mark.
_CONTEXTUAL = (rf"{word}(?=\s*{re.escape(mark)})" for word, mark in CONTEXTUAL_KEYWORDS.items())
_WORDS = "|".join([*sorted(KEYWORDS | TYPE_NAMES), *_CONTEXTUAL])
# Comments and strings are matched too, so that the words inside them are skipped.
_KEYWORD = re.compile(rf'//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|\b({_WORDS})\b')


class CodeBox:
    """A code box edits oRis, with syntax highlighting, error markers and live completion."""

    def __init__(self, context: PanelContext, complete: Complete, *, numbered: bool = True) -> None:
        self.text = ""
        self.focused = False
        self._context = context
        self.completion = CompletionPopup(context.requests, complete)
        self._wants_focus = False
        self._undo_index = 0  # The widget's, when `text` was last read. An edit changes it.
        self._widget = widget = TextEditor()
        widget.set_language(TextEditor.Language.cpp())
        widget.set_tab_size(len(_INDENT))
        widget.set_auto_indent_enabled(False)
        widget.set_insert_spaces_on_tabs(True)
        widget.set_complete_paired_glyphs(False)
        widget.set_show_whitespaces_enabled(False)
        widget.set_show_scrollbar_mini_map_enabled(False)
        widget.set_show_line_numbers_enabled(numbered)
        widget.set_show_current_line_highlight_enabled(numbered)
        widget.set_find_replace_enabled(numbered)
        widget.set_text_left_margin(1)

    @property
    def lines(self) -> int:
        return self._widget.get_line_count()

    def load(self, text: str) -> None:
        """Sets the text, and clears the undo history."""
        self._widget.set_text(text)
        self._read_text()

    def replace(self, text: str) -> None:
        """Replaces the text as one undoable step, and keeps the cursor where it is."""
        widget, cursor = self._widget, self._widget.get_main_cursor_position()
        widget.replace_section_text(Position(0, 0), self._end(), text)
        widget.set_cursor(cursor)
        self._read_text()

    def focus(self) -> None:
        self._wants_focus = True

    def go_to(self, line: int, column: int = 1) -> None:
        """Moves the cursor to a line and a column, which both count from 1."""
        self._widget.set_cursor(Position(max(line - 1, 0), max(column - 1, 0)))

    def go_to_end(self) -> None:
        self._widget.set_cursor(self._end())

    def set_markers(self, diagnostics: Sequence[Diagnostic], called_line: int = 0) -> None:
        """Marks the diagnostics, and the line of a call that was opened from a stack."""
        widget, red = self._widget, theme.packed(theme.ERROR)
        widget.clear_markers()
        widget.clear_squiggles()
        if 0 < called_line <= self.lines:
            widget.add_marker(called_line - 1, 0, theme.packed(theme.ACCENT, 0.2), "", "")
        for each in diagnostics:
            line, start = min(max(each.line, 1), self.lines) - 1, max(each.column - 1, 0)
            widget.add_marker(line, 0, theme.packed(theme.ERROR, 0.2), "", "")
            widget.add_squiggle(Position(line, start), Position(line, start + each.length), 0, red)

    def shortcut(self, key: KeyEvent) -> bool:
        """Offers a key to the completion popup, and returns whether it took the key."""
        taken, name = self.completion.shortcut(key)
        if name is not None:
            cursor, typed = self._widget.get_main_cursor_position(), self.completion.prefix
            start = Position(cursor.line, max(cursor.index - len(typed), 0))
            self._replace_range(start, cursor, name)
        return taken

    def handle_enter(self, key: KeyEvent) -> bool:
        """Starts a new line if the key is Enter, and returns whether it was."""
        writable = self.focused and not self._widget.is_read_only_enabled()
        if taken := writable and key.chord in ("enter", "shift+enter"):
            self._break_line()
        return taken

    def draw(self, height: float, target: str, *, read_only: bool = False) -> None:
        """Draws the box. Names are completed as in the code of `target`."""
        widget = self._widget
        widget.set_read_only_enabled(read_only)
        if self._wants_focus:
            widget.set_focus()
        with code_font():
            widget.render("code", ImVec2(0, height), imgui.ChildFlags_.borders)
            imgui.begin_child("code")  # This reopens the widget's window, to draw over it.
            self._highlight_keywords()
            self.focused = focused = imgui.is_window_focused()
            imgui.end_child()
        # Bringing a panel forward takes the focus away, so ask again until that is over.
        self._wants_focus = self._wants_focus and (not focused or bool(self._context.to_reveal))

        typed = widget.get_undo_index() != self._undo_index
        if typed or focused:
            before = self.text
            self._read_text()
            typed = len(self.text) > len(before)
        if typed:
            self._outdent_brace()
        if focused and not read_only:
            cursor = widget.get_main_cursor_position()
            before = widget.get_section_text(Position(0, 0), cursor)
            corner = widget.doc_pos2_screen_pos(cursor)
            self.completion.draw(before, target, typed, corner, widget.get_line_height())
        else:
            self.completion.close()

    def _text(self) -> str:
        """Returns the widget's text, without the newline that its `get_text` would add."""
        return self._widget.get_section_text(Position(0, 0), self._end())

    def _read_text(self) -> None:
        self.text, self._undo_index = self._text(), self._widget.get_undo_index()

    def _replace_range(self, start: Position, end: Position, text: str) -> None:
        """Replaces a range, and leaves the cursor after the new text."""
        self._widget.replace_section_text(start, end, text)
        *earlier, last = text.split("\n")
        index = len(last) + (0 if earlier else start.index)
        self._widget.set_cursor(Position(start.line + len(earlier), index))
        self._read_text()

    def _break_line(self) -> None:
        """Inserts an indented line. The widget's own would misplace the cursor after `{`."""
        selection = self._widget.get_main_cursor_selection()
        before = self._widget.get_line_text(selection.start.line)[: selection.start.index]
        indent = before[: len(before) - len(before.lstrip())]
        indent += _INDENT if before.rstrip().endswith("{") else ""
        self._replace_range(selection.start, selection.end, "\n" + indent)

    def _outdent_brace(self) -> None:
        """Outdents a `}` that was just typed alone on a line, to match its block."""
        cursor = self._widget.get_main_cursor_position()
        line = self._widget.get_line_text(cursor.line)
        if cursor.line and cursor.index == len(line) and line.strip() == "}":
            above = self._widget.get_line_text(cursor.line - 1).rstrip()
            depth = len(above) - len(above.lstrip()) - (0 if above.endswith("{") else len(_INDENT))
            if 0 <= depth < len(line) - 1:
                self._replace_range(Position(cursor.line, 0), cursor, line[:depth] + "}")

    def _end(self) -> Position:
        return Position(self.lines - 1, len(self._widget.get_line_text(self.lines - 1)))

    def _highlight_keywords(self) -> None:
        """Paints oRis's keywords over the text.

        The widget takes no custom language, so it highlights the rest as C++.
        """
        widget, draw_list = self._widget, imgui.get_window_draw_list()
        color = widget.get_palette().get(TextEditor.Color.keyword)
        first, last = widget.get_first_visible_row(), widget.get_last_visible_row()
        for line, column, word in find_keywords(self._text()):
            if first <= line <= last and column >= widget.get_first_visible_column():
                draw_list.add_text(widget.doc_pos2_screen_pos(Position(line, column)), color, word)


@lru_cache(maxsize=4)
def find_keywords(text: str) -> list[tuple[int, int, str]]:
    """Returns the keywords outside comments and strings, each with its line and column from 0."""
    found, line, end = [], 0, 0
    for match in _KEYWORD.finditer(text):
        line, end = line + text.count("\n", end, match.start()), match.start()
        if match[1]:
            found.append((line, end - text.rfind("\n", 0, end) - 1, match[1]))
    return found

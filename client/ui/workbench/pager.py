"""Moves through a list that the server gives a page at a time."""

from typing import Any

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import draw_text, link
from oris.protocol.findings import Page


class Pager:
    def __init__(self) -> None:
        self.start = 0
        self._size = 0

    def draw(self, page: Page[Any]) -> None:
        """Shows nothing for a list that fits one page."""
        count = len(page.items)
        self._size = max(self._size, count)
        if self.start >= page.total:
            self.start = 0
        if count >= page.total:
            return
        draw_text(f"{self.start + 1:,} to {self.start + count:,} of {page.total:,}", theme.MUTED)
        if self.start:
            imgui.same_line()
            if link("Previous"):
                self.start = max(self.start - self._size, 0)
        if self.start + count < page.total:
            imgui.same_line()
            if link("Next"):
                self.start += count

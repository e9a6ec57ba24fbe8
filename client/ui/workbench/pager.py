"""This module draws the links that move through a list which the server gives in pages."""

from typing import Any

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import draw_text, link
from oris.protocol.findings import Page


class Pager:
    """A pager remembers where the current page of one list starts."""

    def __init__(self) -> None:
        self.start = 0
        self._size = 0

    def draw(self, page: Page[Any]) -> None:
        """Draws the range and the links, or nothing if the list fits on one page."""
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

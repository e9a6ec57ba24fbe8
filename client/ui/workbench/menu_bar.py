"""This module draws the menu bar: the menus, the pause and step buttons, and the user's status."""

from collections.abc import Callable

from imgui_bundle import imgui

from oris.client import User
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import em, right_aligned
from oris.client.ui.workbench.context import PanelContext
from oris.client.ui.workbench.layout import PANEL_TITLES, DockLayout
from oris.client.ui.workbench.panels.host import draw_timeline, draw_transport

_CAMERA_MODES = (
    ("follow", "Follow the selection", "F3"),
    ("eyes", "Through its eyes", "F4"),
    ("above", "From above", "F6"),
)


def status_of(user: User, loading: bool) -> str:
    status = f"{user.name}, as {user.agent}" if user.agent else f"{user.name}, {user.role}"
    states = {"reconnecting": user.reconnecting, "paused": user.paused, "loading": loading}
    return status + "".join(f" ({word})" for word, holds in states.items() if holds)


class MenuBar:
    """The menu bar runs most items by passing their keyboard shortcut to `press`."""

    def __init__(
        self, context: PanelContext, layout: DockLayout, press: Callable[[str], None]
    ) -> None:
        self._context = context
        self._layout = layout
        self._press = press

    def draw(self, loading: bool) -> None:
        if not imgui.begin_main_menu_bar():
            return
        user = self._context.user
        if imgui.begin_menu("Panels"):
            self._draw_panels_menu()
            imgui.end_menu()
        if imgui.begin_menu("View"):
            self._draw_view_menu()
            imgui.end_menu()
        if imgui.menu_item("Keys (F1)", "", False)[0]:
            self._press("f1")
        imgui.separator()
        draw_transport(self._context)
        status = f"cycle {user.clock:,}  ·  {status_of(user, loading)}"
        if user.timeline is not None:
            imgui.same_line()
            draw_timeline(self._context, max(imgui.get_content_region_avail().x - em(19), em(6)))
        right_aligned(status, theme.ERROR if user.reconnecting else theme.MUTED)
        imgui.end_main_menu_bar()

    def _draw_panels_menu(self) -> None:
        for title in PANEL_TITLES:
            if imgui.menu_item(title, "", title in self._layout.state.open)[0]:
                self._context.to_reveal.append(title)
        imgui.separator()
        if imgui.menu_item("Hide them all", "F2", False)[0]:
            self._press("f2")
        if imgui.menu_item("Reset the layout", "", False)[0]:
            self._layout.reset()

    def _draw_view_menu(self) -> None:
        selection = self._context.selection
        if imgui.menu_item("My own", "Esc", selection.camera_mode == "own")[0]:
            selection.camera_mode = "own"
        for camera_mode, text, key in _CAMERA_MODES:
            if imgui.menu_item(text, key, selection.camera_mode == camera_mode)[0]:
                self._press(key.lower())

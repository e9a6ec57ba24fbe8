"""This module draws the menu bar: the menus, the pause and step buttons, and the user's status."""

from collections.abc import Callable

from imgui_bundle import imgui

from oris.client import User
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import em, right_aligned
from oris.client.ui.workbench.context import PanelContext
from oris.client.ui.workbench.layout import PANEL_TITLES, DockLayout
from oris.client.ui.workbench.panels.host import draw_timeline, draw_transport

_Press = Callable[[str], None]  # It runs a shortcut, given its chord, such as "f2".

_CAMERA_MODES = (  # Each is a mode, its menu item and its key.
    ("follow", "Follow the selection", "F3"),
    ("eyes", "Through its eyes", "F4"),
    ("above", "From above", "F6"),
)


def status_of(user: User, loading: bool) -> str:
    status = f"{user.name}, as {user.agent}" if user.agent else f"{user.name}, {user.role}"
    states = {"reconnecting": user.reconnecting, "paused": user.paused, "loading": loading}
    return status + "".join(f" ({word})" for word, holds in states.items() if holds)


def draw_menu_bar(context: PanelContext, layout: DockLayout, press: _Press, loading: bool) -> None:
    """Draws the menu bar, which runs most items by passing their keyboard shortcut to `press`."""
    if not imgui.begin_main_menu_bar():
        return
    user = context.user
    if imgui.begin_menu("Panels"):
        _draw_panels_menu(context, layout, press)
        imgui.end_menu()
    if imgui.begin_menu("View"):
        _draw_view_menu(context.selection, press)
        imgui.end_menu()
    if imgui.menu_item("Keys (F1)", "", False)[0]:
        press("f1")
    imgui.separator()
    draw_transport(context)
    status = f"cycle {user.clock:,}  ·  {status_of(user, loading)}"
    if timeline := user.timeline:
        imgui.same_line()
        draw_timeline(context, timeline, max(imgui.get_content_region_avail().x - em(19), em(6)))
    right_aligned(status, theme.ERROR if user.reconnecting else theme.MUTED)
    imgui.end_main_menu_bar()


def _draw_panels_menu(context: PanelContext, layout: DockLayout, press: _Press) -> None:
    for title in PANEL_TITLES:
        if imgui.menu_item(title, "", title in layout.state.open)[0]:
            context.to_reveal.append(title)
    imgui.separator()
    if imgui.menu_item("Hide them all", "F2", False)[0]:
        press("f2")
    if imgui.menu_item("Reset the layout", "", False)[0]:
        layout.reset()


def _draw_view_menu(selection: Selection, press: _Press) -> None:
    if imgui.menu_item("My own", "Esc", selection.camera_mode == "own")[0]:
        selection.camera_mode = "own"
    for camera_mode, text, key in _CAMERA_MODES:
        if imgui.menu_item(text, key, selection.camera_mode == camera_mode)[0]:
            press(key.lower())

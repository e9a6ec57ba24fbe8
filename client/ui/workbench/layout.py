"""This module builds the default docking layout, and saves the user's own between sessions."""

from contextlib import suppress
from typing import Annotated

import msgspec
from imgui_bundle import imgui

from oris.client.ui.overlay.widgets import Rect, em
from oris.client.ui.workbench.files import state_folder
from oris.common.atomic_write import write_atomically
from oris.protocol.roles import Role

_UPPER_RIGHT = ("Inspector", "Parameters")
_LOWER_RIGHT = ("Browser", "Plots", "People")
_BOTTOM = ("Editor", "Console", "History", "Flows", "Profile", "Host")
PANEL_TITLES = *_UPPER_RIGHT, *_LOWER_RIGHT, *_BOTTOM
_MIN_WINDOW_SIDE = 200
_Side = Annotated[int, msgspec.Meta(ge=_MIN_WINDOW_SIDE, le=16384)]


class LayoutState(msgspec.Struct):
    """A layout state is what is saved: the open panels, their docking, the zoom and the size."""

    open: set[str]  # The titles of the open panels.
    docking: str = ""  # This is imgui's ini text.
    zoom: Annotated[float, msgspec.Meta(ge=0.5, le=4)] = 1.0
    size: tuple[_Side, _Side] = (1280, 720)  # This is the window's, before the monitor's scale.


class DockLayout:
    """A dock layout places the panels round the 3D view.

    Users who cannot read code start with almost no panels, and their layout has a file of its own.
    """

    def __init__(self, role: Role, surface: str = "window") -> None:
        kind = "creator" if role in ("creator", "host") else "visitor"
        self._default_panels = PANEL_TITLES if kind == "creator" else ("Plots",)
        self._path = state_folder() / f"{surface}-{kind}.json"
        self.state = LayoutState(set(self._default_panels))
        with suppress(OSError, ValueError):
            self.state = msgspec.json.decode(self._path.read_bytes(), type=LayoutState)
        self._saved = msgspec.json.encode(self.state)
        self.is_new = not self.state.docking  # The default layout is yet to be built.

    def restore(self) -> None:
        """Loads the saved docking. Call it before imgui's first frame."""
        imgui.load_ini_settings_from_memory(self.state.docking)

    def reset(self) -> None:
        self.state.open, self.is_new = set(self._default_panels), True

    def dock(self, *, shown: bool) -> Rect | None:
        """Submits the dock space, and returns the area that the panels leave, if any are shown."""
        space, flags = imgui.get_id("workbench"), imgui.DockNodeFlags_
        if self.is_new:
            _build_default_layout(space)
            self.is_new = False
        passthru = flags.passthru_central_node | flags.no_docking_over_central_node
        if not shown:
            imgui.dock_space_over_viewport(space, None, passthru | flags.keep_alive_only)
            return None
        imgui.dock_space_over_viewport(space, None, passthru)
        central = imgui.internal.dock_builder_get_central_node(space)
        return Rect(*map(round, (*central.pos, *central.size))) if central else None

    def record_size(self, pixels: tuple[int, int], scale: float) -> None:
        if min(pixels) >= _MIN_WINDOW_SIDE * scale:
            self.state.size = round(pixels[0] / scale), round(pixels[1] / scale)

    def save(self, *, force: bool = False) -> None:
        io = imgui.get_io()
        if io.want_save_ini_settings or force:
            io.want_save_ini_settings = False
            self.state.docking = imgui.save_ini_settings_to_memory()
            if (encoded := msgspec.json.encode(self.state)) != self._saved:
                self._saved = encoded
                with suppress(OSError):
                    write_atomically(self._path, encoded)


def _build_default_layout(space: int) -> None:
    """Splits off a column on the right, in two parts, and a strip beneath the 3D view."""
    builder, size = imgui.internal, imgui.get_main_viewport().work_size
    builder.dock_builder_remove_node(space)
    builder.dock_builder_add_node(space, builder.DockNodeFlagsPrivate_.dock_space)
    builder.dock_builder_set_node_size(space, size)
    column_share = min(max(em(18.5) / size.x, 0.23), 0.45)
    _, side, rest = builder.dock_builder_split_node_py(space, imgui.Dir.right, column_share)
    _, lower, upper = builder.dock_builder_split_node_py(side, imgui.Dir.down, 0.39)
    _, bottom, _ = builder.dock_builder_split_node_py(rest, imgui.Dir.down, 0.39)
    for node, titles in ((upper, _UPPER_RIGHT), (lower, _LOWER_RIGHT), (bottom, _BOTTOM)):
        for title in titles:
            builder.dock_builder_dock_window(title, node)
    builder.dock_builder_finish(space)


def is_in_front(title: str) -> bool:
    """Returns whether the panel was visible in the last frame."""
    window = imgui.internal.find_window_by_name(title)
    return window is not None and (window.active or window.was_active) and not window.hidden

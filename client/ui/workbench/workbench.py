"""This module assembles the workbench, and routes events and shortcuts to its panels."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from imgui_bundle import ImVec2, imgui

from oris.client import User
from oris.client.render.overlay.text import printable_line
from oris.client.ui.interaction.selection import CameraMode, Selection
from oris.client.ui.overlay.hud import Hud, KeyHelp
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.overlay.widgets import Rect, as_sentence, display_rect, em, placeholder
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.context import DockPanel, PanelContext, main_definition
from oris.client.ui.workbench.drafts import DraftStore
from oris.client.ui.workbench.files import read_source
from oris.client.ui.workbench.key_help import key_help_for
from oris.client.ui.workbench.layout import DockLayout, is_in_front
from oris.client.ui.workbench.menu_bar import draw_menu_bar, status_of
from oris.client.ui.workbench.panels.browser import BrowserPanel
from oris.client.ui.workbench.panels.console import ConsolePanel
from oris.client.ui.workbench.panels.editor import EditorPanel
from oris.client.ui.workbench.panels.flows import FlowsPanel
from oris.client.ui.workbench.panels.history import HistoryPanel
from oris.client.ui.workbench.panels.host import HostPanel, step, toggle_pause
from oris.client.ui.workbench.panels.inspector import InspectorPanel
from oris.client.ui.workbench.panels.parameters import ParametersPanel
from oris.client.ui.workbench.panels.people import ChatInput, PeoplePanel
from oris.client.ui.workbench.panels.plots import PlotsPanel
from oris.client.ui.workbench.panels.profile import ProfilePanel
from oris.client.ui.workbench.panels.programs import ProgramPanels
from oris.client.uploads import is_model_file
from oris.protocol.events import Event
from oris.protocol.picture import Vector
from oris.protocol.roles import Ability

_WELCOME_SECONDS = 15  # The hint on first steps is shown for this long.


class Workbench(Hud):
    """The workbench is the overlay with the menu bar and the dockable panels.

    Create it inside `open_gui`, pass it to `Gui.frame`, and close it before the `Gui`.
    """

    def __init__(
        self, user: User, notices: Notices, selection: Selection, layout: DockLayout
    ) -> None:
        super().__init__(user.name, notices)
        self.shown = True  # F2 hides the menu bar and the panels.
        self.zoom = layout.state.zoom
        self._user = user
        self._layout = layout
        self._context = context = PanelContext(user, notices, selection)
        self.editor, self.console = EditorPanel(context), ConsolePanel(context)
        self._browser = BrowserPanel(context)
        upper = InspectorPanel(context), ParametersPanel(context)
        lower = self._browser, PlotsPanel(context), PeoplePanel(context)
        tools = HistoryPanel(context), FlowsPanel(context), ProfilePanel(context)
        self._panels = *upper, *lower, self.editor, self.console, *tools, HostPanel(context)
        self._programs = ProgramPanels(context)
        self._chat_input = ChatInput(context)
        self._focused: DockPanel | None = None
        self._selected: str | None = None  # The last frame's selection, to notice a new one.
        self._shortcuts = self._make_shortcuts()
        loop = asyncio.get_running_loop()
        self._drafts = DraftStore(lambda text: loop.call_soon_threadsafe(notices.error, text))
        if not user.why_not("change"):  # The console takes its drafts, and the editor the rest.
            self.editor.restore(self.console.restore(self._drafts.recover()))
        layout.restore()

    def close(self) -> None:
        self._save(closing=True)
        self._drafts.close()
        self._context.requests.cancel()

    def handle_event(self, event: Event) -> None:
        self.notices.handle_event(event)
        for panel in self._panels:
            panel.handle_event(event)

    def edit_selection(self) -> None:
        """Opens the selection's code, if the panels are shown and the user may read it."""

        async def edit(name: str) -> None:
            if (inspection := await self._user.inspect(name)).methods:  # Plain scenery has no code.
                self.editor.open(main_definition(inspection))

        selected = self._context.selection.name
        if selected and self.shown and not self._user.why_not("read"):
            self._context.requests.run(edit(selected))

    def drop(self, path: Path, position: Vector) -> None:
        """Handles a dropped file. A model is uploaded and placed, and code opens in the editor."""
        is_code = path.suffix.lower() == ".ors"
        if reason := self._context.why_not("change" if is_code else "upload"):
            self.notices.error(as_sentence(reason))
        else:
            request = self._open_file(path) if is_code else self._place_file(path, position)
            self._context.requests.run(request)

    def shortcut(self, key: KeyEvent, typing: bool) -> bool:
        if super().shortcut(key, typing) or (self._focused and self._focused.shortcut(key)):
            return True
        if key.chord == "escape" and typing and not imgui.is_any_item_active():
            imgui.set_window_focus(None)
        elif key.chord == "enter" and not typing and not self._user.why_not("act"):
            self._chat_input.open()
        elif key.chord in self._shortcuts and self._is_offered(key.chord):
            self._run_shortcut(key.chord)
        else:
            return False
        return True

    def draw(self) -> Rect:
        context, selection = self._context, self._context.selection
        context.refresh(panels_shown=self.shown and not self._user.why_not("read"))
        # A new selection reveals the inspector, unless that would take the keyboard from `:as`.
        is_new = selection.name not in (None, self._selected) and self._focused is not self.console
        if is_new and self._is_open(InspectorPanel.title) and not is_in_front(InspectorPanel.title):
            context.to_reveal.append(InspectorPanel.title)
        self._selected = selection.name
        self.quitting |= self.console.quitting
        self.shown = self.shown or bool(context.to_reveal)
        selection.movable = self.shown and not context.why_not("change")

        if self.shown:
            draw_menu_bar(context, self._layout, self._run_shortcut, self.loading)
        if self._layout.is_new:
            lower = PlotsPanel if self._user.plots else BrowserPanel
            front_tabs = [EditorPanel.title, lower.title, InspectorPanel.title]
            context.to_reveal[:0] = filter(self._is_open, front_tabs)
        viewport = self._layout.dock(shown=self.shown) or display_rect()
        self._draw_panels()
        self._programs.draw(viewport)
        reserved = self._chat_input.draw_over(viewport)
        self._draw_overlay(viewport, self._caption(), reserved)
        self._save(closing=False)
        return viewport

    def _is_open(self, title: str) -> bool:
        return self.shown and title in self._layout.state.open

    def _draw_panels(self) -> None:
        wanted, opened = self._context.to_reveal, self._layout.state.open
        opened.update(wanted)
        self._focused = None
        for panel in self._panels:
            title = panel.title
            # If the only open panel is an empty Plots, the view gets its space.
            is_empty = title == PlotsPanel.title and not self._user.plots and opened == {title}
            if self._is_open(title) and not is_empty:
                self._draw_panel(panel)
        # imgui brings only one tab forward in a frame, and only after it has been drawn.
        if wanted:
            imgui.set_window_focus(wanted.pop(0))

    def _draw_panel(self, panel: DockPanel) -> None:
        imgui.set_next_window_size(ImVec2(em(24), em(18)), imgui.Cond_.first_use_ever)
        flags = imgui.WindowFlags_.no_focus_on_appearing | imgui.WindowFlags_.no_collapse
        in_view, keep_open = imgui.begin(panel.title, True, flags)
        if in_view:
            if imgui.is_window_focused(imgui.FocusedFlags_.child_windows):
                self._focused = panel
            if reason := panel.needs and self._user.why_not(panel.needs):
                placeholder(reason)
            else:
                panel.draw()
        imgui.end()
        if not keep_open:
            self._layout.state.open.discard(panel.title)

    def _caption(self) -> str:
        """Returns the hints over the view: hidden panels, first steps and the camera mode."""
        selection = self._context.selection
        untouched = selection.name is None and selection.camera_mode == "own"
        parts = [] if self.shown else [status_of(self._user, self.loading), "F2 shows the panels"]
        if self.shown and imgui.get_time() < _WELCOME_SECONDS and untouched:
            hint = "WASD walks, a drag looks around" if self._user.avatar else "A drag orbits"
            parts.append(f"{hint}, a click selects")
        match selection.camera_mode:
            case "follow":
                parts.append(f"Following {selection.name}  ·  Esc goes back")
            case "eyes":
                parts.append(f"Through the eyes of {selection.name}  ·  Esc goes back")
            case "above":
                parts.append("From above  ·  Esc goes back")
            case "own" if selection.name and not self._is_open(InspectorPanel.title):
                parts.append(selection.name)
        return "  ·  ".join(parts)

    def _key_help(self) -> KeyHelp:
        return key_help_for(self._user)

    def _save(self, *, closing: bool) -> None:
        self._layout.state.zoom = self.zoom
        self._layout.save(force=closing)
        self._drafts.save([*self.editor.drafts(), *self.console.drafts()], wait=closing)

    def _make_shortcuts(self) -> dict[str, tuple[Ability | None, Callable[[], None]]]:
        """Returns each chord's command, after the ability that it needs."""
        context, editor = self._context, self.editor
        return {
            "f2": (None, self._toggle_panels),
            "f3": (None, lambda: self._watch_selection("follow")),
            "f4": (None, lambda: self._watch_selection("eyes")),
            "f6": (None, lambda: context.selection.toggle_camera("above")),
            "f8": ("control", lambda: toggle_pause(context)),
            "f10": ("control", lambda: step(context)),
            "ctrl+b": (None, lambda: self._focus_panel(self._browser)),
            "ctrl+e": ("read", editor.open_selection),
            "ctrl+j": ("read", lambda: self._focus_panel(self.console)),
            "ctrl+p": ("read", editor.quick_open),
            "ctrl+u": ("change", context.undo),
            "ctrl+enter": ("change", editor.apply),
            "ctrl+shift+enter": ("change", editor.apply_to_class),
        }

    def _is_offered(self, chord: str) -> bool:
        """Returns whether a shortcut applies to this user.

        A world may use the host's keys for itself, so other users get no error for pressing them.
        """
        return self._shortcuts[chord][0] != "control" or self._user.role == "host"

    def _run_shortcut(self, chord: str) -> None:
        if chord == "f1":
            self.keys_shown = not self.keys_shown
            return
        ability, command = self._shortcuts[chord]
        if reason := ability and self._context.why_not(ability):
            self.notices.error(as_sentence(reason))
        else:
            command()

    def _toggle_panels(self) -> None:
        self.shown = not self.shown
        self._context.to_reveal.clear()

    def _focus_panel(self, panel: DockPanel) -> None:
        self._context.to_reveal.append(panel.title)
        panel.focus()

    def _watch_selection(self, mode: CameraMode) -> None:
        selection = self._context.selection
        if selection.name in self._user.entities:
            selection.toggle_camera(mode)
        else:
            self.notices.info("Click on an agent first.")

    async def _open_file(self, path: Path) -> None:
        self.editor.open_text(printable_line(path.name), await asyncio.to_thread(read_source, path))

    async def _place_file(self, path: Path, position: Vector) -> None:
        self.notices.info(f"Uploading {path.name}…")
        uploaded = await self._user.upload(path)
        if not is_model_file(path):
            self.notices.success(f'Code can now use {path.name} as "{uploaded}".')
            return
        name = await self._user.add_model(uploaded, position)
        self.notices.success(f"{path.name} is now {name}. Drag it to move it.")
        self._context.selection.select(name)

"""This module draws the People panel and the chat box."""

from collections import deque

from imgui_bundle import ImVec2, imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.common.errors import OrisError
from oris.protocol.events import Event, Speech

_MAX_MESSAGES = 200
_MAX_LISTED_USERS = 200


class ChatInput:
    """A chat input is the box for saying something.

    The People panel always shows one. Enter opens another over the view, for one line.
    """

    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._text = ""
        self._opened = self._wants_focus = False

    def open(self) -> None:
        self._opened = self._wants_focus = True

    def draw(self) -> bool:
        """Draws the box, and returns whether Enter was pressed in it."""
        if self._wants_focus:
            imgui.set_keyboard_focus_here()
        with ui.disabled_if(self._context.user.why_not("act")):
            entered, self._text = ui.text_box("say", "Say something", self._text)
            self._opened = self._opened and not imgui.is_item_deactivated()
        self._wants_focus = False
        if entered and self._text.strip():
            self._context.requests.run(self._say(self._text.strip()))
            self._text = ""
        return entered

    def draw_over(self, viewport: ui.Rect) -> float:
        """Draws the box over the view if it is open, and returns the height that it takes."""
        if not self._opened:
            return 0.0
        corner = ImVec2(viewport.left + ui.em(0.5), viewport.top + viewport.height - ui.em(0.5))
        imgui.set_next_window_pos(corner, imgui.Cond_.always, ImVec2(0, 1))
        height = imgui.get_frame_height() + 2 * imgui.get_style().window_padding.y
        imgui.set_next_window_size(ImVec2(min(ui.em(28), viewport.width - ui.em()), height))
        flags = imgui.WindowFlags_
        imgui.begin("Say", None, flags.no_decoration | flags.no_docking | flags.no_saved_settings)
        self.draw()
        imgui.end()
        if not self._opened:
            imgui.set_window_focus(None)
        return height + ui.em(0.2)

    async def _say(self, text: str) -> None:
        try:
            await self._context.user.say(text)
        except OrisError:
            self._text = self._text or text  # The unsent words go back in the box.
            raise


class PeoplePanel(DockPanel):
    """The people panel lists the users and the chat log."""

    title = "People"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._users = context.requests.poll(context.user.users, seconds=1.0)
        self._messages: deque[Speech] = deque(maxlen=_MAX_MESSAGES)
        self._input = ChatInput(context)

    def handle_event(self, event: Event) -> None:
        if isinstance(event, Speech):
            self._messages.append(event)

    def draw(self) -> None:
        people = self._users.get() or []
        height = imgui.get_text_line_height_with_spacing() * max(len(people), 1)
        with ui.pane("here", height=min(height, imgui.get_content_region_avail().y * 0.4)):
            for number, person in enumerate(people[:_MAX_LISTED_USERS]):
                body = person["agent"] or person["avatar"]
                if not body:
                    ui.draw_text(person["name"])
                elif ui.link(person["name"], str(number)):
                    self._context.selection.select(body)
                acting = f", as {person['agent']}" if person["agent"] else ""
                ui.right_aligned(
                    person["role"] + acting + ("" if person["connected"] else ", away")
                )
        imgui.separator()
        with ui.pane("said", height=-imgui.get_frame_height_with_spacing()):
            for speech in self._messages:
                color = theme.ACCENT if speech.private else theme.TEXT
                ui.draw_text(f"{speech.label}: {speech.text}", color, wrap=True)
            ui.auto_scroll()
        if self._input.draw():
            self._input.open()  # Enter takes the focus from the box, so give it back.

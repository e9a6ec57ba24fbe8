"""This module draws the Profile panel."""

from imgui_bundle import ImVec2, imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.client.ui.workbench.panels.flows import draw_call_link
from oris.protocol.events import Call
from oris.protocol.findings import Share

_FUNCTION_COLUMNS = {"Share": 2.0, "Function, and its busiest line": 5, "Author": 2}


class ProfilePanel(DockPanel):
    """The profile panel shows each function's and each author's share of the cycle."""

    title = "Profile"
    needs = "read"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._profile = context.requests.poll(context.user.profile, seconds=0.5)

    def draw(self) -> None:
        profile = self._profile.get()
        if profile is None or not profile.cycles:
            ui.placeholder(self._profile.refusal or "Waiting for some cycles to run…")
            return
        average = f"{profile.instructions:,.0f} micro-instructions a cycle"
        ui.draw_text(f"{average}, over the last {profile.cycles:,}", theme.MUTED)
        width = imgui.get_content_region_avail().x * 0.66
        with ui.pane("functions", width), ui.table("functions", _FUNCTION_COLUMNS) as in_view:
            for number, share in enumerate(profile.functions if in_view else ()):
                _draw_share(share)
                draw_call_link(self._context, Call(share.name, share.source, share.line), number)
                imgui.table_next_column()
                ui.draw_text(share.author, theme.MUTED)
        imgui.same_line(spacing=ui.em(0.7))
        with ui.pane("authors"), ui.table("authors", {"Share": 1, "Author": 1}) as in_view:
            for share in profile.authors if in_view else ():
                _draw_share(share)
                ui.draw_text(share.name)


def _draw_share(share: Share) -> None:
    imgui.table_next_column()
    size = ImVec2(-1, imgui.get_text_line_height())
    imgui.progress_bar(share.fraction, size, f"{share.fraction:.1%}")
    imgui.table_next_column()

"""Each flow's state and line, and for one of them its stack and locals."""

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import (
    button,
    code_font,
    draw_text,
    em,
    link,
    pane,
    placeholder,
    selectable,
    table,
    text_box,
    tooltip,
    visible_rows,
)
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.client.ui.workbench.fields import FieldEditor
from oris.client.ui.workbench.pager import Pager
from oris.client.ui.workbench.requests import Poll
from oris.protocol.events import Call
from oris.protocol.findings import FlowDetail, FlowSummary, Page

_STATE_COLOURS = {"ready": theme.SUCCESS, "suspended": theme.ACCENT, "taken over": theme.ACCENT}


def draw_call_link(
    context: PanelContext, function: str, source: str, line: int, widget_id: object
) -> None:
    """A link to that line of the source."""
    if link(f"{function}, line {line}" if line else function, f"call {widget_id}"):
        context.open_call(Call(function, source, line))
    tooltip(source)


class FlowsPanel(DockPanel):
    title = "Flows"
    needs = "read"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._flows: Poll[Page[FlowSummary]] = Poll(context.requests, 0.3)
        self._detail: Poll[FlowDetail] = Poll(context.requests, 0.2)
        self._pages = Pager()
        self._fields = FieldEditor(context)
        self._search = ""
        self._selected: int | None = None

    def draw(self) -> None:
        with pane("list", imgui.get_content_region_avail().x * 0.56):
            _, self._search = text_box("flows", "Find by owner or function", self._search)
            self._flows.get(self._user.flows, self._search.strip(), "", self._pages.start)
            if page := self._flows.latest:
                self._pages.draw(page)
                self._draw_list(page)
        imgui.same_line(spacing=em(0.7))
        with pane("detail"):
            if self._selected is None:
                placeholder("Choose a flow to see its stack and its locals")
            elif detail := self._detail.get(self._user.flow, self._selected):
                self._draw_detail(detail)
            elif self._detail.refusal:
                placeholder(self._detail.refusal)

    def _draw_list(self, page: Page[FlowSummary]) -> None:
        with table("flows", {"Flow": 1, "Owner": 2.4, "State": 2, "Where": 4.4}) as in_view:
            for number in visible_rows(len(page.items) * in_view):
                flow = page.items[number]
                imgui.table_next_column()
                if selectable(str(flow.number), flow.number == self._selected):
                    self._selected = flow.number
                imgui.table_next_column()
                draw_text(flow.owner)
                imgui.table_next_column()
                draw_text(flow.state, _STATE_COLOURS.get(flow.state, theme.MUTED))
                imgui.table_next_column()
                draw_call_link(
                    self._context, flow.function or flow.entry, flow.source, flow.line, flow.number
                )

    def _draw_detail(self, detail: FlowDetail) -> None:
        context, flow, reason = self._context, detail.flow, self._context.why_not("change")
        if flow.state == "suspended":
            if button("Resume flow", reason, highlighted=True):
                context.requests.run(self._user.control_flow(flow.number, "resume"))
        elif button("Suspend", reason):
            context.requests.run(self._user.control_flow(flow.number, "suspend"))
        imgui.same_line()
        if button("Kill", reason):
            context.requests.run(self._user.control_flow(flow.number, "kill"))
        if flow.owner:
            imgui.same_line()
            if link(flow.owner):
                context.selection.select(flow.owner)
        draw_text(
            f"{flow.state}: {flow.detail}" if flow.detail else flow.state, theme.MUTED, wrap=True
        )
        with pane("stack"):
            if not detail.stack.items:
                placeholder(f"It is between two runs of {flow.entry}, so it has no stack")
            for number, entry in enumerate(detail.stack.items):
                imgui.separator()
                draw_call_link(context, entry.function, entry.source, entry.line, number)
                with code_font():
                    draw_text(entry.excerpt.strip())
                self._fields.show(f"locals {number}", entry.locals)
            if more := detail.stack.total - len(detail.stack.items):
                placeholder(f"And {more:,} more calls")

"""This module draws the Flows panel, and the links to source lines that other panels use too."""

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.client.ui.workbench.fields import FieldEditor
from oris.protocol.events import Call
from oris.protocol.findings import FlowDetail, FlowSummary, Page

_STATE_COLORS = {"ready": theme.SUCCESS, "suspended": theme.ACCENT, "taken over": theme.ACCENT}


def draw_call_link(context: PanelContext, call: Call, number: int) -> None:
    """Draws a link that opens a call's line in the editor. `number` makes its ID unique."""
    text = f"{call.function}, line {call.line}" if call.line else call.function
    if ui.link(text, f"call {number}"):
        context.open_call(call)
    ui.tooltip(call.source)


def draw_flow_link(context: PanelContext, flow: FlowSummary) -> None:
    """Draws a link to the line that a flow has reached."""
    draw_call_link(context, Call(flow.function or flow.entry, flow.source, flow.line), flow.number)


class FlowsPanel(DockPanel):
    """The flows panel lists each flow's state and line, and shows one flow's stack and locals."""

    title = "Flows"
    needs = "read"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._flows = context.requests.poll(context.user.flows, seconds=0.3)
        self._detail = context.requests.poll(context.user.flow, seconds=0.2)
        self._pages = ui.Pager()
        self._fields = FieldEditor(context)
        self._search = ""
        self._selected: int | None = None

    def draw(self) -> None:
        with ui.pane("list", imgui.get_content_region_avail().x * 0.56):
            _, self._search = ui.text_box("flows", "Find by owner or function", self._search)
            self._flows.get(self._search.strip(), "", self._pages.start)
            if page := self._flows.latest:  # The old page shows until the new one comes.
                self._pages.draw(page)
                self._draw_list(page)
        imgui.same_line(spacing=ui.em(0.7))
        with ui.pane("detail"):
            if self._selected is None:
                ui.placeholder("Choose a flow to see its stack and its locals")
            elif detail := self._detail.get(self._selected):
                self._draw_detail(detail)
            else:
                ui.placeholder(self._detail.refusal)

    def _draw_list(self, page: Page[FlowSummary]) -> None:
        with ui.table("flows", {"Flow": 1, "Owner": 2.4, "State": 2, "Where": 4.4}) as in_view:
            for number in ui.visible_rows(len(page.items) if in_view else 0):
                flow = page.items[number]
                imgui.table_next_column()
                if ui.selectable(str(flow.number), flow.number == self._selected):
                    self._selected = flow.number
                imgui.table_next_column()
                ui.draw_text(flow.owner)
                imgui.table_next_column()
                ui.draw_text(flow.state, _STATE_COLORS.get(flow.state, theme.MUTED))
                imgui.table_next_column()
                draw_flow_link(self._context, flow)

    def _draw_detail(self, detail: FlowDetail) -> None:
        context, flow, reason = self._context, detail.flow, self._context.why_not("change")
        if flow.state == "suspended":
            if ui.button("Resume flow", reason, highlighted=True):
                context.requests.run(self._user.control_flow(flow.number, "resume"))
        elif ui.button("Suspend", reason):
            context.requests.run(self._user.control_flow(flow.number, "suspend"))
        imgui.same_line()
        if ui.button("Kill", reason):
            context.requests.run(self._user.control_flow(flow.number, "kill"))
        if flow.owner:
            imgui.same_line()
            if ui.link(flow.owner):
                context.selection.select(flow.owner)
        state = f"{flow.state}: {flow.detail}" if flow.detail else flow.state
        ui.draw_text(state, theme.MUTED, wrap=True)
        with ui.pane("stack"):
            if not detail.stack.items:
                ui.placeholder(f"It is between two runs of {flow.entry}, so it has no stack")
            for number, entry in enumerate(detail.stack.items):
                imgui.separator()
                draw_call_link(context, Call(entry.function, entry.source, entry.line), number)
                with ui.code_font():
                    ui.draw_text(entry.excerpt.strip())
                self._fields.show(f"locals {number}", entry.locals)
            if more := detail.stack.total - len(detail.stack.items):
                ui.placeholder(f"And {more:,} more calls")

"""This module draws the Inspector panel."""

import math

from imgui_bundle import imgui

from oris.client.render.overlay.text import printable_line
from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext, main_definition
from oris.client.ui.workbench.fields import FieldEditor, form, form_row, format_value
from oris.client.ui.workbench.panels.flows import draw_flow_link
from oris.protocol.findings import Inspection, Method

_ORIGIN_COLORS = {"instance": theme.ACCENT, "class": theme.MUTED, "inherited": theme.MUTED}


class InspectorPanel(DockPanel):
    """The inspector shows the selection's live attributes, methods, mailbox and flows."""

    title = "Inspector"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._fields = FieldEditor(context)

    def draw(self) -> None:
        context, inspection = self._context, self._context.inspection
        if context.selection.name is None:
            ui.placeholder("Click on an agent, or find one in the Browser")
        elif inspection is None:
            ui.draw_text(context.selection.name, theme.ACCENT)
            ui.placeholder(context.inspection_poll.refusal)
        else:
            self._draw_header(inspection)
            with ui.pane("state"):
                self._draw_state(inspection)

    def _draw_header(self, inspection: Inspection) -> None:
        context, user, name = self._context, self._user, inspection.name
        ui.draw_text(printable_line(f"{name}  {inspection.label}").strip(), theme.ACCENT)
        imgui.same_line()
        ui.draw_text(" : ".join(inspection.lineage), theme.MUTED)
        bodiless = "" if inspection.position is not None else "It has no place in the world"
        if ui.button("Edit", user.why_not("read"), "Open its main (Ctrl+E)"):
            context.open_definition(main_definition(inspection))
        ui.same_line_if_fits("Follow")
        if ui.button("Follow", bodiless, "F3", context.selection.camera_mode == "follow"):
            context.selection.toggle_camera("follow")
        ui.same_line_if_fits("Its eyes")
        if ui.button("Its eyes", bodiless, "F4", context.selection.camera_mode == "eyes"):
            context.selection.toggle_camera("eyes")
        ui.same_line_if_fits("Take over")
        if user.agent == name:
            if ui.button("Give back", context.why_not("act"), "T", highlighted=True):
                context.requests.run(user.release())
        elif ui.button("Take over", context.why_not("act") or bodiless, "Steer it yourself (T)"):
            context.requests.run(user.take_over(name))
            context.selection.camera_mode = "own"
        if inspection.stopped:
            imgui.align_text_to_frame_padding()
            ui.draw_text("Its main has stopped.", theme.ERROR)
            imgui.same_line()
            if ui.button("Restart", context.why_not("change")):
                context.requests.run(user.restart(name))

    def _draw_state(self, inspection: Inspection) -> None:
        if inspection.withheld:
            _draw_pose(inspection)
            ui.placeholder(inspection.withheld)
            return
        if _section("Attributes", len(inspection.attributes)):
            self._fields.assign(inspection.name, inspection.attributes)
            _draw_pose(inspection)
        if _section("Methods", len(inspection.methods)):
            for number, method in enumerate(inspection.methods):
                imgui.push_id(number)
                self._draw_method(inspection.name, method)
                imgui.pop_id()
        if _section("Mailbox", inspection.mailbox.total):
            for number, mail in enumerate(inspection.mailbox.items):
                if ui.link(mail.name, f"mail {number}"):
                    self._context.selection.select(mail.name)
                if mail.sender:
                    ui.right_aligned(f"from {mail.sender}")
                if mail.summary:
                    ui.draw_text(mail.summary, wrap=True)
        if _section("Flows", inspection.flows.total):
            for flow in inspection.flows.items:
                draw_flow_link(self._context, flow)
                ui.right_aligned(flow.state)
                ui.tooltip(flow.detail)

    def _draw_method(self, instance: str, method: Method) -> None:
        if ui.link(method.name):
            self._context.open_definition(f"{instance}::{method.name}")
        ui.tooltip(f"{method.signature}\n{method.definition}")
        if method.origin == "instance" and not self._context.why_not("change"):
            imgui.same_line()
            if imgui.small_button("Promote"):
                self._context.requests.run(self._user.promote(instance, method.name))
            ui.tooltip("Give it to the whole class")
        ui.right_aligned(method.origin, _ORIGIN_COLORS[method.origin])


def _section(title: str, count: int) -> bool:
    flags = imgui.TreeNodeFlags_.default_open
    return imgui.collapsing_header(ui.label(f"{title} ({count:,})", title), flags)


def _draw_pose(inspection: Inspection) -> None:
    with form("pose") as in_view:
        if in_view and inspection.position is not None:
            form_row("position", "In the world's frame, with Y up")
            ui.draw_text(format_value([round(each, 2) for each in inspection.position]))
        if in_view and (field := inspection.perception):
            form_row("perceives", "The field of its latest view or neighbors")
            ui.draw_text(f"{math.degrees(min(field.aperture, math.tau)):.0f}°, {field.range:g} m")

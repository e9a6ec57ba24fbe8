"""This module draws the Host panel, and the time controls that the menu bar also shows."""

import asyncio
import shutil
import sys
from pathlib import Path
from typing import get_args

from imgui_bundle import imgui, portable_file_dialogs

from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.client.ui.workbench.files import read_source
from oris.protocol.findings import Overview
from oris.protocol.intents import Scheduling
from oris.protocol.messages import Timeline

_DIALOG_PROGRAMS = ("zenity", "matedialog", "qarma", "kdialog")  # Linux has no dialog of its own.
_NO_DIALOG = "There is no file dialog here: type a path, or drop the file."
_SPEED_RANGE = (0.05, 20.0)
# This maps each mode that has turns to its slider's format and lowest value.
_TURN_SLIDERS = {
    "preemptive": ("%.3g ms a turn", 0.1),
    "deep-parallel": ("%.0f micro-instructions a turn", 1.0),
}


def toggle_pause(context: PanelContext) -> None:
    context.requests.run(context.user.resume() if context.user.paused else context.user.pause())


def step(context: PanelContext) -> None:
    context.requests.run(context.user.step())


def draw_transport(context: PanelContext) -> None:
    """Draws the transport controls: the pause and step buttons."""
    reason, paused = context.why_not("control"), context.user.paused
    if ui.button("Resume" if paused else "Pause", reason, "F8", highlighted=paused):
        toggle_pause(context)
    imgui.same_line()
    if ui.button("Step", reason, "One cycle (F10)"):
        step(context)


def draw_timeline(context: PanelContext, timeline: Timeline, width: float) -> None:
    """Draws a replay's seek bar."""
    user, first, last = context.user, timeline.first, timeline.last
    with ui.disabled_if(context.why_not("seek"), "Drag to any cycle of the replay"):
        imgui.set_next_item_width(width)
        # imgui's integers have 32 bits, so the slider holds the offset from the first cycle.
        shown = context.pending_values.get("timeline", user.clock)
        text, flags = f"{shown:,} of {last:,}", imgui.SliderFlags_.no_input
        moved, offset = imgui.slider_int("##timeline", shown - first, 0, last - first, text, flags)
    if moved:
        context.pending_values.set("timeline", first + offset, user.seek)


class HostPanel(DockPanel):
    """The host panel sets the speed and the scheduler, and loads source files."""

    title = "Host"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._path = ""
        self._dialog: portable_file_dialogs.open_file | None = None

    def draw(self) -> None:
        context, overview = self._context, self._context.overview
        ui.placeholder(self._user.why_not("control"))
        _heading("Time")
        draw_transport(context)
        imgui.same_line()
        self._draw_speed()
        if self._user.timeline is not None:
            _heading("Replay")
            draw_timeline(context, self._user.timeline, width=-1)  # imgui's -1 fills the line.
        if overview is not None:
            _heading("Scheduling")
            self._draw_scheduling(overview)
        _heading("Load a file")
        self._draw_loading()
        if overview is not None:
            _heading("World")
            counts = f"{overview.instances:,} instances, {overview.flows:,} flows"
            ui.draw_text(f"{counts}, {overview.edits:,} edits; a cycle is {overview.step:.3g} s")

    def _draw_speed(self) -> None:
        context, reason = self._context, self._context.why_not("control")
        speed = context.pending_values.get("speed", self._user.speed)
        with ui.disabled_if(reason, "Ctrl and a click types any speed"):
            imgui.set_next_item_width(ui.em(12))
            flags = imgui.SliderFlags_.logarithmic
            moved, speed = imgui.slider_float("##speed", speed, *_SPEED_RANGE, "speed %.3g", flags)
        imgui.same_line()
        if ui.button("Real time", reason):
            moved, speed = True, 1.0
        if moved:
            context.pending_values.set("speed", float(f"{speed:.3g}"), self._user.set_speed)

    def _draw_scheduling(self, overview: Overview) -> None:
        context, pending = self._context, self._context.pending_values
        current = pending.get("scheduling", (overview.scheduling, overview.turn, overview.shuffled))
        mode, turn, shuffled = current
        with ui.disabled_if(context.why_not("schedule")):
            imgui.set_next_item_width(ui.em(8))
            if (picked := ui.combo("mode", get_args(Scheduling), mode)) and picked != mode:
                mode, turn = picked, 1.0 if picked in _TURN_SLIDERS else 0.0
            if mode in _TURN_SLIDERS:
                imgui.same_line()
                imgui.set_next_item_width(ui.em(13))
                (text, lowest), flags = _TURN_SLIDERS[mode], imgui.SliderFlags_.logarithmic
                moved, new = imgui.slider_float("##turn", turn, lowest, 1000, text, flags)
                turn = float(f"{new:.4g}") if moved else turn
            imgui.same_line()
            shuffled = imgui.checkbox("Shuffle each cycle", shuffled)[1]
        if (mode, turn, shuffled) != current:
            chosen = mode, turn, shuffled
            pending.set("scheduling", chosen, lambda each: self._user.set_scheduling(*each))

    def _draw_loading(self) -> None:
        reason = self._context.why_not("change")
        with ui.disabled_if(reason):
            width = max(imgui.get_content_region_avail().x - ui.em(8), ui.em(4))
            hint = "An .ors file on this computer"
            entered, self._path = ui.text_box("path", hint, self._path, width)
        imgui.same_line()
        unnamed = "" if self._path.strip() else "Name a file first"
        if ui.button("Load", reason or unnamed) or entered:
            self._context.requests.run(self._load(self._path))
        imgui.same_line()
        if ui.button("Choose…", reason):
            self._open_dialog()
        if self._dialog is not None and self._dialog.ready(0):  # A timeout of 0 only polls.
            self._path, self._dialog = next(iter(self._dialog.result()), self._path), None

    def _open_dialog(self) -> None:
        if sys.platform != "linux" or any(map(shutil.which, _DIALOG_PROGRAMS)):
            self._dialog = portable_file_dialogs.open_file("Load", "", ["oRis", "*.ors"])
        else:
            self._context.notices.info(_NO_DIALOG)

    async def _load(self, typed: str) -> None:
        path = Path(typed.strip().strip("\"'"))  # A pasted path may be in quotes.
        await self._user.submit(await asyncio.to_thread(read_source, path), path.name)
        self._context.notices.success(f"Loaded {path.name}.")


def _heading(text: str) -> None:
    imgui.align_text_to_frame_padding()
    imgui.text_disabled(text)
    imgui.same_line(ui.em(5.5))

"""This module draws the Console panel, which is the window's side of `oris.client.console`."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from imgui_bundle import imgui

from oris.client.console.commands import Console, Quit, is_command
from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.code_box import CodeBox
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.client.ui.workbench.drafts import Draft
from oris.common.errors import OrisError
from oris.protocol.errors import CodeError, RunError, describe_failure
from oris.protocol.events import Call, Event, Failure, Notice, Output, Rejection
from oris.protocol.findings import Completions

_DRAFT = "<console>"  # The console's drafts have this name, to tell them from the editor's.
_MAX_LINES = 2000
_MAX_PROMPT_LINES = 6


class LogLine(NamedTuple):
    """A log line is one line of the console's scrollback."""

    text: str
    color: theme.Color
    call: Call | None = None  # A click on the line opens this call's source.


class ConsolePanel(DockPanel):
    """The console runs code and `:` commands, and logs their results, output and errors.

    With its check box ticked, it acts as the selection.
    """

    title = "Console"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.lines: deque[LogLine] = deque(maxlen=_MAX_LINES)
        self.quitting = False
        self._prompt = CodeBox(context, self._complete, numbered=False)
        self._command_lock = asyncio.Lock()
        self._as_selection = False  # The check box: entries run as the selected instance.
        self._history: list[str] = []
        self._recalled = 0  # The arrows have gone this far back in the history.
        self._stashed = ""  # This was in the prompt before the arrows were used.
        self._running: list[str] = []  # These entries have no answer yet.
        # Results wait for the next frame, so that the code's own output is logged first.
        self._outcomes: deque[str | OrisError] = deque()
        self._line_open = False  # The last output ended with no newline.
        self._scroll_to_end = False
        context.log_error = self._log_error
        context.log = lambda text: self._add(text, theme.SUCCESS)

    def drafts(self) -> list[Draft]:
        stashed = self._stashed if self._recalled else ""
        texts = *self._running, stashed, "" if self._is_recalled() else self._prompt.text
        return [Draft(_DRAFT, text) for text in texts if text.strip()]

    def restore(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Puts the console's drafts in the prompt, and returns the others."""
        self._prompt.load("\n".join(each.text for each in drafts if each.name == _DRAFT))
        return [each for each in drafts if each.name != _DRAFT]

    def focus(self) -> None:
        self._prompt.focus()

    def handle_event(self, event: Event) -> None:
        match event:
            case Output(text):
                self._print(text)
            case Notice(text):
                self._add(text, theme.SUCCESS)
            case Failure():
                self._log_error(RunError([event]))
            case Rejection(diagnostics):
                self._log_error(CodeError(diagnostics))

    def shortcut(self, key: KeyEvent) -> bool:
        if self._prompt.shortcut(key):
            return True
        if key.chord in ("enter", "ctrl+enter") and not self._user.why_not("read"):
            self._enter()
        elif key.chord in ("up", "down") and (self._prompt.lines == 1 or self._is_recalled()):
            self._recall(self._recalled + (1 if key.chord == "up" else -1))
        else:
            return self._prompt.handle_enter(key)
        return True

    def draw(self) -> None:
        while self._outcomes:
            outcome = self._outcomes.popleft()
            if isinstance(outcome, OrisError):
                self._log_error(outcome)
            elif outcome:
                self._add(outcome, theme.ACCENT)
        with ui.code_font():
            lines = self._prompt.lines
            height = ui.em(min(lines, _MAX_PROMPT_LINES) + 0.5) + ui.em(0.25) * lines
        with ui.pane("log", height=-height - ui.em(0.25)):
            self._draw_log()
        if reason := self._user.why_not("read"):
            ui.placeholder(reason)
            return
        selected = self._context.selection.name
        reason = "" if selected else "Select an instance to act as it"
        with ui.disabled_if(reason, "Run the code as one of its methods"):
            text = f"As {selected or 'the selection'}###as"
            self._as_selection = imgui.checkbox(text, self._as_selection)[1]
        imgui.same_line()
        if ui.button("Clear"):
            self.lines.clear()
        imgui.same_line()
        self._prompt.draw(height, self._target())

    def _draw_log(self) -> None:
        if not self.lines and not self._user.why_not("read"):
            ui.placeholder("Type oRis code or :help below. Shift+Enter adds a line")
        with ui.code_font():
            for number in ui.visible_rows(len(self.lines)):
                line = self.lines[number]
                if line.call is None:
                    ui.draw_text(line.text, line.color)
                    continue
                ui.draw_text("  at", theme.MUTED)
                imgui.same_line()
                if ui.link(line.text, str(number)):
                    self._context.open_call(line.call)
        ui.auto_scroll(force=self._scroll_to_end)
        self._scroll_to_end = False

    def _target(self) -> str:
        return (self._context.selection.name or "") if self._as_selection else ""

    def _is_recalled(self) -> bool:
        return bool(self._recalled) and self._prompt.text == self._history[-self._recalled]

    def _recall(self, steps_back: int) -> None:
        if 0 <= steps_back <= len(self._history):
            self._stashed = self._stashed if self._recalled else self._prompt.text
            self._recalled = steps_back
            self._prompt.load(self._history[-steps_back] if steps_back else self._stashed)
            self._prompt.go_to_end()

    def _enter(self) -> None:
        if not (text := self._prompt.text).strip():
            return
        self._history = [*(each for each in self._history if each != text), text]
        self._recalled, self._scroll_to_end = 0, True
        self._prompt.load("")
        self._running.append(text)
        self._context.requests.run(self._run_entry(text))

    async def _run_entry(self, text: str) -> None:
        """Runs an entry once the commands before it have ended, since `:as` changes its target.

        Code holds up no later entry, because it may run for a long time.
        """
        try:
            async with self._command_lock:
                console = Console(self._user, self._target(), self._act_as)
                self._add(f"{console.target}> {text}", theme.LINK)
                if is_command(text):
                    self._outcomes.append(await console.run(text))
            if not is_command(text):
                self._outcomes.append(await console.run(text))
        except Quit:
            self.quitting = True
        except OrisError as error:
            self._outcomes.append(error)
            if self._user.closed:
                return  # The entry stays among the drafts.
        self._running.remove(text)

    def _act_as(self, name: str) -> None:
        """Shows the effect of `:as` by selecting the instance and setting the check box."""
        self._as_selection = bool(name)
        self._context.selection.select(name or self._context.selection.name)

    async def _complete(self, text: str, target: str) -> Completions:
        return await Console(self._user, target).complete(text)

    def _log_error(self, error: OrisError) -> None:
        if isinstance(error, RunError):
            self._add(error.text, theme.ACCENT)
            for failure in error.failures:
                self._add(describe_failure(failure).partition("\n  at ")[0], theme.ERROR)
                for call in failure.stack:
                    place = f" ({call.source}:{call.line})" if call.line else ""
                    self.lines.append(LogLine(call.function + place, theme.ERROR, call))
        else:
            self._add(str(error), theme.ERROR)

    def _print(self, text: str) -> None:
        start = self.lines.pop().text if self._line_open and self.lines else ""
        self._add(start[:1000] + text, theme.TEXT)  # A line that never ends must not grow for ever.
        self._line_open = bool(text) and not text.endswith("\n")

    def _add(self, text: str, color: theme.Color) -> None:
        self.lines.extend(LogLine(line, color) for line in text.splitlines()[-_MAX_LINES:])
        self._line_open = False

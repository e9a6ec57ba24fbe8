"""This module is the console's interactive prompt, with history and completion."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout

from oris.client.console.commands import Quit
from oris.common.control_chars import escape_controls
from oris.common.errors import OrisError
from oris.console.entries import EntryBuffer
from oris.console.session import TerminalConsole
from oris.output.terminal import tell
from oris.protocol.errors import CodeError

_INDENT = "  "


async def run_prompt(console: TerminalConsole) -> None:
    """Reads and runs entries until the user quits or the connection ends."""
    session: PromptSession[str] = PromptSession(
        lambda: escape_controls(f"{console.target or 'oris'}> "),
        history=_open_history(),
        completer=_Completer(console),
        complete_while_typing=False,
        key_bindings=_key_bindings(),
        multiline=True,
        prompt_continuation=lambda width, line, is_wrapped: ". ".rjust(width),
    )
    tell("Type an expression, statements or definitions. Tab completes, and :help lists commands.")
    with suppress(EOFError, Quit):
        while True:
            try:
                with patch_stdout(raw=True):  # It delays output, so it covers only the prompt.
                    text = await session.prompt_async()
                entry = (EntryBuffer(text).complete_text() or text) if text.strip() else ""
                await console.enter(entry)
            except KeyboardInterrupt:
                continue
            except OrisError as error:
                if console.user.closed:
                    raise
                tell(str(error) if isinstance(error, CodeError) else f"error: {error}")


def _open_history() -> History:
    path = platformdirs.user_state_path("oris", appauthor=False) / "console-history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.open("ab").close()  # This fails now if the file cannot be written.
    except OSError as error:
        tell(f"warning: the history will not be kept in {path}: {error.strerror}")
        return InMemoryHistory()
    return FileHistory(path)


def _key_bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def send_or_continue(event: KeyPressEvent) -> None:
        """Accepts a completion, sends a complete entry, or starts an indented line.

        Alt+Enter, which prompt_toolkit binds, sends the text whether it is complete or not.
        """
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif not buffer.text.strip() or EntryBuffer(buffer.text).complete_text() is not None:
            buffer.validate_and_handle()
        else:
            depth = EntryBuffer(buffer.document.text_before_cursor).depth
            buffer.insert_text("\n" + _INDENT * depth)

    @keys.add("}")
    def close_block(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if (before := buffer.document.current_line_before_cursor).isspace():
            buffer.delete_before_cursor(min(len(before), len(_INDENT)))
        buffer.insert_text("}")

    return keys


class _Completer(Completer):
    def __init__(self, console: TerminalConsole) -> None:
        self._console = console

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()  # Every completion needs the server, so only the async method yields any.

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        with suppress(OrisError):
            found = await self._console.complete(document.text_before_cursor)
            for each in found.items:
                name, detail = escape_controls(each.name), escape_controls(each.detail)
                yield Completion(name, -len(found.prefix), display_meta=detail)

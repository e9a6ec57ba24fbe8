"""This module keeps one text of the editor in step with its definition in the world."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from oris.client.ui.workbench.code_box import CodeBox
from oris.client.ui.workbench.context import PanelContext, class_of
from oris.client.ui.workbench.drafts import Draft
from oris.protocol.errors import CONFLICT_HINT, CodeError, Denied
from oris.protocol.events import Diagnostic
from oris.protocol.findings import Definition

_CheckKey = tuple[str, str, int]  # A check depends on the text, its target and the latest edit.

OWN_SOURCE = "<edit>"  # The server's diagnostics give this name to the text that was sent.
_DEBOUNCE_SECONDS = 0.5  # Code that is half typed is not worth checking.


class Document:
    """A document is an open text, which is checked as it is typed and applied on request.

    While it has no unsent change, it follows the world, so an undo or another user's edit shows in
    it. `name` is as it was opened, so it is "Sheep.3::main" even if that method is the class's.
    """

    def __init__(self, context: PanelContext, name: str, *, in_world: bool) -> None:
        self.name = name
        self.box = CodeBox(context, context.user.complete)
        self.definition: Definition | None = None
        self.diagnostics: Sequence[Diagnostic] = ()
        self.outcome = ""  # This reports the last apply, until the text changes again.
        self.has_conflict = False  # The world's text has changed under an unsent change.
        self.in_world = in_world  # False for a new text or a file, which follows no definition.
        self._context = context
        self._base = ""  # The text before any unsent changes.
        self._as_of: int | None = None  # The edit at which `_base` was read, to detect conflicts.
        self._known_edit = 0  # The latest edit heard of. An answer from before it is stale.
        self._sent = ""  # This is the last text that was applied from here.
        self._send_lock = asyncio.Lock()
        self._last_read: Definition | None = None  # The poll's last answer, to take it only once.
        # It is read again even with no new edit, since its instance may be deleted.
        self._read_poll = context.requests.poll(context.user.open, seconds=1.0)
        self._check_poll = context.requests.poll(self._check)
        self._checked_key: _CheckKey | None = None  # `diagnostics` is the result for this key.
        self._last_text, self._check_after = "", 0.0  # They debounce the check.

    @classmethod
    def from_draft(cls, context: PanelContext, draft: Draft) -> "Document":
        document = cls(context, draft.name, in_world=draft.as_of is not None)
        document.box.load(draft.text)
        document._base, document._as_of = draft.base, draft.as_of
        document._last_text = document.box.text
        return document

    @property
    def draft(self) -> Draft:
        return Draft(self.name, self.box.text, self._base, self._as_of)

    @property
    def unsent(self) -> bool:
        return self.box.text.strip() != self._base.strip()

    @property
    def sending(self) -> bool:
        return self._send_lock.locked()

    @property
    def loading(self) -> bool:
        return self.in_world and self._as_of is None

    @property
    def refusal(self) -> str:
        """Returns why the world has no text for the document, or ""."""
        return self._read_poll.refusal

    @property
    def member(self) -> str:
        """Returns what follows "::" in the name, or "" if the document is not a member."""
        return self.name.partition("::")[2] if self.in_world else ""

    @property
    def class_name(self) -> str:
        """Returns the class of the member that is open, or "" if it is not a member."""
        return class_of(self.name.partition("::")[0]) if self.member else ""

    @property
    def instance(self) -> str:
        """Returns the instance to apply to: the one that was opened, or else the selection."""
        if not self.member:
            return ""
        owner, selected = self.name.partition("::")[0], self._context.selection.name or ""
        opened = "" if owner == self.class_name else owner
        use_selected = class_of(selected) == self.class_name and (
            not opened or self._is_gone(opened)
        )
        return selected if use_selected else opened

    @property
    def is_orphan(self) -> bool:
        """Returns whether the instance to apply to is gone."""
        return self._is_gone(self.instance)

    def _is_gone(self, instance: str) -> bool:
        return self.refusal in (f"{instance} was deleted", f"{instance} does not exist")

    @property
    def scope(self) -> str:
        """Returns the instance or the class in which the text is checked and completed."""
        return self.instance if self.instance and not self.is_orphan else self.class_name

    @property
    def is_override(self) -> bool:
        """Returns whether the instance has its own version of the member."""
        found = self.definition.name if self.definition and not self.refusal else ""
        return bool(self.instance) and found.startswith(f"{self.instance}::")

    def receive(self, definition: Definition) -> None:
        """Takes the world's current text, or flags a conflict with an unsent change."""
        before, self.definition = self.definition, definition
        if not self.unsent:
            if self.loading:
                self.box.load(definition.text)
            elif definition.text.strip() != self.box.text.strip():
                self.box.replace(definition.text)
                self.outcome = self._sent = ""
            self._base = self._last_text = self.box.text
            self._as_of = definition.as_of
        elif definition.text.strip() != (before.text if before else self._base).strip():
            self.has_conflict = True

    def revert(self) -> None:
        self.box.replace(self.definition.text if self.definition else "")
        self._base = self.box.text
        self.keep_mine()

    def keep_mine(self) -> None:
        """Resolves a conflict so that the next apply replaces the other user's change."""
        self.has_conflict = False
        self._set_diagnostics(())
        if self.definition is not None:
            self._as_of = self.definition.as_of

    def refresh(self) -> None:
        """Polls the world's text, and checks the user's after a pause in typing."""
        context, text = self._context, self.box.text
        if self.in_world and not self.sending:
            found = self._read_poll.get(self.name, after=context.latest_edit)
            # A stale answer must not hide a later edit, such as this window's own.
            if found and found is not self._last_read and found.as_of >= self._known_edit:
                self._last_read = found
                self.receive(found)
                return
        if text != self._last_text:
            self._last_text, self.outcome = text, ""
            self._check_after = time.monotonic() + _DEBOUNCE_SECONDS
            self._set_diagnostics(())
        busy = self.sending or self.box.completion.is_shown or time.monotonic() < self._check_after
        if self.unsent and not busy and (key := self._check_key()) != self._checked_key:
            diagnostics = self._check_poll.get(*key)
            if diagnostics is not None:
                self._set_diagnostics(diagnostics, key)

    def _check_key(self) -> _CheckKey:
        return self.box.text, self.scope, self._context.latest_edit

    async def _check(self, text: str, target: str, edits: int) -> tuple[Diagnostic, ...]:
        """Checks the text. `edits` is there only so that a new edit repeats the poll."""
        return await self._context.user.check(text, target)

    def apply(self, target: str) -> None:
        self._send(partial(self._apply, self.box.text, target))

    def apply_to_class(self) -> None:
        """Applies the text to the class, and removes the instance's own version."""
        self._send(partial(self._apply_to_class, self.box.text))

    def promote(self) -> None:
        self._send(self._promote)

    def _send(self, request: Callable[[], Awaitable[object]]) -> None:
        """Runs one request at a time, since each depends on how the last one ended."""

        async def send() -> None:
            async with self._send_lock:
                try:
                    await request()
                except CodeError as error:
                    if self.in_world and error.diagnostics[0].hint == CONFLICT_HINT:
                        await self._reload()
                        self.has_conflict = True
                    self._show_refusal(error.diagnostics)

        if not self.loading:
            self._context.requests.run(send())

    async def _apply(self, text: str, target: str) -> None:
        scope = f"every {target}" if target == self.class_name else target
        follows_target = target == self.instance or self._is_gone(self.name.partition("::")[0])
        edit = await self._context.user.apply(text, target, self._as_of)
        if target and follows_target:
            self.name = f"{target}::{self.member}"
        self._base = text
        await self._finish_edit(edit, f"Applied to {scope}." if target else "Applied.")

    async def _promote(self) -> None:
        edit = await self._context.user.promote(self.instance, self.member)
        await self._finish_edit(edit, f"Every {self.class_name} now has this {self.member}.")

    async def _apply_to_class(self, text: str) -> None:
        """Promotes the instance's own version if it has one, so that none is left behind."""
        if self.is_override and text.strip() in (self._base.strip(), self._sent.strip()):
            await self._promote()
        elif self.is_override and f"{self.instance}::" not in text:
            await self._apply(text, self.instance)
            await self._promote()
        else:
            await self._apply(text, self.class_name)

    async def _finish_edit(self, edit: int, outcome: str) -> None:
        sent, self._known_edit = self._base, edit
        self._set_diagnostics(())
        if self.in_world:
            self._as_of = edit
            await self._reload()
        self._last_text, self._sent = self.box.text, sent
        self.outcome, self.has_conflict = outcome, False

    async def _reload(self) -> None:
        with suppress(Denied):  # The edit may have removed the definition.
            found = await self._context.user.open(self.name)
            self._known_edit = found.as_of
            self.receive(found)

    def _show_refusal(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Shows why an apply was refused, until the text or the world changes.

        A new check would clear the message, since a check does not find conflicts.
        """
        self._last_text = self.box.text
        self._set_diagnostics(diagnostics, self._check_key())
        if (first := diagnostics[0]).source == OWN_SOURCE and first.line:
            self.box.go_to(first.line, first.column)

    def _set_diagnostics(self, found: Sequence[Diagnostic], key: _CheckKey | None = None) -> None:
        self.box.set_markers([each for each in found if each.source == OWN_SOURCE and each.line])
        self.diagnostics, self._checked_key = found, key

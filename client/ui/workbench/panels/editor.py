"""This module draws the Editor panel."""

from collections.abc import Iterable

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.context import DockPanel, PanelContext, main_definition
from oris.client.ui.workbench.document import OWN_SOURCE, Document
from oris.client.ui.workbench.drafts import Draft
from oris.client.ui.workbench.layout import is_in_front
from oris.client.ui.workbench.quick_open import QuickOpen
from oris.protocol.events import Call

_MAX_CLEAN_DOCUMENTS = 8  # Documents with nothing unsent, kept for their cursors and undo.
_NOTHING_OPEN = "Double-click an agent to edit its main, or press Ctrl+P to open any definition"


class EditorPanel(DockPanel):
    """The editor opens a definition's source, and applies it to one instance or to its class."""

    title = "Editor"
    needs = "read"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self.documents: list[Document] = []  # The last document is the one in view.
        self._quick_open = QuickOpen(context)
        context.open_definition = self.open
        context.open_call = lambda call: context.requests.run(self._locate(call))

    @property
    def document(self) -> Document | None:
        return self.documents[-1] if self.documents else None

    def drafts(self) -> list[Draft]:
        return [each.draft for each in self.documents if each.unsent]

    def restore(self, drafts: Iterable[Draft]) -> None:
        self.documents += [Document.from_draft(self._context, each) for each in drafts]
        if self.documents:
            names = ", ".join(each.name for each in self.documents)
            self._context.notices.success(f"The editor has text that you had not sent: {names}.")

    def open(self, name: str) -> None:
        known = (each for each in reversed(self.documents) if each.in_world and each.name == name)
        self._show(next(known, None) or Document(self._context, name, in_world=True))

    def open_text(self, name: str, text: str) -> None:
        self._show(Document.from_draft(self._context, Draft(name, text)))

    def open_selection(self) -> None:
        selected, found = self._context.selection.name, self._context.inspection
        if selected is None and self.document is not None:
            self._show(self.document)
        elif selected is None:
            self.quick_open()
        elif found and found.name == selected:
            self.open(main_definition(found))
        else:
            self.open(f"{selected}::main")

    def quick_open(self) -> None:
        self._context.to_reveal.append(self.title)
        self._quick_open.open()

    def apply(self) -> None:
        if document := self._visible_document():
            document.apply(document.instance or document.class_name)

    def apply_to_class(self) -> None:
        if document := self._visible_document():
            document.apply_to_class()

    def shortcut(self, key: KeyEvent) -> bool:
        if self._quick_open.is_open:
            return self._quick_open.shortcut(key)
        box = self.document.box if self.document else None
        return box is not None and (box.shortcut(key) or box.handle_enter(key))

    def draw(self) -> None:
        document = self.document
        name = document.name + (" •" if document.unsent else "") if document else "Open…"
        if ui.button(name, hint="Open a definition (Ctrl+P)"):
            self._quick_open.open()
        match self._quick_open.draw([each for each in self.documents if each.unsent]):
            case Document() as chosen:
                self._show(chosen)
            case "":
                self.open_text("New text", "")
            case str(chosen_name):
                self.open(chosen_name)
        if document is None:
            ui.placeholder(_NOTHING_OPEN)
            return
        document.refresh()
        self._draw_buttons(document)
        imgui.push_id(str(id(document)))
        status_height = imgui.get_text_line_height_with_spacing()
        document.box.draw(-status_height, document.scope, read_only=document.loading)
        imgui.pop_id()
        self._draw_status(document)

    def _visible_document(self) -> Document | None:
        """Returns the open document, or None after revealing a hidden editor.

        A shortcut must never send text that the user cannot see.
        """
        if not is_in_front(self.title):
            self._context.to_reveal.append(self.title)
            return None
        return self.document

    def _show(self, document: Document) -> None:
        others = [each for each in self.documents if each is not document]
        evicted = [each for each in others if not each.unsent][:-_MAX_CLEAN_DOCUMENTS]
        self.documents = [*(each for each in others if each not in evicted), document]
        self._context.to_reveal.append(self.title)
        document.box.focus()

    async def _locate(self, call: Call) -> None:
        """Opens a call's line, in the old text if its definition has since been replaced."""
        definition = await self._user.locate(call.function, call.source, call.line)
        if definition.current:
            self.open(definition.name)
            self.documents[-1].receive(definition)
        else:
            draft = Draft(f"{definition.name}, as it was", definition.text, definition.text)
            self._show(Document.from_draft(self._context, draft))
        document = self.documents[-1]
        document.box.go_to(definition.line)
        document.box.set_markers((), called_line=definition.line)

    def _draw_buttons(self, document: Document) -> None:
        reason = self._context.why_not("change")
        instance, class_name, own = document.instance, document.class_name, document.is_override

        def pressed(text: str, why_not: str, hint: str, highlighted: bool = False) -> bool:
            ui.same_line_if_fits(text)
            if clicked := ui.button(text, why_not, hint, highlighted):
                document.box.focus()
            return clicked

        unsent, hint = document.unsent, "Only this one (Ctrl+Enter)"
        if instance and pressed(f"Apply to {instance}", reason, hint, unsent):
            document.apply(instance)
        if class_name:
            hint = "Every one (Ctrl+Shift+Enter)" if instance else "Every one (Ctrl+Enter)"
            if pressed(f"Apply to {class_name}", reason, hint, unsent and not instance):
                document.apply_to_class()
        elif pressed("Apply", reason, "Ctrl+Enter", unsent):
            document.apply("")
        if instance:
            why_not = reason or ("" if own else f"Apply a {document.member} to {instance} first")
            hint = f"Give {instance}'s own {document.member} to its class (Ctrl+Shift+Enter)"
            if pressed("Promote", why_not, hint, own and not unsent):
                document.promote()
        if pressed("Undo", reason, "Take back my last edit to the world (Ctrl+U)"):
            self._context.undo()
        if pressed("Revert", "" if unsent else "Nothing is unsent", "Drop what I have not sent"):
            document.revert()

    def _draw_status(self, document: Document) -> None:
        definition = document.definition
        if document.has_conflict:
            if ui.link("Take theirs"):
                document.revert()
            imgui.same_line()
            if ui.link("Keep mine"):
                document.keep_mine()
            imgui.same_line()
            why = document.diagnostics[0].message if document.diagnostics else ""
            ui.draw_text(why or "This has changed in the world since you opened it.", theme.ACCENT)
        elif document.diagnostics:
            self._draw_diagnostics(document)
        elif document.refusal:
            advice = f" Select another {document.class_name} to try this on."
            text = ui.as_sentence(document.refusal) + (advice if document.is_orphan else "")
            ui.draw_text(text, theme.ERROR)
        elif document.sending:
            ui.draw_text("Sending…", theme.MUTED)
        elif document.outcome:
            ui.draw_text(document.outcome, theme.SUCCESS)
        elif document.box.completion.signature and document.unsent:
            ui.draw_text(document.box.completion.signature, theme.LINK)
        elif definition is not None:
            author = "the library" if definition.library else definition.author
            ui.draw_text(definition.name + (f", by {author}" if author else ""), theme.MUTED)
            if document.unsent:
                ui.right_aligned("Not sent yet")

    def _draw_diagnostics(self, document: Document) -> None:
        texts = []
        for each in document.diagnostics:
            where = "Line " if each.source == OWN_SOURCE else f"{each.source}, line "
            place = f"{where}{each.line}: " if each.line else ""
            texts.append(place + each.message + (f" ({each.hint})" if each.hint else ""))
        more = f"  (and {len(texts) - 1} more)" if len(texts) > 1 else ""
        ui.draw_text(texts[0] + more, theme.ERROR)
        ui.tooltip("\n".join(texts))
        first = document.diagnostics[0]
        if imgui.is_item_clicked() and first.source == OWN_SOURCE:
            document.box.go_to(first.line, first.column)
            document.box.focus()

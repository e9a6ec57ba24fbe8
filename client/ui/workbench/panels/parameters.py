"""This module draws the Parameters panel."""

from typing import Any

from imgui_bundle import imgui

from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.client.ui.workbench.fields import FieldEditor
from oris.protocol.findings import Field, Form

_Entries = dict[str, Any]  # These are the values that the user has entered, by field.

_WORLD = "The world"  # This first choice of the class list shows the globals.
_MAX_ADDED = 10_000


class ParametersPanel(DockPanel):
    """The parameters panel edits globals and static attributes, and adds agents."""

    title = "Parameters"
    needs = "read"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._fields = FieldEditor(context)
        self._classes = context.requests.poll(context.user.classes)
        self._forms = context.requests.poll(context.user.form, seconds=0.25)
        self._class_name = ""
        self._count = 1  # How many agents to add.
        # These hold the user's entries by class. Other fields keep their initialisers.
        self._values: dict[str, _Entries] = {}
        self._arguments: dict[str, _Entries] = {}

    def draw(self) -> None:
        self._draw_class_combo()
        form = self._forms.get(self._class_name)
        if form is None:
            ui.placeholder(self._forms.refusal)
            return
        if form.shared:
            if form.class_name:
                imgui.separator_text("Shared by all")
            self._fields.assign(form.class_name, form.shared)
        if form.class_name:
            self._draw_new_agents(form)
        elif not form.shared:
            ui.placeholder("This world has no globals. Choose a class above to add agents")

    def _draw_class_combo(self) -> None:
        classes = self._classes.get(after=self._context.latest_edit)
        found = sorted(classes.items, key=lambda each: not each.instances) if classes else []
        names = [_WORLD, *(each.name for each in found if not each.library)]
        imgui.set_next_item_width(-1)
        current, flags = self._class_name or _WORLD, imgui.ComboFlags_.height_large
        if chosen := ui.combo("class", names, current, flags):
            self._class_name = "" if chosen == _WORLD else chosen

    def _draw_new_agents(self, form: Form) -> None:
        name, reason = form.class_name, self._context.why_not("change")
        values, arguments = self._values.setdefault(name, {}), self._arguments.setdefault(name, {})
        imgui.separator_text("New ones start with")
        self._draw_entries("attributes", form.attributes, values)
        self._draw_entries("arguments", form.parameters, arguments)
        with ui.disabled_if(reason, "How many"):
            imgui.set_next_item_width(ui.em(6))
            self._count = min(max(imgui.input_int("##count", self._count)[1], 1), _MAX_ADDED)
        imgui.same_line()
        if ui.button(f"Add {name}", reason, highlighted=True):
            self._context.requests.run(self._add(name, self._count, dict(values), dict(arguments)))
        imgui.same_line()
        if ui.button("Reset", "" if values or arguments else "These are the class's own values"):
            values.clear()
            arguments.clear()

    def _draw_entries(self, widget_id: str, fields: tuple[Field, ...], entered: _Entries) -> None:
        def change(field: Field, value: Any) -> None:
            entered[field.name] = value
            if value == "" and field.kind != "string":
                del entered[field.name]

        for gone in entered.keys() - {field.name for field in fields}:
            del entered[gone]
        self._fields.edit(widget_id, fields, lambda f: entered.get(f.name, f.value), change)

    async def _add(
        self, class_name: str, count: int, values: _Entries, arguments: _Entries
    ) -> None:
        names = await self._user.add_agents(class_name, count, values, arguments)
        more = f" and {count - 1:,} more" if count > 1 else ""
        self._context.notices.success(f"Added {names[0] if names else class_name}{more}.")

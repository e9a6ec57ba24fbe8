"""This module draws the Browser panel."""

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.protocol.findings import ClassSummary


class BrowserPanel(DockPanel):
    """The browser is a searchable tree of the classes and their instances."""

    title = "Browser"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._classes = context.requests.poll(context.user.classes, seconds=0.5)
        self._instances = context.requests.poll(context.user.instances, seconds=0.5)
        self._class_pages, self._instance_pages = ui.Pager(), ui.Pager()
        self._search = self._expanded_class = ""
        self._wants_focus = self._accepting = False  # Accepting: Enter awaits the search's answer.

    def focus(self) -> None:
        self._wants_focus, self._search = True, ""

    def draw(self) -> None:
        if self._wants_focus and self.title not in self._context.to_reveal:
            self._wants_focus = False
            imgui.set_keyboard_focus_here()
        hint = "Find a class or an instance (Ctrl+B)"
        entered, search = ui.text_box("search", hint, self._search)
        if search != self._search:
            self._search, self._accepting = search, False
            self._class_pages.start = self._instance_pages.start = 0
        search = search.strip()
        self._accepting = bool(search) and (self._accepting or entered)
        with ui.pane("found"):
            self._classes.get(search, self._class_pages.start)  # The old list shows meanwhile.
            if classes := self._classes.latest:
                for summary in sorted(classes.items, key=lambda c: (not c.instances, c.library)):
                    self._draw_class(summary, searching=bool(search))
                self._class_pages.draw(classes)
            if search:
                self._draw_instances(search, "")
                instances = self._instances.latest
                if instances and classes and not (classes.total or instances.total):
                    ui.placeholder("Nothing has that in its name or its label")

    def _draw_class(self, summary: ClassSummary, *, searching: bool) -> None:
        expanded = summary.name == self._expanded_class and not searching
        imgui.push_id(summary.name)
        imgui.set_next_item_open(expanded)
        flags = imgui.TreeNodeFlags_.no_tree_push_on_open
        if imgui.tree_node_ex(ui.label(summary.name), flags) != expanded:
            self._expanded_class, self._search = "" if expanded else summary.name, ""
            self._instance_pages.start = 0
        ui.tooltip(" : ".join([summary.name, *summary.bases]))
        if not self._user.why_not("read"):
            imgui.same_line()
            if ui.link("source"):
                self._context.open_definition(summary.name)
        ui.right_aligned(f"{summary.instances:,}")
        if expanded:
            imgui.indent()
            self._draw_instances("", summary.name)
            imgui.unindent()
        imgui.pop_id()

    def _draw_instances(self, search: str, class_name: str) -> None:
        selection, start = self._context.selection, self._instance_pages.start
        page = self._instances.get(search, class_name, start)
        if page is None:
            return
        if self._accepting and page.items:
            exact = (each for each in page.items if each.name.lower() == search.lower())
            selection.select(next(exact, page.items[0]).name)
        self._accepting = False
        imgui.push_id("instances")
        self._instance_pages.draw(page)
        for number in ui.visible_rows(len(page.items)):
            each = page.items[number]
            text = f"{each.name}  {each.label}".strip()
            if ui.selectable(text, each.name == selection.name, each.name):
                selection.select(each.name)
            if each.customised:
                ui.right_aligned("own code", theme.ACCENT)
        imgui.pop_id()

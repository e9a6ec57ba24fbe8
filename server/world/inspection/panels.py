"""This module describes the panels that a program has made with `panels.ors`, for their users.

A program may rewrite those classes like any other, so an attribute that is gone reads as blank.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, cast

from msgspec.structs import replace

from oris.protocol.events import EVERYONE
from oris.protocol.limits import MAX_MAGNITUDE
from oris.protocol.panels import Panel, Widget
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import ALIVE, Instance, Layout, Member
from oris.server.interp.vm.types import BOOL, FLOAT, OBJECT, STRING, Type, array_of, class_type
from oris.server.interp.vm.values import zero_value
from oris.server.library.users import AvatarState
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import find_state
from oris.server.world.inspection.instances import brief_fields

MAX_PANELS = 16  # For one user.
MAX_WIDGETS = 64  # In one panel.
MAX_FIELDS = 128  # In all of one panel's inspectors.
MAX_TEXT_LENGTH = 2000
MAX_LABEL_LENGTH = 200
_MAX_VIEWERS = 8192  # Of one panel.

Kind = Literal["text", "button", "slider", "checkbox", "plot", "inspector"]
_WIDGET_CLASSES = ("Text", "Button", "Slider", "CheckBox", "Plot", "Inspector")
_AVATAR = class_type("Avatar")
_WIDGETS = array_of(class_type("Widget"))


class PanelReader:
    """A panel reader reads panels and widgets from instances. Make a new one after any edit."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self._members = cache(self._members_of)

    def _members_of(self, layout: Layout) -> dict[tuple[str, Type], Member]:
        return {(each.name, each.type): each for each in layout.members}

    def member(self, instance: Instance, name: str, type: Type) -> Member | None:
        return self._members(instance.layout).get((name, type))

    def get(self, instance: Instance, name: str, type: Type) -> Any:
        member = self.member(instance, name, type)
        return instance.get(member) if member else zero_value(instance, type)

    def items(self, instance: Instance, name: str, type: Type, limit: int) -> Iterator[Any]:
        array = cast(Array, self.get(instance, name, type))
        return (array.get(index) for index in range(min(array.length, limit)))

    def panels(self) -> list[Instance]:
        """Returns the panels, oldest first.

        A program that does not include `panels.ors` may have an unrelated class called Panel.
        """
        kind = self.env.state.classes.get("Panel")
        is_ours = kind is not None and ("widgets", _WIDGETS) in self._members(kind)
        return self.env.instances(kind) if kind and is_ours else []

    def audience(self, panel: Instance) -> set[int]:
        """Returns the users who are shown a panel, or just `EVERYONE`."""
        if panel.stage != ALIVE:
            return set()
        if self.get(panel, "shownToAll", BOOL):
            return {EVERYONE}
        viewers = self.items(panel, "viewers", array_of(_AVATAR), _MAX_VIEWERS)
        return {state.user for each in viewers if each and (state := find_state(each, AvatarState))}

    def shown(self) -> dict[int, list[Instance]]:
        """Returns each user's panels. `EVERYONE` stands for users who have none of their own."""
        shown: dict[int, list[Instance]] = {EVERYONE: []}
        for panel in self.panels():
            audience = self.audience(panel)
            if EVERYONE in audience:
                audience = set(shown) if len(shown[EVERYONE]) < MAX_PANELS else set()
            for user in audience:
                panels = shown.setdefault(user, shown[EVERYONE].copy())
                if len(panels) < MAX_PANELS:
                    panels.append(panel)
        return shown

    def widgets(self, panel: Instance) -> Iterator[tuple[Instance, Widget]]:
        for each in self.items(panel, "widgets", _WIDGETS, MAX_WIDGETS):
            ancestors = each.kind.ancestors if each and each.stage == ALIVE else ()
            if key := next((base.key for base in ancestors if base.key in _WIDGET_CLASSES), None):
                yield each, self._widget(each, cast(Kind, key.lower()))

    def _widget(self, instance: Instance, kind: Kind) -> Widget:
        label = self.get(instance, "label", STRING)
        label = label[: MAX_TEXT_LENGTH if kind == "text" else MAX_LABEL_LENGTH]
        widget = Widget(instance.name, kind, label, bool(self.get(instance, "enabled", BOOL)))
        if kind == "checkbox":
            return replace(widget, value=float(self.get(instance, "checked", BOOL)))
        if kind == "slider":
            value, low, high, step = (
                _clamp_magnitude(self.get(instance, name, FLOAT))
                for name in ("value", "low", "high", "step")
            )
            high = max(low, high)
            value = min(max(value, low), high)
            return replace(widget, value=value, low=low, high=high, step=max(step, 0.0))
        return widget

    def describe(self, panel: Instance) -> Panel:
        widgets, room = [], MAX_FIELDS
        for instance, widget in self.widgets(panel):
            target = self.get(instance, "target", OBJECT) if widget.kind == "inspector" else None
            if target is not None and target.stage == ALIVE:
                names = [*self.items(instance, "attributes", array_of(STRING), MAX_FIELDS)]
                fields = brief_fields(self.env, target, room, names)
                widget = replace(widget, target=target.name, fields=fields)
                room -= len(fields)
            widgets.append(widget)
        title = self.get(panel, "title", STRING)[:MAX_LABEL_LENGTH]
        return Panel(panel.name, title, tuple(widgets))


def _clamp_magnitude(number: float) -> float:
    return 0.0 if math.isnan(number) else max(-MAX_MAGNITUDE, min(number, MAX_MAGNITUDE))


def shown_panels(env: Environment) -> dict[int, tuple[Panel, ...]]:
    """Describes each user's panels, and under `EVERYONE` those that all other users see."""
    reader = PanelReader(env)
    describe = cache(reader.describe)
    return {user: tuple(map(describe, panels)) for user, panels in reader.shown().items()}

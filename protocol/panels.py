"""This module declares the panels of widgets that programs show to users."""

from typing import Literal

from msgspec import Struct

from oris.protocol.findings import Field


class Widget(Struct, frozen=True, omit_defaults=True):
    """A widget is one control or display in a panel."""

    name: str  # The name of its instance, to give in `Operate`.
    kind: Literal["text", "button", "slider", "checkbox", "plot", "inspector"]
    label: str  # For a text this is the whole text, and for a plot the chart's name.
    enabled: bool = True
    value: float = 0.0  # A check box's is 0 or 1.
    low: float = 0.0  # This and `high` are the ends of a slider.
    high: float = 0.0
    step: float = 0.0  # A slider's increment, or 0 for any value.
    target: str = ""  # The instance that an inspector shows.
    fields: tuple[Field, ...] = ()  # That instance's attributes, which are read-only.


class Panel(Struct, frozen=True):
    """A panel is a titled group of widgets."""

    name: str  # The name of its instance.
    title: str
    widgets: tuple[Widget, ...]


class Panels(Struct, frozen=True, tag=True):
    """The server sends `Panels` with all that a user is shown, whenever any of them changes."""

    panels: tuple[Panel, ...]

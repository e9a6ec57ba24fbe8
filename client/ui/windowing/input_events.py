"""This module defines keyboard and mouse events as plain values, independent of GLFW."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

Pixel: TypeAlias = tuple[float, float]  # It is measured from the view's top left corner.
MouseButton: TypeAlias = Literal["left", "right", "middle"]

EDITING_KEYS = "space enter escape tab backspace delete insert home end page_up page_down"


@dataclass(frozen=True)
class KeyEvent:
    """A key event is a key going down, repeating or coming up."""

    name: str  # This follows the user's layout: "a", "space", "up".
    physical: str  # This is the key's name on a US keyboard, so that WASD works in any layout.
    down: bool
    repeat: bool = False
    control: bool = False
    shift: bool = False

    @property
    def command(self) -> str:
        """Returns the name for shortcuts, which is the US key's if the layout is not Latin."""
        return self.name if self.name.isascii() else self.physical

    @property
    def chord(self) -> str:
        """Returns the key with its modifiers, such as "ctrl+shift+enter"."""
        return ("ctrl+" if self.control else "") + ("shift+" if self.shift else "") + self.command


@dataclass(frozen=True)
class TextInput:
    """Text input is what a key typed, after the layout and any dead keys were applied."""

    text: str


@dataclass(frozen=True)
class MouseButtonEvent:
    """A mouse button event is a button going down or coming up."""

    button: MouseButton
    down: bool
    pixel: Pixel


@dataclass(frozen=True)
class MouseMove:
    """A mouse move has the pointer's new position, and its change since the last move."""

    pixel: Pixel
    delta: Pixel


@dataclass(frozen=True)
class MouseWheel:
    """A mouse wheel event is a turn of the wheel, which is positive away from the user."""

    notches: float


@dataclass(frozen=True)
class FileDrop:
    """A file drop has the files that were dragged onto the window, and where they fell."""

    paths: tuple[Path, ...]
    pixel: Pixel


InputEvent: TypeAlias = KeyEvent | TextInput | MouseButtonEvent | MouseMove | MouseWheel | FileDrop

"""What the keyboard and the mouse did, as plain values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

Pixel: TypeAlias = tuple[float, float]  # From the view's top left corner.
MouseButton: TypeAlias = Literal["left", "right", "middle"]

EDITING_KEYS = "space enter escape tab backspace delete insert home end page_up page_down"


@dataclass(frozen=True)
class KeyEvent:
    name: str  # By the user's layout: "a", "space", "up".
    physical: str  # The same key's name on a US keyboard, so that WASD is one cluster everywhere.
    down: bool
    repeat: bool = False
    control: bool = False
    shift: bool = False

    @property
    def command(self) -> str:
        """A layout with no Latin letters has its commands where a US keyboard does."""
        return self.name if self.name.isascii() else self.physical

    @property
    def chord(self) -> str:
        """Such as "ctrl+shift+enter"."""
        return "ctrl+" * self.control + "shift+" * self.shift + self.command


@dataclass(frozen=True)
class TextInput:
    text: str


@dataclass(frozen=True)
class MouseButtonEvent:
    button: MouseButton
    down: bool
    pixel: Pixel


@dataclass(frozen=True)
class MouseMove:
    pixel: Pixel
    delta: Pixel


@dataclass(frozen=True)
class MouseWheel:
    notches: float  # Positive away from the user.


@dataclass(frozen=True)
class FileDrop:
    paths: tuple[Path, ...]
    pixel: Pixel


InputEvent: TypeAlias = KeyEvent | TextInput | MouseButtonEvent | MouseMove | MouseWheel | FileDrop

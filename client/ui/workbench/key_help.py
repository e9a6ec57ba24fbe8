"""This module lists the keys for the help window that F1 opens."""

from oris.client import User
from oris.client.ui.overlay.hud import ORBIT_KEYS, KeyHelp

_BODY = {
    "WASD, Shift": "move, hurry",
    "Drag, Tab": "look around",
    "F": "walk or fly",
    "Space, C": "rise, sink",
    "V": "first or third person",
    "T": "take over, give back",
    "Enter": "say",
    "Hold M": "talk",
}
_WORKBENCH = {
    "Click": "select",
    "Esc": "back to the world; deselect",
    "N": "mute",
    "F1": "these keys",
    "F2": "hide or show the panels",
    "F3": "follow the selection",
    "F4": "see through its eyes",
    "F6": "look from above",
    "Ctrl+B": "find a class or an instance",
    "Ctrl+Plus, Minus": "larger or smaller text",
    "Ctrl+Q": "close",
}
_CODE = {
    "Double click, Ctrl+E": "edit the selection's main",
    "Ctrl+P": "open a definition",
    "Ctrl+Enter": "apply, to one instance",
    "Ctrl+Shift+Enter": "give to the class",
    "Ctrl+U": "undo my last edit",
    "Ctrl+Space, Tab": "complete",
    "Ctrl+J": "console",
    "Drag the selection": "move it",
}
_HOST = {"F8": "pause or resume", "F10": "step one cycle"}


def key_help_for(user: User) -> KeyHelp:
    keys = {"Move": _BODY if user.agent or user.avatar else ORBIT_KEYS, "Workbench": _WORKBENCH}
    if not user.why_not("read"):
        keys["Model"] = _CODE | ({} if user.why_not("control") else _HOST)
    return keys

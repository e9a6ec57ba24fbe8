"""This module is the role-based access control: it says which abilities each role has."""

from typing import Literal, TypeAlias

Role: TypeAlias = Literal["spectator", "actor", "creator", "host"]
Ability: TypeAlias = Literal[
    "watch",  # See the picture, and ask about what it shows. Every role can.
    "act",  # Move, click, speak, take an agent over, and work a panel.
    "read",  # See code, attributes, history and flows.
    "change",  # Run code, set values, add and move objects, and stop flows.
    "upload",  # Send models, images and sounds.
    "control",  # Pause, step, set the speed, and manage users.
    "schedule",  # Set the scheduling mode.
    "seek",  # Take a replay to another cycle.
]

REPLAY_DENIAL = "this is a replay: it can only be watched"
_CREATORS = "that needs a creator's or the host's link"


def why_not(role: Role, ability: Ability, replay: bool | None = None) -> str:
    """Returns why a user in this role lacks the ability, or "" if they have it.

    `replay` says whether the world is a replay, and is None where that is not known.
    """
    creates = role in ("creator", "host")
    match ability:
        case "act" if role == "spectator":
            return "the spectator role only watches: that needs an actor's link or better"
        case "change" if not creates:
            return f"the {role} role cannot run code or change values: {_CREATORS}"
        case "read" if not creates:
            return f"the {role} role cannot read code or attributes: {_CREATORS}"
        case "upload" if not creates:
            return f"the {role} role cannot upload: {_CREATORS}"
        case "control" | "schedule" | "seek" if role != "host":
            return f"the {role} role cannot control the server: that needs the host's link"
        case "act" | "change" | "upload" | "schedule" if replay:
            return REPLAY_DENIAL
        case "seek" if replay is False:
            return "only a replay can seek"
    return ""

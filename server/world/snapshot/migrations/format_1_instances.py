"""This module migrates an instance from format 1 to 2, in a snapshot or a message of regions."""

from typing import Any

# Format 1 has each kind of native state under the name of a Python class, with that one's
# attributes. Here each name has its tag, and the fields that are now stored under other names.
_NATIVE_STATES: dict[str, tuple[str, dict[str, str]]] = {
    "Envelope": ("message", {}),
    "Mailbox": ("mailbox", {"waiters": "waiters_by_class"}),
    "Sensitivities": ("subscriptions", {}),
    "Watchers": ("reflex links", {"links": "by_attribute"}),
    "Link": ("reflex", {}),
    "DeadMain": ("failed main", {}),
    "Permits": ("semaphore", {"count": "permits"}),
    "Lock": ("mutex", {"count": "permits"}),
    "Columns": ("table", {"marks": "decimal_marks", "exact": "numbers", "bytes": "size"}),
    "Foreign": ("plug-in object", {"class": "class_name"}),
    "Held": ("plug-in handle", {}),
    "Visitor": ("user", {}),
    "Steered": ("taken over", {}),
    "Worn": ("headset", {"named": "holding_names", "held": "holding"}),
    "Gripped": ("controller", {}),
    "Cells": ("grid", {"places": "occupants", "empty": "empty_cells"}),
    "Field": ("layer", {}),
    "Looks": ("appearance", {}),
    "PartHandle": ("shape part", {}),
    "Handled": ("sensor holders", {}),
    "Handling": ("held sensors", {}),
}


def instance(record: list[Any]) -> list[Any]:
    serial, key, number, (stage, *flags, main_blocks), (header, *values), states, body = record
    # "Placed" listed an instance's grids, which their cells imply.
    native = dict(_native_state(*each) for each in states.items() if each[0] != "Placed")
    if body is not None:
        fields, shape, motion, load = body  # `load` is the attachment: its pose and its children.
        body = [*fields, shape, motion, load and [*load[0], load[1]]]
    stage, is_taken_over = ("building", "alive", "dying")[stage], bool(main_blocks)
    return [serial, key, number, stage, *flags, is_taken_over, header, values, native, body]


def _native_state(name: str, data: list[Any]) -> tuple[str, list[Any]]:
    """Returns a tag, and version 1 with its fields. `data` is ["dict", key, value, ...]."""
    tag, renamed = _NATIVE_STATES[name]
    fields = {
        renamed.get(key, key): value for key, value in zip(data[1::2], data[2::2], strict=True)
    }
    if tag == "mailbox":  # Any message woke a waiter, which then looked for its own class.
        fields["waiters_by_class"] = ["dict", "Message", fields["waiters_by_class"]]
    return tag, [1, fields]

"""Values as `print` writes them."""

import json

from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.values import Array, Map


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def format_value(state: VmState, value: object, type: Type, inside: bool = False) -> str:
    """Recurses only as deep as the type, which the checker limits."""
    if isinstance(value, str):
        text = quote(value) if inside else value
    elif isinstance(value, Instance):
        text = value.name
    elif isinstance(value, Array):
        items = [format_value(state, item, type.element, True) for item in value.values()]
        text = f"[{', '.join(items)}]"
    elif isinstance(value, Map):
        items = [
            f"{format_value(state, key, type.key, True)}: "
            f"{format_value(state, item, type.element, True)}"
            for key, item in value.entries.items()
        ]
        text = "{" + ", ".join(items) + "}"
    elif value is None:
        text = "NONE"
    elif type.kind == "bool":
        text = "true" if value else "false"
    elif type.kind == "enum" and isinstance(value, int):
        text = state.enums[type.name][value]
    elif type.kind == "bounded" and isinstance(value, tuple):
        text = repr(value[0])
    else:
        text = repr(value)
    state.charge_text(len(text))
    if inside:
        # Arrays that share their rows print far more than they hold, and no audit sees the pieces.
        state.spend(8 + len(text) // 8)
        state.check_native_cost()
    return text

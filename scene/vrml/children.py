"""The nodes that a Shape is made of, checked to be of the kind that their field calls for."""

from collections.abc import Collection

from oris.scene.reading import LoadContext
from oris.scene.vrml.graph import VrmlNode


def checked_child(
    owner: VrmlNode | None, field: str, kinds: Collection[str], context: LoadContext
) -> VrmlNode | None:
    node = owner.child(field) if owner else None
    if owner and node and node.kind not in kinds:
        context.warn(node.location, f"{node.kind} cannot be {owner.kind}.{field}, and is ignored")
        return None
    return node

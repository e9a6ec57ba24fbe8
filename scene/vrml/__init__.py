"""VRML97 (ISO/IEC 14772-1), in three passes.

`parser` turns each file into a node graph, `linker` expands PROTOs and Inlines within that graph,
and `flatten` gathers what it shows into a model. On the way, `wiring` turns its ROUTEs into the
model's behaviour.
"""

from oris.scene.model import Model
from oris.scene.reading import LoadContext
from oris.scene.vrml.flatten import flatten
from oris.scene.vrml.linker import VrmlLinker


def read_vrml(name: str, data: bytes, context: LoadContext) -> Model:
    return flatten(VrmlLinker(context).link(name, data), context)

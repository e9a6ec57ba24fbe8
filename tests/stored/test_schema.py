"""`schema.txt` lists every tag and field that is stored, so no rename can change one unnoticed.

If this fails for a rename, keep the stored name with `msgspec.field(name=...)`. A new kind of
input or of native state is only added to the list. Any other change makes a new format, as
`docs/stored.md` says. Running this file writes the list again.
"""

from pathlib import Path

from msgspec import inspect

from oris.server.interp.vm.instructions import SPECS
from oris.server.regions import border, payload, split_world, views
from oris.server.runtime.native_state import state_classes
from oris.server.store.segment import JournalHeader
from oris.server.world.journal import Record
from oris.server.world.snapshot.envelope import FORMAT
from oris.server.world.snapshot.world import StoredWorld
from oris.serving.config import ServerConfig
from oris.sweeps.jobs import JobOutcome

LISTED = Path(__file__).with_name("schema.txt")
ROOTS = {
    "snapshot": StoredWorld,
    "regions": split_world._StoredRegions,
    "border": border._StoredBorder,
    "view": views.View,
    "cargo": payload.Payload,
    "journal header": JournalHeader,
    "journal": Record,
    "server.json": ServerConfig,
    "sweep": JobOutcome,
}
SCALARS = {
    inspect.AnyType: "any",
    inspect.NoneType: "nil",
    inspect.BoolType: "bool",
    inspect.IntType: "int",
    inspect.FloatType: "float",
    inspect.StrType: "text",
    inspect.BytesType: "bytes",
}


class Schema:
    """Describes each record once, under the path by which it is first reached."""

    def __init__(self):
        self.lines = []
        self._paths = {}

    def text(self, type, path):
        match type:
            case inspect.Metadata():  # Compiled code packs this field, as its note says.
                return self.text(inspect.type_info(type.extra["schema"]), path)
            case inspect.StructType() | inspect.NamedTupleType():
                return f"<{self._record(type, path)}>"
            case inspect.UnionType():
                return " | ".join(sorted(self.text(each, path) for each in type.types))
            case inspect.TupleType():
                return f"[{', '.join(self.text(each, path) for each in type.item_types)}]"
            case inspect.CollectionType():
                return f"[{self.text(type.item_type, path)}...]"
            case inspect.DictType():
                return f"{{{self.text(type.key_type, path)}: {self.text(type.value_type, path)}}}"
            case inspect.LiteralType():
                return " | ".join(map(repr, type.values))
            case inspect.EnumType():
                return " | ".join(repr(each.value) for each in type.cls)
        return SCALARS[type.__class__]

    def _record(self, type, path):
        if type.cls not in self._paths:
            tag = getattr(type, "tag", None)
            path = self._paths[type.cls] = f"{path} {type.tag_field}={tag!r}" if tag else path
            self.lines.append(
                f"\n{path} is {'a list' if getattr(type, 'array_like', True) else 'a map'}"
            )
            at = len(self.lines) - 1
            for field in type.fields:
                default = "" if field.required else ", optional"
                if field.default is not inspect.NODEFAULT and not hasattr(
                    field.default, "__struct_fields__"
                ):
                    default = f" = {field.default!r}"
                text = self.text(field.type, f"{path}.{field.encode_name}")
                self.lines[at] += f"\n  {field.encode_name}: {text}{default}"
        return self._paths[type.cls]


def native_formats():
    """Their order means nothing, so they keep the order of the list, and new ones come last."""
    listed = LISTED.read_text("utf-8")
    formats = [kind.format for kind in state_classes().values()]
    return sorted(formats, key=lambda each: len(listed.partition(f"\n  {each.tag}, version")[0]))


def described():
    schema = Schema()
    for name, root in ROOTS.items():
        schema.text(inspect.type_info(root), name)
    states = [
        f"  {each.tag}, version {each.version}: {' '.join(each.fields)}"
        for each in native_formats()
    ]
    instructions = [
        f"  {name}: {form.writes} <- {form.reads}; {form.d}" for name, form in SPECS.items()
    ]
    parts = [
        f"format {FORMAT}",
        *schema.lines,
        "\nnative states",
        *states,
        "\ninstructions",
        *instructions,
    ]
    return "\n".join(parts) + "\n"


def test_no_stored_name_has_changed():
    assert described() == LISTED.read_text("utf-8")


if __name__ == "__main__":
    LISTED.write_text(described(), "utf-8")

"""Instances, their classes, and the tables that hold their attributes."""

from typing import TYPE_CHECKING, Final

from librt.vecs import append, extend, pop, vec
from mypy_extensions import i32, i64, u8

from oris.server.interp.vm.accounts import Account
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.id_map import IdMap
from oris.server.interp.vm.types import INTS, LIBRARY_PREFIX, REFS, Type
from oris.server.interp.vm.values import NO_REFS, Storage, zero_value
from oris.server.interp.vm.watchpoint import Watchpoint

if TYPE_CHECKING:
    from oris.server.interp.vm.flow import Flow

# Memory is charged by this formula, and not by what Python takes, to be the same everywhere.
WORD_BYTES: Final = 8
STRING_BYTES: Final = 56
CONTAINER_BYTES: Final = 128
ENTRY_BYTES: Final = 112
INSTANCE_BYTES: Final = 400
FLOW_BYTES: Final = 400

BUILDING: Final = 0
ALIVE: Final = 1
DESTROYING: Final = 2
DELETED: Final = 3
REMOTE: Final = 4  # It lives in another region, and this stands for it.


class Member:
    """A variable's name and type. Code knows it by its number, which never changes meaning."""

    def __init__(self, number: i64, name: str, type: Type) -> None:
        self.number = number
        self.name = name
        self.type = type
        self.watchpoints: list[Watchpoint] = []


class AttributeTable(Storage):
    """The attributes of a class's instances, a row each: dense, so that they stay in the cache."""

    def __init__(self, members: list[Member]) -> None:
        super().__init__(NO_REFS)
        template = Storage(NO_REFS)
        count: int = max([-1, *[int(member.number) for member in members]]) + 1
        slots = vec[i64]([-1] * count)
        for member in members:
            slots[member.number] = template.add(member.type, zero_value(member.type))
        self.fast_slots = slots[:]  # The machine uses these, in which a watched member has -1.
        self.int_width = len(template.ints)
        self.float_width = len(template.floats)
        self.ref_width: i64 = len(template.refs)
        self.members = members
        self.containers = [member for member in members if member.type.is_container]
        self.template = template
        self.rows: i64 = 0
        self._free_rows = vec[i64]()
        self.slots = slots  # By member number: its place in a row of its file, or -1.
        for member in members:
            self.trap_watchpoints(member)

    def trap_watchpoints(self, member: Member) -> None:
        if member.watchpoints:
            self.fast_slots[member.number] = -1

    def slot(self, member: i64) -> i64:
        return self.slots[member] if member < len(self.slots) else i64(-1)

    def index_of(self, row: i64, member: Member) -> i64:
        file = member.type.file
        width = (
            self.ref_width if file == REFS else self.int_width if file == INTS else self.float_width
        )
        return row * width + self.slots[member.number]

    def allocate_row(self) -> i64:
        """With every member blank."""
        if len(self._free_rows) > 0:
            self._free_rows, row = pop(self._free_rows)
            for at in range(self.int_width):
                self.ints[row * self.int_width + at] = 0
            for at in range(self.float_width):
                self.floats[row * self.float_width + at] = 0.0
        else:
            row = self.rows
            self.rows += 1
            self.ints = extend(self.ints, self.template.ints)
            self.floats = extend(self.floats, self.template.floats)
            for value in self.template.refs:
                self.add_ref(value)
        for member in self.containers:
            self.refs[row * self.ref_width + self.slots[member.number]] = zero_value(member.type)
        return row

    def free_row(self, row: i64) -> None:
        for at in range(self.ref_width):
            self.refs[row * self.ref_width + at] = self.template.refs[at]
        self._free_rows = append(self._free_rows, row)

    def is_sparse(self) -> bool:
        return 4 * len(self._free_rows) > 3 * self.rows + 16


class Layout:
    """A class as the machine sees it. An instance with members of its own has its own layout."""

    def __init__(self, number: i64, key: str) -> None:
        self.number = number
        self.methods = vec[Code | None]()  # By selector number.
        self._ancestor_numbers = vec[i64]()  # The numbers of its lineage.
        self.key = key
        self.name = key.replace(LIBRARY_PREFIX, "")
        self.table = AttributeTable([])
        self.destructor: Code | None = None  # Runs every destructor; None if there is none.
        self.situated = False
        self.collectable = False  # Its instances start so.
        self.ancestors: list[Layout] = []  # Itself, then its bases in C3 order.
        self.descendants: list[Layout] = []  # Itself and every subclass.
        self.instances: IdMap[Instance] = IdMap()  # By the N of their names.
        self.remote_instances: dict[int, Instance] = {}  # Those in other regions, likewise.
        self.last_number: i64 = 0

    @property
    def members(self) -> list[Member]:
        return self.table.members

    def find_instance(self, number: int) -> "Instance | None":
        """In this region or another."""
        found = self.instances.get(number)
        return self.remote_instances.get(number) if found is None else found

    def slot(self, member: i64) -> i64:
        return self.table.slot(member)

    def method(self, selector: i64) -> Code | None:
        return self.methods[selector] if selector < len(self.methods) else None

    def set_methods(self, methods: list[Code | None]) -> None:
        self.methods = vec[Code | None](methods)

    def is_a(self, other: "Layout") -> bool:
        return self is other or other.number in self._ancestor_numbers

    def set_ancestors(self, ancestors: list["Layout"]) -> None:
        self.ancestors = ancestors
        self._ancestor_numbers = vec[i64]([each.number for each in ancestors])

    def set_members(self, members: list[Member]) -> None:
        """Moves its instances to a new table."""
        self.table = AttributeTable(members)
        for instance in self.instances.values():
            if instance.layout is self:
                instance.set_layout(self)


TOMBSTONE: Final = Layout(-1, "")  # Of deleted instances: with no members, every use of one fails.


class Instance:
    def __init__(self, kind: Layout, number: i64, serial: i64) -> None:
        """It has no members until it takes on a layout."""
        # What most uses need comes first, to share a line of the cache with the object's header.
        self.table = TOMBSTONE.table
        self.row: i32 = 0
        self.watched = False  # It has reflex links, so that stores must look for them.
        self.stage: u8 = BUILDING
        self.suspended = False
        self.collectable = False
        self.layout = TOMBSTONE
        self.kind = kind
        self.serial = serial  # Its age among all instances.
        self.body: object = None  # The library's, for a situated object.
        self.occupant: object = None  # The library's, for one that is in a grid.
        self.number = number
        self.main_blocked_by: u8 = 0  # Those that any `main` of this instance starts with.
        self.account: Account | None = None  # Of the user whose code made it.
        self.main: Flow | None = None
        self.flows: dict[int, Flow] | None = None  # All the others.
        self.native_states: dict[type, object] | None = None  # The library's other state.
        self.mark: i64 = 0

    @property
    def name(self) -> str:
        return f"{self.kind.name}.{self.number}"

    def __repr__(self) -> str:
        return self.name

    def set_layout(self, layout: Layout) -> None:
        """Keeps the value of each member that it had already. The others are blank."""
        old, old_row, table = self.table, i64(self.row), layout.table
        self.layout, self.table, self.row = layout, table, i32(table.allocate_row())
        if old is not TOMBSTONE.table:
            for member in table.members:
                if old.slot(member.number) >= 0:
                    self.set(member, old.read(member.type, old.index_of(old_row, member)))
            old.free_row(old_row)

    def release_row(self) -> None:
        self.table.free_row(i64(self.row))
        self.layout, self.table = TOMBSTONE, TOMBSTONE.table
        if self.kind.table.is_sparse():
            self.kind.set_members(self.kind.members)

    def references(self) -> list[object]:
        width = self.table.ref_width
        return self.table.refs[i64(self.row) * width : (i64(self.row) + 1) * width]

    def get(self, member: Member) -> object:
        for watchpoint in member.watchpoints:
            watchpoint.on_access(self, None)
        return self.table.read(member.type, self.table.index_of(i64(self.row), member))

    def set(self, member: Member, value: object) -> None:
        self.table.write(member.type, self.table.index_of(i64(self.row), member), value)

"""This module defines the heap: instances, their classes' layouts, and their attribute tables."""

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

# Memory is charged at these sizes, and not at what Python takes, to be the same everywhere.
WORD_BYTES: Final = 8  # One register, or one int, float or reference in an array or an instance.
STRING_BYTES: Final = 56  # A string, besides one byte for each character.
CONTAINER_BYTES: Final = 128  # An empty array or map.
ENTRY_BYTES: Final = 112  # One entry of a map.
INSTANCE_BYTES: Final = 400
FLOW_BYTES: Final = 400

# These are the stages of an instance's life, in order. Code compares them: a stage below DELETED
# means that the instance exists in this region.
BUILDING: Final = 0
ALIVE: Final = 1
DESTROYING: Final = 2
DELETED: Final = 3
REMOTE: Final = 4  # The instance is a stub for one that lives in another region.


class Member:
    """A member is a variable's name and type, under a number that never changes its meaning."""

    def __init__(self, number: i64, name: str, type: Type) -> None:
        self.number = number
        self.name = name
        self.type = type
        self.watchpoints: list[Watchpoint] = []  # These find settings that are overwritten unread.


class AttributeTable(Storage):
    """An attribute table stores the attributes of a class's instances, with a row for each.

    Rows lie side by side, so that few cache lines hold them. A row has a part in each of `ints`,
    `floats` and `refs`, and the three widths are those parts' lengths. `template` is one row of
    zero values. A member's slot is its offset in the part that holds its type.
    """

    def __init__(self, members: list[Member]) -> None:
        super().__init__(NO_REFS)
        template = Storage(NO_REFS)
        count: int = max([-1, *[int(member.number) for member in members]]) + 1
        slots = vec[i64]([-1] * count)
        for member in members:
            slots[member.number] = template.add(member.type, zero_value(member.type))
        self.fast_slots = slots[:]  # The machine's copy, with -1 where a watchpoint is set.
        self.int_width = len(template.ints)
        self.float_width = len(template.floats)
        self.ref_width: i64 = len(template.refs)
        self.members = members
        self.containers = [member for member in members if member.type.is_container]
        self.template = template
        self.rows: i64 = 0  # Free rows included.
        self._free_rows = vec[i64]()
        self.slots = slots  # By member number. It is -1 for a member that the class lacks.
        for member in members:
            self.trap_watchpoints(member)

    def trap_watchpoints(self, member: Member) -> None:
        """Sends accesses to a member off the machine's fast path, if it has watchpoints."""
        if member.watchpoints:
            self.fast_slots[member.number] = -1

    def slot(self, member: i64) -> i64:
        return self.slots[member] if member < len(self.slots) else i64(-1)

    def index_of(self, row: i64, member: Member) -> i64:
        """Returns where a row's member is in `ints`, `floats` or `refs`, whichever holds it."""
        file = member.type.file
        width = (
            self.ref_width if file == REFS else self.int_width if file == INTS else self.float_width
        )
        return row * width + self.slots[member.number]

    def allocate_row(self) -> i64:
        """Returns a row in which every member has its zero value."""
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
        for member in self.containers:  # Each instance needs arrays and maps of its own.
            self.refs[row * self.ref_width + self.slots[member.number]] = zero_value(member.type)
        return row

    def free_row(self, row: i64) -> None:
        for at in range(self.ref_width):
            self.refs[row * self.ref_width + at] = self.template.refs[at]
        self._free_rows = append(self._free_rows, row)

    def is_sparse(self) -> bool:
        """Tells whether over three quarters of the rows are free, and more than a handful."""
        return 4 * len(self._free_rows) > 3 * self.rows + 16


class Layout:
    """A layout is a class as the VM sees it: a method table, an attribute table and instances.

    An instance with members of its own has its own layout, which is a hidden subclass.
    """

    def __init__(self, number: i64, key: str) -> None:
        self.number = number
        self.methods = vec[Code | None]()  # By selector number.
        self._ancestor_numbers = vec[i64]()
        self.key = key  # Its unique name, which for most of the library's starts with "@".
        self.name = key.replace(LIBRARY_PREFIX, "")  # The name that users see.
        self.table = AttributeTable([])
        self.destructor: Code | None = None  # This runs every destructor, if there is any.
        self.situated = False  # Its instances have bodies in space.
        self.collectable = False  # Its instances are garbage collected.
        self.ancestors: list[Layout] = []  # The class itself, then its bases in C3 order.
        self.descendants: list[Layout] = []  # The class itself and every subclass.
        self.instances: IdMap[Instance] = IdMap()  # By the N of their names, `Class.N`.
        self.remote_instances: dict[int, Instance] = {}  # Stubs for other regions' instances.
        self.last_number: i64 = 0  # The N of its newest instance, which may be deleted by now.

    @property
    def members(self) -> list[Member]:
        return self.table.members

    def find_instance(self, number: int) -> "Instance | None":
        """Returns the instance with that number, whether it is in this region or another."""
        found = self.instances.get(number)
        return self.remote_instances.get(number) if found is None else found

    def slot(self, member: i64) -> i64:
        return self.table.slot(member)

    def method(self, selector: i64) -> Code | None:
        return self.methods[selector] if selector < len(self.methods) else None

    def set_methods(self, methods: list[Code | None]) -> None:
        self.methods = vec[Code | None](methods)

    def set_method(self, selector: i64, code: Code | None) -> None:
        while len(self.methods) <= selector:
            self.methods = append(self.methods, None)
        self.methods[selector] = code

    def is_a(self, other: "Layout") -> bool:
        return self is other or other.number in self._ancestor_numbers

    def set_ancestors(self, ancestors: list["Layout"]) -> None:
        self.ancestors = ancestors
        self._ancestor_numbers = vec[i64]([each.number for each in ancestors])

    def set_members(self, members: list[Member]) -> None:
        """Makes a new attribute table, and moves the instances to it."""
        self.table = AttributeTable(members)
        for instance in self.instances.values():
            if instance.layout is self:
                instance.set_layout(self)


TOMBSTONE: Final = Layout(-1, "")  # Deleted instances get this empty layout, so every use fails.


class Instance:
    """An instance is an oRis object. Its attributes are one row of its layout's table.

    `kind` is its class. `layout` is where its members are looked up: the same class, a hidden
    subclass if it has members of its own, or `TOMBSTONE` once it is deleted. `table` is that
    layout's, kept here to save the machine a step.
    """

    def __init__(self, kind: Layout, number: i64, serial: i64) -> None:
        """Makes an instance that has no members until `set_layout` is called."""
        # What most uses need comes first, to share a line of the cache with the object's header.
        self.table = TOMBSTONE.table
        self.row: i32 = 0
        self.watched = False  # Stores to it are trapped: it has reflex links, or is a ghost.
        self.stage: u8 = BUILDING
        self.suspended = False  # Its flows are suspended, and so is any that it gains.
        self.collectable = False
        self.layout = TOMBSTONE
        self.kind = kind
        self.serial = serial  # Its place in the order of creation of all instances.
        self.body: object = None  # Its body in space, if it is situated.
        self.occupant: object = None  # Its place in a grid, if it is in one.
        self.number = number  # The N of its name, `Class.N`.
        self.main_blocked_by: u8 = 0  # The `blocked_by` bits with which a new `main` flow starts.
        self.account: Account | None = None  # The user whose code made it.
        self.main: Flow | None = None
        self.flows: dict[int, Flow] | None = None  # Its flows other than `main`, by number.
        self.native_states: dict[type, object] | None = None  # Its mailbox and such, by type.
        self.mark: i64 = 0  # The last heap walk that reached it.

    @property
    def name(self) -> str:
        return f"{self.kind.name}.{self.number}"

    def __repr__(self) -> str:
        return self.name

    def set_layout(self, layout: Layout) -> None:
        """Moves the instance to a new row in a layout's table.

        Members that it had keep their values, and others are zero.
        """
        old, old_row, table = self.table, i64(self.row), layout.table
        self.layout, self.table, self.row = layout, table, i32(table.allocate_row())
        if old is not TOMBSTONE.table:
            for member in table.members:
                if old.slot(member.number) >= 0:
                    self.set(member, old.read(member.type, old.index_of(old_row, member)))
            old.free_row(old_row)

    def release_row(self) -> None:
        """Frees a deleted instance's row, and compacts its class's table if that is mostly free."""
        self.table.free_row(i64(self.row))
        self.layout, self.table = TOMBSTONE, TOMBSTONE.table
        if self.kind.table.is_sparse():
            self.kind.set_members(self.kind.members)  # The new table has no free rows.

    def references(self) -> list[object]:
        width = self.table.ref_width
        return self.table.refs[i64(self.row) * width : (i64(self.row) + 1) * width]

    def get(self, member: Member) -> object:
        for watchpoint in member.watchpoints:
            watchpoint.on_access(self, None)
        return self.table.read(member.type, self.table.index_of(i64(self.row), member))

    def set(self, member: Member, value: object) -> None:
        self.table.write(member.type, self.table.index_of(i64(self.row), member), value)

"""This module defines instances, and the layouts that say where their members are."""

from bisect import bisect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, TypeAlias, TypeVar

from oris.server.interp.vm.accounts import Account
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.descriptors import Descriptor, Descriptors
from oris.server.interp.vm.id_map import IdMap, new_id_map
from oris.server.interp.vm.routine import Routine, Routines
from oris.server.interp.vm.texts import Text, Texts
from oris.server.interp.vm.types import LIBRARY_PREFIX, REFS, Type
from oris.server.interp.vm.values import zero_word
from oris.server.interp.vm.watchpoint import Watchpoint
from oris.server.interp.vm.words import WORD_BYTES, read_value, write_value
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import MAX_INNER_OFFSET, Heap, new, new_buffer
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record, Singleton, Tagged, Trailing, size_of
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import u8, u16, u32
from oris.server.kernel.units import export

if TYPE_CHECKING:
    from oris.server.interp.vm.flow import Flow

# These are the stages of an instance's life, in order. Code compares them: a stage below DELETED
# means that the instance exists in this region.
BUILDING: Final = 0
ALIVE: Final = 1
DESTROYING: Final = 2
DELETED: Final = 3
REMOTE: Final = 4  # The instance is a stub for one that lives in another region.

# An agent's `main` flow follows its attributes, so that a turn waits for few lines of the cache.
MAIN_FLOW_BYTES: Final = 80
MAIN_SELECTOR: Final = 0  # The linker numbers `main` before any other method.
# A layout holds its entries for this many members and selectors itself, and any more in lists.
_NEAR_ENTRIES: Final = 480

S = TypeVar("S", bound="InstanceState")
_Entry: TypeAlias = tuple[u32, Routine | None]  # A member's place, and a selector's routine.
_Reference: TypeAlias = tuple[u32, Descriptor]


class Member:
    """A member is a variable's name and type, under a number that never changes its meaning."""

    def __init__(self, number: int, name: str, type: Type) -> None:
        self.number = number
        self.name = name
        self.type = type
        self.watchpoints: list[Watchpoint] = []  # These find settings that are overwritten unread.


class Layout(Record):
    """A layout is a class as the VM sees it: its attributes' places, its methods and its instances.

    An instance with members of its own has its own layout, which is a hidden subclass.

    Each member's number leads to its place, which is its word's index in a row plus one, or 0 if
    the class lacks it. Each selector leads to a routine. That table is only a cache of `methods`,
    which is filled as calls miss it. Since the layout of None reads as zeros, the same test that
    finds a missing member also finds NONE.
    """

    number: int
    ancestor_bits: int  # A bit for each ancestor whose number is below 63.
    last_number: int  # The N of its newest instance, which may be deleted by now.
    row_words: u32
    situated: bool  # Its instances have bodies in space.
    collectable: bool  # Its instances are garbage collected.
    container_count: u32  # How many of its attributes are arrays or maps.
    references: List[_Reference]  # The word and type of each that is a reference.
    ancestor_list: "List[Layout]"
    descendants: "List[Layout]"  # The class itself and every subclass, by key.
    instances: "IdMap[Instance]"  # By the N of their names, `Class.N`.
    remote_instances: "StubTable"
    body_index: Tagged | None  # Space keeps this for a class that has had a body.
    destructor_routine: Routine | None
    name_text: Text  # This is `name`, for compiled code.
    selector_count: u32
    defined: Buffer[u8]  # For each of so many selectors, whether it has that method.
    far_entries: List[_Entry]
    near_entries: Trailing[_Entry]

    key: str = ""  # Its unique name, which for most of the library's starts with "@".
    name: str = ""  # The name that users see.

    def set_up(self, key: str) -> None:
        self.key, self.name = key, key.replace(LIBRARY_PREFIX, "")
        self.name_text = self.singleton(Texts).of(self.name)
        self._descendant_keys: list[str] = []
        self.members: list[Member] = []
        self.places: dict[int, int] = {}  # By member number.
        self.methods: list[Code | None] = []  # By selector number.
        self.ancestors: list[Layout] = []  # The class itself, then its bases in C3 order.
        self._cached_selectors: set[int] = set()

    @inline
    def entry(self, number: int) -> tuple[int, Routine | None]:
        """Returns the place of the member with that number, and the routine of that selector."""
        if is_index(number, _NEAR_ENTRIES):
            return self.near_entries[number]
        far = self.far_entries
        if far is None or not is_index(number - _NEAR_ENTRIES, len(far)):
            return 0, None
        return far[number - _NEAR_ENTRIES]

    @property
    def has_main(self) -> bool:
        return self.has_method(MAIN_SELECTOR)

    def has_method(self, selector: int) -> bool:
        return selector < self.selector_count and self.defined[selector] != 0

    def _set_entry(self, number: int, place: int, routine: Routine | None) -> None:
        if number < _NEAR_ENTRIES:
            self.near_entries[number] = place, routine
            return
        far = self.far_entries
        if far is None:
            far = self.far_entries = new(self, List[_Entry])
        far.reserve(number - _NEAR_ENTRIES + 1)
        far.length = far.capacity
        far[number - _NEAR_ENTRIES] = place, routine

    @inline
    def is_a(self, other: "Layout") -> bool:
        if is_index(other.number, 63):
            return self.ancestor_bits >> other.number & 1 != 0 or self is other
        return self._has_far_ancestor(other)

    def _has_far_ancestor(self, other: "Layout") -> bool:
        for ancestor in self.ancestor_list:
            if ancestor.number == other.number:
                return True
        return self is other

    # The rest is for Python alone.

    @property
    def destructor(self) -> Code | None:
        """Returns the code that runs every destructor, if there is any."""
        routine = self.destructor_routine
        return routine.code if routine else None

    @destructor.setter
    def destructor(self, code: Code | None) -> None:
        self.destructor_routine = self.singleton(Routines).of(code) if code else None

    def find_instance(self, number: int) -> "Instance | None":
        """Returns the instance with that number, whether it is in this region or another."""
        if not 0 < number < 1 << 62:
            return None
        return self.instances.get(number) or self.remote_instances.get(number)

    def has(self, member: Member) -> bool:
        return member.number in self.places

    def method(self, selector: int) -> Code | None:
        return self.methods[selector] if selector < len(self.methods) else None

    def set_methods(self, methods: list[Code | None]) -> None:
        self.methods, self.selector_count = methods, len(methods)
        self.defined = new_buffer(self, Buffer[u8], len(methods))
        self.defined.raw(len(methods))[:] = bytes(map(bool, methods))
        for selector in list(self._cached_selectors):
            self._forget_method(selector)

    def set_method(self, selector: int, code: Code | None) -> None:
        if selector >= len(self.methods):
            self.set_methods(self.methods + [None] * (selector + 1 - len(self.methods)))
        self.methods[selector], self.defined[selector] = code, code is not None
        self._forget_method(selector)

    def _forget_method(self, selector: int) -> None:
        if selector in self._cached_selectors:
            self._cached_selectors.remove(selector)
            self._set_entry(selector, self.places.get(selector, 0), None)
            self.singleton(Layouts).on_assumption_broken()

    def cache_method(self, selector: int, routine: Routine) -> None:
        self._cached_selectors.add(selector)
        self._set_entry(selector, self.places.get(selector, 0), routine)

    def set_ancestors(self, ancestors: list["Layout"]) -> None:
        self.ancestors = ancestors
        self.ancestor_bits = 0
        self.ancestor_list.clear()
        for each in ancestors:
            self._add_ancestor(each)

    @export
    def _add_ancestor(self, ancestor: "Layout") -> None:
        self.ancestor_list.append(ancestor)
        if is_index(ancestor.number, 63):
            self.ancestor_bits |= 1 << ancestor.number

    def add_descendant(self, layout: "Layout") -> None:
        """Lists a subclass. The order must not show in which order classes were defined."""
        at = bisect(self._descendant_keys, layout.key)
        self._descendant_keys.insert(at, layout.key)
        self._insert_descendant(at, layout)

    @export
    def _insert_descendant(self, at: int, layout: "Layout") -> None:
        descendants = self.descendants
        descendants.append(layout)
        for later in range(len(descendants) - 1, at, -1):
            descendants[later] = descendants[later - 1]
        descendants[at] = layout

    def remove_descendant(self, layout: "Layout") -> None:
        self._descendant_keys.remove(layout.key)
        self.descendants.remove(layout)

    def set_members(self, members: list[Member]) -> None:
        """Gives the members their places, and moves the instances' attributes to those."""
        old_places, descriptors = self.places, self.singleton(Descriptors)
        self.members, self.places, end = members, {}, 0
        self.references.clear()
        for member in members:
            self.places[member.number] = end + 1
            if member.type.file == REFS:
                self.references.append((end, descriptors.of(member.type)))
            end += member.type.width
        self.row_words = end
        self.container_count = sum(member.type.is_container for member in members)
        for number in old_places | self.places:
            self._set_entry(number, self.places.get(number, 0), self.entry(number)[1])
        self.singleton(Layouts).note_places(self, old_places)
        if len(self.instances):
            _move_all_rows(self, self.moves_from(old_places))

    def moves_from(self, old_places: dict[int, int]) -> List[tuple[u32, u32]]:
        """Returns each word's index in a row with those places, and its index in this layout's."""
        moves = new(self, List[tuple[u32, u32]])
        for member in self.members:
            if old := old_places.get(member.number):
                place = self.places[member.number]
                moves.extend((old - 1 + at, place - 1 + at) for at in range(member.type.width))
        return moves


def new_layout(world: Record, number: int, key: str) -> Layout:
    layout = _allocate_layout(world.singleton(Heap), number)
    layout.set_up(key)
    return layout


@export
def _allocate_layout(heap: Heap, number: int) -> Layout:
    layout = new(heap, Layout, _NEAR_ENTRIES * size_of(Buffer[_Entry]))
    layout.number, layout.references = number, new(heap, List[_Reference])
    layout.ancestor_list, layout.descendants = new(heap, List[Layout]), new(heap, List[Layout])
    layout.instances = new_id_map(heap, IdMap[Instance])
    layout.remote_instances = new(heap, StubTable)
    return layout


class StubTable(IntMap):
    """A stub table has a class's stubs for other regions' instances, by number."""

    def get(self, number: int) -> "Instance | None":
        return self.at(Instance, self.find(number))

    def add(self, stub: "Instance") -> None:
        self.put(stub.number, stub.address)

    def __len__(self) -> int:
        return self.size

    @export
    def in_order(self) -> "List[Instance]":
        """Returns a new list of the stubs, oldest first."""
        stubs = new(self, List[Instance])
        for at in range(self.capacity):
            if self.entries[at][1] != 0:
                stubs.append(self.at(Instance, self.entries[at][1]))
        sort_oldest_first(stubs)
        return stubs

    def values(self) -> list["Instance"]:
        """Returns the same, for Python alone."""
        return list(self.in_order()) if self.size else []


class Layouts(Singleton, slot=5):
    """This singleton has what all of a world's layouts share."""

    tombstone: Layout  # Deleted instances get this empty layout, so every use of a member fails.
    has_watched: bool  # Some instance is or was `watched`. Until then no store needs to ask.

    def __init__(self, heap: Heap) -> None:
        super().__init__(heap.memory)
        self.tombstone = new_layout(heap, -1, "")
        # The JIT sets this. It is called when something that machine code assumes has changed.
        self.on_assumption_broken: Callable[[], None] = lambda: None
        # This has each attribute's place in all layouts that ever had it, or 0 if they differed.
        self.common_places: dict[int, int] = {}

    def note_places(self, layout: Layout, old_places: dict[int, int]) -> None:
        has_changed = not old_places.items() <= layout.places.items()
        for number, place in layout.places.items() if layout.key else ():  # Globals have no key.
            if self.common_places.setdefault(number, place) not in (0, place):
                self.common_places[number], has_changed = 0, True
        if has_changed:
            self.on_assumption_broken()


class InstanceState(Tagged):
    """An instance state is what compiled natives keep for an instance, such as its mailbox."""

    next: "InstanceState | None"


class Instance(Tagged, tag=4):
    """An instance is an oRis object. Its attributes are a row of words, which at first follows it.

    `kind` is its class. `layout` is where its members are looked up: the same class, a hidden
    subclass if it has members of its own, or the tombstone once it is deleted. A deleted instance
    keeps its name for error messages, until nothing refers to it.
    """

    stage: u8
    is_watched: bool  # Stores to it are trapped: it has reflex links, or is a ghost.
    suspended: bool  # Its flows are suspended, and so is any that it gains.
    collectable: bool
    main_blocked_by: u8  # The `blocked_by` bits with which a new `main` flow starts.
    is_listed: bool  # This and the next are for its class's `IdMap`.
    is_placed: bool
    number: int  # The N of its name, `Class.N`.
    serial: int  # Its place in the order of creation of all instances.
    account: Account | None  # The user whose code made it.
    flows: "Flow | None"  # The newest of its flows other than `main`, which leads to the older.
    states: InstanceState | None
    has_python_states: bool
    main_offset: u16  # Its block has room here for its first `main` flow, unless this is 0.
    main: "Flow | None"
    # What other agents read comes last, to share a line of the cache with the attributes.
    kind: Layout
    occupant: u32  # The address of its place in a grid, or 0 if it is in none.
    body: Tagged | None  # Its body in space, if it is situated.
    layout: Layout
    row: Buffer[int]

    _python_states: dict[type, Any] | None = None

    @inline
    def find_state(self, kind: type[S]) -> S | None:
        state = self.states
        while state is not None and state.tag != kind.TAG:
            state = state.next
        return self.at(kind, 0 if state is None else state.address)

    def state(self, kind: type[S]) -> S:
        """Returns its state of that class, and adds one that is all zeros if there is none."""
        state = self.find_state(kind)
        if state is None:
            state = new(self, kind)
            state.next, self.states = self.states, state
        return state

    def release_row(self) -> None:
        """Leaves it with no members, and lets go of what they referred to."""
        for word, _ in self.layout.references:
            self.row[word] = 0
        self.layout = self.singleton(Layouts).tombstone

    # The rest is for Python alone.

    @property
    def name(self) -> str:
        return f"{self.kind.name}.{self.number}"

    def __repr__(self) -> str:
        return self.name

    @property
    def watched(self) -> bool:
        return self.is_watched

    @watched.setter
    def watched(self, is_watched: bool) -> None:
        self.is_watched, layouts = is_watched, self.singleton(Layouts)
        if is_watched and not layouts.has_watched:
            layouts.has_watched = True
            layouts.on_assumption_broken()

    @property
    def native_states(self) -> dict[type, Any] | None:
        """Returns what Python's natives keep for it, by type."""
        return self._python_states

    @native_states.setter
    def native_states(self, states: dict[type, Any] | None) -> None:
        self.has_python_states = states is not None
        if states is None:
            vars(self).clear()  # A view with no attributes need not be kept.
        else:
            self._python_states = states

    def set_layout(self, layout: Layout) -> None:
        """Gives it a layout's members. Those that it had keep their values, and others are zero."""
        old = self.layout
        move_row(self, layout, layout.moves_from(old.places) if old.places else None)

    def references(self) -> list[object]:
        return [self.get(each) for each in self.layout.members if each.type.file == REFS]

    def address_of(self, member: Member) -> int:
        return self.row.address + WORD_BYTES * (self.layout.places[member.number] - 1)

    def get(self, member: Member) -> Any:
        for watchpoint in member.watchpoints:
            watchpoint.on_access(self, None)
        return read_value(self.memory, member.type, self.address_of(member))

    def set(self, member: Member, value: object) -> None:
        write_value(self.memory, member.type, self.address_of(member), value)


@export
@inline
def new_instance(kind: Layout, number: int, serial: int) -> Instance:
    """Returns an instance with its class's members at their zero values. No class lists it yet."""
    header = size_of(Instance) + 7 & -8
    size = header + WORD_BYTES * kind.row_words
    instance = new(kind, Instance, size + MAIN_FLOW_BYTES * kind.has_main - size_of(Instance))
    instance.main_offset = size if kind.has_main and size < MAX_INNER_OFFSET else 0
    instance.kind = instance.layout = kind
    instance.number, instance.serial = number, serial
    instance.row = kind.at(Buffer[int], instance.address + header)
    _set_zero_references(instance)
    return instance


@export
def new_placeholder(kind: Layout, number: int, serial: int, stage: int) -> Instance:
    """Returns an instance that has a name and a stage, but no members."""
    instance = new(kind, Instance)
    instance.kind, instance.layout = kind, kind.singleton(Layouts).tombstone
    instance.number, instance.serial, instance.stage = number, serial, stage
    return instance


@export
@noinline
def sort_oldest_first(instances: List[Instance]) -> None:
    pairs = new(instances, List[Keyed])
    pairs.reserve(len(instances))
    for instance in instances:
        pairs.append((instance.serial, instance.address))
    sort_by_key(pairs)
    for at in range(len(pairs)):
        instances[at] = instances.at(Instance, pairs[at][1])


def _set_zero_references(instance: Instance) -> None:
    for word, type in instance.layout.references:
        instance.row[word] = zero_word(type)


@export
def move_row(instance: Instance, layout: Layout, moves: List[tuple[u32, u32]] | None) -> None:
    old, heap = instance.row, layout.singleton(Heap)
    instance.layout = layout
    instance.row = heap.at(Buffer[int], heap.allocate(WORD_BYTES * layout.row_words, True))
    _set_zero_references(instance)
    if moves is not None:
        for source, target in moves:
            instance.row[target], old[source] = old[source], 0


@export
def _move_all_rows(layout: Layout, moves: List[tuple[u32, u32]]) -> None:
    for instance in layout.instances.in_order():
        if instance.layout is layout:
            move_row(instance, layout, moves)

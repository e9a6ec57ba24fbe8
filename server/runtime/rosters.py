"""This module lists a class's instances as an array, and keeps the large lists for the next time.

Arrays are copied on write, so handing one out takes constant time while its class's population is
unchanged. New instances are appended to it, and deleted ones cost one copy of the rest.
"""

from typing import Final

from oris.server.interp.vm.arrays import Array, array_with_room, empty_array
from oris.server.interp.vm.heap import Instance, Layout, sort_oldest_first
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import copy_bytes
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Singleton
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import u32
from oris.server.runtime.environment import instances_of
from oris.server.scheduler.flow_table import FlowTable, on_removed
from oris.server.scheduler.meter import Meter
from oris.server.scheduler.turns import Turns

MIN_ROSTER_SIZE: Final = 256  # A shorter list is quick to make afresh.
MAX_ROSTERS: Final = 8  # This bounds their memory, and what they add to each deletion.
_SORT_WORK: Final = 4  # Sorting costs this many micro-instructions for each instance.
_REBUILD_WORK: Final = 8  # Making a roster afresh takes up to this many.
_REBUILD_SHARE: Final = 32  # Once one in this many is deleted, searching for each takes too long.


class Roster(Record):
    """A roster is a cache of the instances of a class and its subclasses, oldest first."""

    kind: Layout | None  # It is None once the roster is too far out of date to mend.
    class_epoch: u32
    instances: Array
    deleted: List[Keyed]  # The serials of those that have been deleted since. No address is used.
    last_serial: int  # Instances with later serials are yet to be added.

    def note_deletion(self, instance: Instance) -> None:
        kind = self.kind
        if kind is not None and instance.serial <= self.last_serial and instance.kind.is_a(kind):
            self.deleted.append((instance.serial, 0))
            if len(self.deleted) > self.instances.length // _REBUILD_SHARE:
                self.kind = None

    @noinline
    def drop_deleted(self) -> None:
        """Copies the runs between the deleted instances, since others may share the old array."""
        old, kept, start = self.instances, empty_array(self.instances.descriptor), 0
        kept.reallocate(old.length)
        sort_by_key(self.deleted)
        for serial, _ in self.deleted:
            end = self._index_of(serial)
            _append_run(kept, old, start, end)
            start = end + 1
        _append_run(kept, old, start, old.length)
        self.instances = kept
        self.deleted.clear()
        self.singleton(Turns).fuel -= old.length // 8

    def _index_of(self, serial: int) -> int:
        items, low, count = self.instances.items, 0, self.instances.length
        while count > 1:
            half = count >> 1
            low += half * (self.at(Instance, items[low + half]).serial <= serial)
            count -= half
        return low

    @noinline
    def add_new(self, kind: Layout) -> None:
        found = new(self, List[Keyed])
        for layout in kind.descendants:
            items = layout.instances.items
            at = len(items) - 1
            while at >= 0 and items[at].serial > self.last_serial:
                if items[at].is_listed:
                    found.append((items[at].serial, items[at].address))
                at -= 1
        sort_by_key(found)
        for _, address in found:
            self.instances.append((address, 0, 0), 1)


class Rosters(Singleton, slot=23):
    """This singleton has a world's rosters. It starts as zeros, and only compiled code uses it."""

    kept: List[Roster]
    replaced: int  # Rosters are replaced in turn, and this counts how many have been.

    def roster_of(self, state: VmState, kind: Layout) -> Roster:
        for roster in self.kept:
            if roster.kind is kind and roster.class_epoch == state.class_epoch:
                return roster
        roster = new(self, Roster)
        roster.kind, roster.class_epoch = kind, state.class_epoch
        roster.instances = _array_of(state, instances_of(kind))
        roster.deleted, roster.last_serial = new(self, List[Keyed]), state.last_serial
        self.singleton(Turns).fuel -= roster.instances.length
        self._keep(roster)
        return roster

    def _keep(self, roster: Roster) -> None:
        if self.kept.address == 0:
            self.kept = new(self, List[Roster])
        for at in range(len(self.kept)):
            if self.kept[at].kind is None or self.kept[at].class_epoch != roster.class_epoch:
                self.kept[at] = roster
                return
        if len(self.kept) < MAX_ROSTERS:
            self.kept.append(roster)
        else:
            self.kept[self.replaced % MAX_ROSTERS] = roster
            self.replaced += 1


def population_of(kind: Layout) -> int:
    """Returns how many instances a class and its subclasses have, in all regions."""
    count = 0
    for layout in kind.descendants:
        count += layout.instances.size + layout.remote_instances.size
    return count


def array_of_instances(state: VmState, kind: Layout, population: int) -> Array:
    """Returns a new array of the instances of a class and its subclasses, oldest first.

    It charges for the time. A roster's copies depend on the past, so a server counts them only as
    overtime. They do use fuel, which changes no result.
    """
    if state.regions > 1:  # There, instances also arrive with old serials.
        state.spend(_SORT_WORK * population)
        return _array_of(state, _instances_everywhere(kind))
    if population < MIN_ROSTER_SIZE:
        state.spend(population // 2 if len(kind.descendants) == 1 else _SORT_WORK * population)
        return _array_of(state, instances_of(kind))
    state.spend(population >> 10)
    state.singleton(Meter).risk(_REBUILD_WORK * population)
    roster = state.singleton(Rosters).roster_of(state, kind)
    if len(roster.deleted) > 0:
        roster.drop_deleted()
    if roster.instances.length < population:
        roster.add_new(kind)
    roster.last_serial = state.last_serial
    return roster.instances.copy()


def _instances_everywhere(kind: Layout) -> List[Instance]:
    found = new(kind, List[Instance])
    for layout in kind.descendants:
        for instance in layout.instances.in_order():
            found.append(instance)
        for stub in layout.remote_instances.in_order():
            found.append(stub)
    sort_oldest_first(found)
    return found


def _array_of(state: VmState, instances: List[Instance]) -> Array:
    array = array_with_room(state.objects_type, len(instances))
    array.length = len(instances)
    for at in range(len(instances)):
        array.items[at] = instances[at].address
    return array


def _append_run(target: Array, source: Array, start: int, end: int) -> None:
    address = target.items.address + WORD_BYTES * target.length
    copy_bytes(
        target, address, source.items.address + WORD_BYTES * start, WORD_BYTES * (end - start)
    )
    target.length += end - start


@on_removed.listen
def _note_deletion(table: FlowTable, instance: Instance) -> None:
    for roster in table.singleton(Rosters).kept:
        roster.note_deletion(instance)

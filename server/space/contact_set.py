"""This module has the set of the pairs of bodies that touch."""

from collections.abc import Iterable, Iterator
from typing import Final, TypeAlias

from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.intrinsics import clear_bytes, shift_unsigned
from oris.server.kernel.records import Buffer, Record, size_of
from oris.server.kernel.units import export

Contact: TypeAlias = tuple[int, int]  # Two serials, the lower first. No serial is 0.
_MIN_CAPACITY: Final = 64
_MULTIPLIER: Final = 0x2545F4914F6CDD1D


class ContactSet(Record):
    """A contact set is a hash table with linear probing, which is at most half full."""

    size: int
    capacity: int  # It is 0 or a power of two.
    slots: Buffer[Contact]

    def __len__(self) -> int:
        return self.size

    def has(self, contact: Contact) -> bool:
        return self.size > 0 and self.slots[self._slot_of(contact)][1] != 0

    @export
    def add(self, contact: Contact) -> None:
        if 2 * self.size >= self.capacity:
            self._grow()
        slot = self._slot_of(contact)
        self.size += self.slots[slot][1] == 0 and contact[1] != 0
        self.slots[slot] = contact

    def clear(self) -> None:
        """Empties it, and gives up its room if that was mostly unused."""
        if self.capacity > 8 * self.size + _MIN_CAPACITY:
            self.capacity, self.slots = 0, self.at(Buffer[Contact], 0)
        elif self.size > 0:
            clear_bytes(self, self.slots.address, self.capacity * size_of(Buffer[Contact]))
        self.size = 0

    def _slot_of(self, contact: Contact) -> int:
        """Returns the slot that has a contact, or else the empty one where it belongs."""
        slot = shift_unsigned((contact[0] * _MULTIPLIER + contact[1]) * _MULTIPLIER, 32)
        while True:
            slot &= self.capacity - 1
            first, second = self.slots[slot]
            if second == 0 or (first == contact[0] and second == contact[1]):
                return slot
            slot += 1

    @noinline
    def _grow(self) -> None:
        old, count = self.slots, self.capacity
        capacity = max(2 * count, _MIN_CAPACITY)
        self.slots, self.capacity = new_buffer(self, Buffer[Contact], capacity), capacity
        for at in range(count):
            if old[at][1] != 0:
                self.slots[self._slot_of(old[at])] = old[at]

    # The rest is for Python alone.

    def __iter__(self) -> Iterator[Contact]:
        """Walks the contacts in order."""
        numbers = self.slots.raw(self.capacity).cast("q").tolist()
        pairs = zip(numbers[::2], numbers[1::2], strict=True)
        return iter(sorted(each for each in pairs if each[1] != 0))

    def update(self, contacts: Iterable[Contact]) -> None:
        for contact in contacts:
            self.add(contact)

"""This module lets compiled natives remember what Python has found a member's name to mean."""

from typing import Final

from oris.server.interp.linker import Linker
from oris.server.interp.vm.heap import Layout
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.texts import Text
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.records import Buffer, Record

_BUCKETS: Final = 256


class CachedName(Record):
    """A cached name is valid for a layout and for the class of an argument, if there is one."""

    layout: Layout
    name: Text
    argument: Layout | None
    routine: Routine | None  # What to call, if it is a method's name.
    next: "CachedName | None"  # The next in its bucket.


class NameCache(Record):
    """A name cache is a hash table of valid names, which is emptied whenever code changes."""

    buckets: Buffer[CachedName | None]

    def find(self, layout: Layout, name: Text, argument: Layout | None) -> CachedName | None:
        entry = self.buckets[_bucket_of(layout, name)]
        while entry is not None:
            if entry.layout is layout and entry.argument is argument and entry.name.equals(name):
                break
            entry = entry.next
        return entry

    def add(self, layout: Layout, name: Text, argument: Layout | None) -> CachedName:
        entry, bucket = new(self, CachedName), _bucket_of(layout, name)
        entry.layout, entry.name, entry.argument = layout, name, argument
        entry.next, self.buckets[bucket] = self.buckets[bucket], entry
        return entry

    def clear(self) -> None:
        self.buckets = new_buffer(self, Buffer[CachedName | None], _BUCKETS)


def _bucket_of(layout: Layout, name: Text) -> int:
    return (layout.address >> 12) + name.hash_code() & _BUCKETS - 1


def new_name_cache(linker: Linker) -> NameCache:
    cache = new(linker.state, NameCache)
    cache.clear()
    linker.observers.append(cache.clear)
    return cache

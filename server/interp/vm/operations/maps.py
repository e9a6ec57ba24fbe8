"""This module defines the instructions on maps.

Prices are averages over many calls, since how long a chain is, and when a table is rebuilt, depend
on more than the world's saved state.
"""

import math
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.maps import BY_FLOATS, BY_TEXT, Entry, Map, floats_of
from oris.server.interp.vm.operations.table import operation
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.value_printer import Printer
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.interp.vm.words import Words, load_words, store_words
from oris.server.kernel.directives import inline, noinline

ENTRY_WORK: Final = 8  # Adding or removing an entry costs this, besides its lookup.
# A lookup in a large map misses the cache. It costs one more for each 2 ** 15 entries, to a limit.
_CACHED_BITS: Final = 15
_MISS_WORK: Final = 20
_MAX_SHOWN_KEY: Final = 80


@inline
def look_up(state: VmState, table: Map, key: Words) -> tuple[Entry | None, int]:
    """Charges for finding a key, and returns its entry if it has one, and its hash."""
    state.spend_little(2 + min(table.size >> _CACHED_BITS, _MISS_WORK))
    if table.comparison == BY_TEXT:
        state.spend(2 + state.at(Text, key[0]).byte_count // 8)
    return table.locate(key)


@operation("get_entry")
def get_entry(state: VmState, table: Map, key: Words, width: int) -> Words:
    entry, _ = look_up(state, table, key)
    if entry is None:
        raise _missing_key_error(table, key)
    return load_words(entry.words, table.key_width, width)


def _missing_key_error(table: Map, key: Words) -> Fault:
    printer = table.singleton(Printer)
    printer.write(table.descriptor.key, key, True, _MAX_SHOWN_KEY)
    return Fault(f"the map has no key {str(printer.out)[:_MAX_SHOWN_KEY]}")


@operation("set_entry")
def set_entry(state: VmState, table: Map, key: Words, value: Words, width: int) -> None:
    table.check_writable()
    entry, hash = look_up(state, table, key)
    if entry is None:
        entry = _add_entry(state, table, key, hash)
    store_words(entry.words, table.key_width, value, width)


@noinline
def _add_entry(state: VmState, table: Map, key: Words, hash: int) -> Entry:
    x, y, z = floats_of(key, table.key_width)
    if table.comparison == BY_FLOATS and (math.isnan(x) or math.isnan(y) or math.isnan(z)):
        raise Fault("nan cannot be a key, since it equals nothing")
    state.charge(ENTRY_BYTES)
    state.spend_little(ENTRY_WORK)
    return table.add(key, hash)

"""This module has the tables that a program is made of, which are indexed and can be rolled back.

Both cost by the entries that change, so that a small edit of a large program stays cheap.
"""

from collections.abc import Callable, Hashable, Iterable, MutableMapping
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Journal:
    """A journal notes the writes to a group of tables. `version` grows with each."""

    def __init__(self) -> None:
        self.version = 0
        self.written: list[Table[Any, Any]] | None = None  # It is None outside a transaction.

    def begin(self) -> None:
        self.written = []

    def end(self, commit: bool) -> None:
        written, self.written = self.written or [], None
        for table in written:
            table.end_transaction(commit)


def _no_terms(key: object, value: object) -> Iterable[Hashable]:
    return ()


class Table(dict[K, V], MutableMapping[K, V]):
    """A table is a dictionary with an inverted index, whose writes a transaction can take back.

    `terms` gives the values by which `find` finds an entry. No value may be None. An entry's rank
    grows with its place in the table, so a few keys can be put in order without reading the rest.
    """

    def __init__(
        self, journal: Journal, terms: Callable[[K, V], Iterable[Hashable]] = _no_terms
    ) -> None:
        self._journal = journal
        self._terms = terms
        self._index: dict[Hashable, set[K]] = {}
        self._ranks: dict[K, int] = {}
        self._is_shared = False  # Another table has the same two, so a write must copy them first.
        self._earlier: dict[K, tuple[int, V | None]] = {}  # The transaction replaced these.

    def __setitem__(self, key: K, value: V) -> None:
        self._release(key)
        super().__setitem__(key, value)
        self._ranks.setdefault(key, self._journal.version)
        for term in self._terms(key, value):
            self._index.setdefault(term, set()).add(key)

    def __delitem__(self, key: K) -> None:
        self._release(key)
        super().__delitem__(key)
        del self._ranks[key]

    # A dictionary's own versions of these would bypass the two methods above.
    clear = MutableMapping.clear
    pop = MutableMapping.pop
    popitem = MutableMapping.popitem
    setdefault = MutableMapping.setdefault
    update = MutableMapping.update

    def _release(self, key: K) -> None:
        """Saves an entry that is about to change for a rollback, and takes it out of the index."""
        journal, old = self._journal, self.get(key)
        journal.version += 1
        if self._is_shared:
            self._ranks, self._is_shared = self._ranks.copy(), False
            self._index = {term: keys.copy() for term, keys in self._index.items()}
        if journal.written is not None and key not in self._earlier:
            if not self._earlier:
                journal.written.append(self)
            self._earlier[key] = self._ranks.get(key, journal.version), old
        for term in () if old is None else self._terms(key, old):
            keys = self._index[term]
            keys.remove(key)
            if not keys:
                del self._index[term]

    def find(self, terms: Iterable[Hashable]) -> list[K]:
        """Returns the keys of the entries that have any of these terms, in the table's order."""
        return self.in_order({key for term in terms for key in self._index.get(term, ())})

    def in_order(self, keys: Iterable[K]) -> list[K]:
        """Returns those of the keys that the table has, in its order."""
        return sorted(filter(self.__contains__, keys), key=self._ranks.__getitem__)

    def earlier(self) -> dict[K, V | None]:
        """Returns what the open transaction has replaced, in order, with None for a new entry."""
        ranked = sorted(self._earlier.items(), key=lambda each: each[1][0])
        return {key: value for key, (_, value) in ranked}

    def end_transaction(self, commit: bool) -> None:
        earlier, self._earlier = self._earlier, {}
        is_in_order = True
        for key, (rank, value) in () if commit else earlier.items():
            if value is None:
                self.pop(key, None)
            else:
                self[key] = value
                is_in_order &= self._ranks[key] == rank
                self._ranks[key] = rank
        if not is_in_order:  # A deleted entry has come back, at the end.
            for key in self.in_order(self):
                super().__setitem__(key, super().pop(key))

    def copy_from(self, other: "Table[K, V]") -> None:
        """Replaces its entries with those of another table, which has the same `terms`."""
        super().clear()
        super().update(other)
        self._index, self._ranks = other._index, other._ranks
        self._is_shared = other._is_shared = True
        self._journal.version = max(self._journal.version, other._journal.version)

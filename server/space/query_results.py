"""This module collects the results of a lattice's queries."""


class QueryResults(list[object]):
    """Query results are a buffer that every query reuses."""

    add = list.append

    def clear(self) -> "QueryResults":
        del self[:]
        return self

    def as_found(self) -> list[object]:
        return list(self)

"""This module defines watchpoints, which find settings that a run overwrites unread.

A setting is a value from `--set` or `world.xml` that replaces a variable's initialiser.
"""

from typing import TYPE_CHECKING, Final

from oris.server.interp.vm.code import Code, Site

if TYPE_CHECKING:
    from oris.server.interp.vm.heap import Instance, Layout

_MAX_HOLDERS: Final = 1_000_000  # This bounds the memory for an attribute that nothing uses.


class Watchpoint:
    """A watchpoint finds out whether a variable's first value is overwritten before it is read.

    It adds no instruction, so a run is the same with or without it. The steps that use the
    member trap to Python until the watchpoint is disabled.
    """

    def __init__(self, kind: "Layout", initialiser: Code | None) -> None:
        """Watches a variable of the instances of `kind`.

        `initialiser` is the code that gives a global its first value. It is None for an attribute,
        which gets its first value as its instance is built.
        """
        self._kind = kind
        self._initialiser = initialiser
        self._holders: set[int] = set()  # The serials of instances that still hold that value.
        self._first_overwrite: Site | None = None
        self.is_enabled = True

    def overwritten_at(self) -> Site | None:
        """Returns the first overwrite, if every holder has had one and none was read before."""
        return self._first_overwrite if self.is_enabled and not self._holders else None

    def disable(self) -> None:
        self.is_enabled = False
        self._holders.clear()

    def on_access(self, owner: "Instance", writer: Code | None, pc: int = 0) -> None:
        """Notes a store by the instruction at `pc` in `writer`, or else a read."""
        if not (self.is_enabled and owner.kind.is_a(self._kind)):
            return
        if writer is not None and self._initialises(writer):
            self._holders.add(owner.serial)
            if len(self._holders) > _MAX_HOLDERS:
                self.disable()
        elif owner.serial in self._holders:
            if writer is None or owner.watched:  # A reflex link may read it before the store.
                self.disable()
            else:
                self._holders.remove(owner.serial)
                if self._first_overwrite is None:
                    self._first_overwrite = writer.sites[pc]

    def _initialises(self, code: Code) -> bool:
        return code.removes_this if self._initialiser is None else code is self._initialiser

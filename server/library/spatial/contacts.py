"""This module is a cycle's collision phase, which starts `onCollision` for each new contact.

The bodies that listen for collisions search for their contacts one by one, oldest first. In a
served world the phase has a budget. Half of it is shared out equally. The rest is a pool, of which
each body may use up to half, and to which it returns what it does not need. So a pile of bodies
spoils only its own contacts. A search is priced for the usual case, so a server also reads the real
time, and ends a phase whose overtime has passed the whole budget.
"""

from collections.abc import Iterator
from typing import Final, cast

from oris.server.interp.vm.calls import find_callback
from oris.server.interp.vm.heap import ALIVE, REMOTE, Instance, Layout
from oris.server.interp.vm.routine import StackFrame
from oris.server.interp.vm.types import OBJECT
from oris.server.interp.vm.values import FLOW_BYTES
from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import clear_bytes
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import u8
from oris.server.kernel.units import export
from oris.server.runtime.environment import Environment
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.subsystems import Subsystem
from oris.server.space.body import Body, body_of
from oris.server.space.broad_phase import BroadPhase, bounding_radius
from oris.server.space.contact_set import ContactSet
from oris.server.space.query_budget import MAX_QUERY_WORK
from oris.server.space.space import Space

MAX_CONTACTS: Final = 1_000_000  # A world keeps track of at most this many.
_MIN_SHARE: Final = 200  # Each body may spend this many micro-instructions, however many there are.
_SLICE_WORK: Final = 100_000  # The phase pauses after about this many.
_SLICE_BODIES: Final = 10_000_000  # It also does once its searches may have visited this many.
_BODY_WORK: Final = 20
_CONTACT_WORK: Final = 20
_START_WORK: Final = 40


class CollisionDetector(Subsystem):
    """The collision detector runs the phase. A world with no `onCollision` never compiles it."""

    def __init__(self, env: Environment, external: ExternalIO) -> None:
        self._env, self._external = env, external
        self._search = search = new(env, _Search)
        search.listeners, search.is_done = new(env, List[Keyed]), new(env, List[u8])
        search.before = new(env, ContactSet)

    def detect(self) -> Iterator[int]:
        """Runs the phase in slices, and yields the work of each. Where it pauses never shows."""
        env, search = self._env, self._search
        selector = search.selector = env.linker.selector("onCollision", OBJECT)
        kinds = [each for each in env.linker.classes_defining(selector) if len(each.instances)]
        own = [each for each in env.linker.own if env.find_callback(each.layout, selector)]
        if not (kinds or own):
            env.space.contacts.clear()
            return
        search.listeners.clear()
        for kind in kinds:
            search.add_class(kind)
        for instance in own:
            search.add_listener(instance)
        limit, is_served = env.scheduler.meter.cycle_limit(), env.state.limits.has_quotas()
        search.begin(spare := limit)
        while search.position < len(search.listeners) and spare > 0:
            if is_served:
                self._external.source.note_running()
            work = search.advance()
            if is_served and search.position < len(search.listeners):
                # The cap keeps one reading from ending the phase: the process may have stalled.
                spare -= min(env.flow_table.listener.overtime(work), limit // 3 + 1)
            yield work


class _Search(Record):
    """A search is the state of the phase, between two slices."""

    env: Environment
    space: Space
    broad_phase: BroadPhase
    selector: int
    position: int  # So many of the listeners have had their turn.
    share: int
    pool: int
    room: int  # So many more contacts may begin in this cycle, and after that one for each body.
    has_begun: bool  # The present body has begun a contact.
    listeners: List[Keyed]  # Each is a serial and the address of a body.
    is_done: List[u8]  # By row, whether all of that body's contacts have been found.
    before: ContactSet  # The last cycle's contacts.

    @export
    def add_class(self, kind: Layout) -> None:
        for instance in kind.instances.in_order():
            self.add_listener(instance)

    @export
    def add_listener(self, instance: Instance) -> None:
        if instance.body is not None and body_of(instance).shape_record is not None:
            self.listeners.append((instance.serial, instance.body.address))

    @export
    def begin(self, limit: int) -> None:
        space, limits, rows = self.space, self.env.state.limits, len(self.space.rows)
        sort_by_key(self.listeners)
        self.position, self.pool = 0, limit // 2
        self.share = max(self.pool // max(len(self.listeners), 1), _MIN_SHARE)
        self.room = limits.flows // 2
        self.is_done.reserve(rows)
        self.is_done.length = rows
        clear_bytes(self, self.is_done.items.address, rows)
        self.before, space.contacts = space.contacts, self.before
        space.contacts.clear()

    @export
    def advance(self) -> int:
        """Gives the next listeners their turns, and returns the work that was done."""
        budget, work, searched = self.broad_phase.budget, 0, 0
        while (
            work < _SLICE_WORK and searched < _SLICE_BODIES and self.position < len(self.listeners)
        ):
            body, room = self.at(Body, self.listeners[self.position][1]), self.room
            self.position += 1
            if not self.is_done[body.row]:
                budget.begin(min(self.share + max(self.pool, 0) // 2, MAX_QUERY_WORK))
                self._find_contacts(body)
                self.pool += min(self.share, MAX_QUERY_WORK) - budget.used()
                work += budget.used() + 2 * _START_WORK * (room - self.room)
                searched += budget.searched
        return work

    def _find_contacts(self, body: Body) -> None:
        broad_phase, budget = self.broad_phase, self.broad_phase.budget
        budget.take(_BODY_WORK)
        self.has_begun = False
        radius = bounding_radius(body)
        if radius > 0.0:
            found, kept = broad_phase.near(body.position, radius), 0
            for pair in found:
                other = self.at(Body, pair[1])
                found[kept] = pair
                kept += other is not body and not self.is_done[other.row]
            found.length = kept
            sort_by_key(found)
            for _, address in found:
                other = self.at(Body, address)
                is_touching = broad_phase.are_touching(body, other)
                if not budget.take(_CONTACT_WORK * is_touching):
                    return
                if is_touching:
                    self._record(body.instance, other.instance)
        self.is_done[body.row] = not budget.is_spent()

    def _record(self, first: Instance, second: Instance) -> None:
        contacts = self.space.contacts
        contact = min(first.serial, second.serial), max(first.serial, second.serial)
        if first.stage != ALIVE or second.stage not in (ALIVE, REMOTE):
            return
        may_begin = (self.room > 0 or not self.has_begun) and not self._is_full()
        if self.before.has(contact):
            contacts.add(contact)
        elif may_begin and not contacts.has(contact):  # Otherwise it waits for a later cycle.
            contacts.add(contact)
            self.room, self.has_begun = self.room - 1, True
            self._start(first, second)
            if second.stage == ALIVE:  # A ghost's callback is its own region's to start.
                self._start(second, first)

    def _is_full(self) -> bool:
        """Tells whether contacts, or flows that may never end, have taken all that they may."""
        most_flows = self.env.state.limits.heap_bytes // (2 * FLOW_BYTES)
        flows = len(self.env.flow_table.flows)
        return len(self.space.contacts) >= MAX_CONTACTS or flows >= most_flows

    @noinline
    def _start(self, instance: Instance, other: Instance) -> None:
        state = self.env.state
        routine = find_callback(state, instance.layout, self.selector)
        if routine is not None:
            state.charged += FLOW_BYTES  # Unlike `charge`, this cannot fail.
            flow = self.env.flow_table.new_call(routine, instance, owner=instance)
            cast(StackFrame, flow.frame).words[routine.ref_base + 1] = other.address
            self.env.flow_table.add(flow)

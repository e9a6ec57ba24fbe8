"""This module has the natives of reflex links, which are observers of one attribute.

The calls round an assignment are written in oRis over these, in `core.ors`.
"""

from typing import Any, Final

from oris.server.interp.vm import calls
from oris.server.interp.vm.arrays import Array, array_with_room
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DESTROYING, REMOTE, Instance, InstanceState
from oris.server.interp.vm.id_map import IdMap
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.state import VmState, remote_error
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import CONTAINER_BYTES, ENTRY_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Singleton
from oris.server.kernel.units import export
from oris.server.library.reflection import attribute_names, no_such_member
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.name_cache import NameCache, new_name_cache
from oris.server.runtime.native_state import NativeState, StateFormat, require_stored
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry
from oris.server.runtime.topic import Topic
from oris.server.scheduler.flow_table import FlowTable, on_removed

topic: Final = Topic("reflex", "Reflex links")

_LINK_WORK: Final = 10  # Each native that fires links costs about this many micro-instructions.


class _Watch(Record):
    """A watch is one link's place among those of an attribute. It is an item of an `IdMap`."""

    number: int
    is_listed: bool
    is_placed: bool
    link: Instance


class _WatchedAttribute(Record):
    """A watched attribute has the links that watch it, oldest first."""

    name: Text
    watches: IdMap[_Watch]
    last_number: int
    next: "_WatchedAttribute | None"


class ReflexWatchers(InstanceState, NativeState, tag=40):
    """This state lists the links that watch an instance's attributes."""

    format = StateFormat("reflex links", 1, "by_attribute")

    newest: _WatchedAttribute | None
    link_count: int

    @export
    def find(self, name: Text) -> _WatchedAttribute | None:
        attribute = self.newest
        while attribute is not None and not attribute.name.equals(name):
            self.singleton(VmState).spend_little(2)
            attribute = attribute.next
        return attribute

    @export
    def attribute(self, name: Text) -> _WatchedAttribute:
        attribute = self.find(name)
        if attribute is None:
            attribute = new(self, _WatchedAttribute)
            attribute.name, attribute.watches = name, new(self, IdMap[_Watch])
            attribute.watches.items = new(self, List[_Watch])
            attribute.next, self.newest = self.newest, attribute
        return attribute

    @export
    def add(self, attribute: _WatchedAttribute, link: Instance) -> None:
        watch = new(self, _Watch)
        attribute.last_number += 1
        watch.number, watch.link = attribute.last_number, link
        attribute.watches.add(watch)
        link.state(ReflexLink).watch = watch
        self.link_count += 1

    # The rest is for Python alone.

    @property
    def by_attribute(self) -> dict[str, dict[Instance, None]]:
        found, attribute = [], self.newest
        while attribute is not None:
            links = dict.fromkeys(each.link for each in attribute.watches.values())
            found.append((str(attribute.name), links))
            attribute = attribute.next
        return dict(reversed(found))

    def fields(self) -> dict[str, Any]:
        return {"by_attribute": self.by_attribute}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        for name, links in fields.get("by_attribute", {}).items():
            attribute = self.attribute(systems.env.state.texts.of(require_stored(name, str)))
            for link in links:
                self.add(attribute, require_stored(link, Instance))


class ReflexLink(InstanceState, NativeState, tag=41):
    """This state says which attribute of which instance a `Reflex` watches."""

    format = StateFormat("reflex", 1, "subject attribute")

    subject: Instance | None
    attribute: Text | None
    watch: _Watch | None

    def fields(self) -> dict[str, Any]:
        return {"subject": self.subject, "attribute": str(self.attribute or "")}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        """Leaves `watch` to the subject's state, which sets it as it is restored."""
        self.subject = require_stored(fields.get("subject"), Instance | None)
        self.attribute = systems.env.state.texts.of(require_stored(fields.get("attribute"), str))


class ReflexCode(Singleton, Subsystem, slot=26):
    """This subsystem remembers what the natives of links have looked up in the program."""

    is_linked: bool
    before: int  # This and `after` are selectors.
    after: int
    fire: Routine | None  # A version of `_fire`. A stored flow may run another.
    watchable: NameCache

    def __init__(self, env: Environment) -> None:
        super().__init__(env.memory)
        self._env, self.watchable = env, new_name_cache(env.linker)

    def selector(self, is_after: bool) -> int:
        if not self.is_linked:
            self._link()
        return self.after if is_after else self.before

    @host
    def _link(self) -> None:
        linker = self._env.linker
        self.before, self.after = linker.selector("before"), linker.selector("after")
        self.is_linked = True

    def require_watchable(self, subject: Instance, name: Text) -> None:
        if self.watchable.find(subject.layout, name, None) is None:
            self._check_attribute(subject, name)
            self.watchable.add(subject.layout, name, None)

    @host
    def _check_attribute(self, subject: Instance, name: Text) -> None:
        known = attribute_names(self._env, subject)
        known += ["mailbox", "position"] if subject.body else ["mailbox"]
        if str(name) not in known:
            raise no_such_member(subject, "attribute to watch called", str(name), known)

    @host
    def is_fire(self, routine: Routine) -> bool:
        if routine.code.name == "_fire":
            self.fire = routine
        return routine is self.fire


@topic.kernel(
    "void Reflex::new(Object object, string attribute)",
    'Watches one attribute of one instance. "position" and "mailbox" can be watched too.',
)
@noinline
def new_link(
    state: VmState, code: ReflexCode, this: Instance, value: Instance | None, name: Text
) -> None:
    if not state.shared.has_watched:
        state.require_stack()  # The machine code under way assumes that nothing is watched.
    subject = require_alive(value, "the object to watch")
    if subject.stage == REMOTE:
        raise remote_error("watch", subject)
    code.require_watchable(subject, name)
    link = this.state(ReflexLink)
    if link.subject is not None:
        raise Fault(f"{this.name} watches {link.subject.name} already")
    state.charge(4 * ENTRY_BYTES)
    state.spend_little(4 * _LINK_WORK)
    link.subject, link.attribute = subject, name
    watchers = subject.state(ReflexWatchers)
    watchers.add(watchers.attribute(name), this)
    subject.is_watched = True
    if not state.shared.has_watched:
        _watch_first(subject)


@host
def _watch_first(subject: Instance) -> None:
    subject.watched = True


@host
def _refuse_write_to_ghost(subject: Instance, attribute: Text) -> None:
    """Acts as the ghosts' write barrier: their `watched` flag sends each store to `_links`."""
    if str(attribute) != "mailbox":
        raise remote_error(f"change '{attribute}' of", subject)


@topic.kernel("Reflex[] _links(Object object, string attribute)")
@noinline
def links_of(state: VmState, subject: Instance, name: Text) -> Array:
    if subject.stage == REMOTE:
        _refuse_write_to_ghost(subject, name)
    watchers = subject.find_state(ReflexWatchers)
    attribute = None if watchers is None else watchers.find(name)
    count = 0 if attribute is None else attribute.watches.size
    state.charge(CONTAINER_BYTES + WORD_BYTES * count)
    state.spend(_LINK_WORK + count)
    links = array_with_room(state.objects_type, count)
    if attribute is not None:
        for watch in attribute.watches.in_order():
            links.append((watch.link.address, 0, 0), 1)
    return links


@topic.kernel("bool _mayFire(Reflex link)")
def may_fire(state: VmState, code: ReflexCode, link: Instance) -> bool:
    """Tells whether a link is alive, and not already firing in this flow.

    A link is firing if the stack has a call of `_fire`, in `core.ors`, whose first argument it is.
    A flag would stay set after an error, and leave the link stuck.
    """
    watching = link.find_state(ReflexLink)
    subject = None if watching is None else watching.subject
    if subject is None or link.stage >= DESTROYING or subject.stage > DESTROYING:
        return False  # The subject's own destructor still fires its links.
    state.require_stack()
    frame = state.running().frame
    state.spend_little(_LINK_WORK + state.running().depth)
    while frame is not None:
        routine = frame.routine
        is_hidden_function = not routine.has_this and frame.step_under_way().is_hidden
        if is_hidden_function and routine.ref_parameters == 1:
            is_its_own = frame.words[routine.ref_base] == link.address
            if is_its_own and (routine is code.fire or code.is_fire(routine)):
                return False
        frame = frame.caller()
    return True


@topic.kernel("void _tell(Reflex link, bool after)")
def call_link(state: VmState, code: ReflexCode, link: Instance, after: bool) -> None:
    """Finds and calls `before` or `after` in one step, so that no flow deletes the link between."""
    if link.stage < DESTROYING:
        callback = calls.find_callback(state, link.layout, code.selector(after))
        if callback is not None:
            calls.tail_call_on(state, callback, link, None)


@on_removed.listen
def _unlink(table: FlowTable, instance: Instance) -> None:
    if (link := instance.find_state(ReflexLink)) is not None:
        _stop_watching(link)


@noinline
def _stop_watching(link: ReflexLink) -> None:
    subject, name, watch = link.subject, link.attribute, link.watch
    if subject is None or name is None or watch is None:
        return
    watchers = subject.find_state(ReflexWatchers)
    if watchers is not None and (attribute := watchers.find(name)) is not None:
        attribute.watches.discard(watch)
        watchers.link_count -= 1
        subject.is_watched = watchers.link_count > 0


@on_state_visited.listen
def _visit_links(walk: HeapWalk, state: InstanceState) -> None:
    if isinstance(state, ReflexLink):
        walk.byte_size += CONTAINER_BYTES
    elif isinstance(state, ReflexWatchers):
        walk.byte_size += CONTAINER_BYTES
        attribute = state.newest
        while attribute is not None:
            for watch in attribute.watches.in_order():
                walk.visit(watch.link.address)
            attribute = attribute.next

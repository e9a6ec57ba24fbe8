"""This module keeps who subscribes to which broadcasts, and finds the code by which each reacts."""

from typing import Any

from oris.server.interp.check.program import visible_names
from oris.server.interp.vm.code import Code, Fault
from oris.server.interp.vm.heap import Instance, InstanceState, Layout
from oris.server.interp.vm.id_map import IdMap, new_id_map
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import class_type
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Singleton
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.units import export
from oris.server.library.reflection import no_such_member, owners_of
from oris.server.runtime.environment import Environment
from oris.server.runtime.name_cache import NameCache, new_name_cache
from oris.server.runtime.native_state import NativeState, StateFormat, require_stored
from oris.server.runtime.regions import RemoteOutbox
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry
from oris.server.scheduler.flow_table import FlowTable, on_removed


class _Subscription(Record):
    """A subscription says how one instance reacts to one class of message."""

    number: int  # Its subscriber's rank. This and the next two are for the bus's `IdMap`.
    is_listed: bool
    is_placed: bool
    subscriber: Instance
    kind: Layout
    method: Text  # It is empty if the message goes to the mailbox.
    next: "_Subscription | None"  # The same subscriber's next.


class Subscriptions(InstanceState, NativeState, tag=37):
    """This state has an instance's subscriptions, oldest first."""

    format = StateFormat("subscriptions", 1, "rank reactions")

    first: _Subscription | None
    rank: int  # It orders all subscribers by their first subscription.

    @inline
    def find(self, kind: Layout) -> _Subscription | None:
        subscription, passed = self.first, 0
        while subscription is not None and subscription.kind.number != kind.number:
            subscription, passed = subscription.next, passed + 1
        self.singleton(VmState).spend_little(1 + passed)
        return subscription

    @export
    def set(self, owner: Instance, kind: Layout, method: Text) -> None:
        subscription = self.find(kind)
        if subscription is None:
            subscription, last = new(self, _Subscription), self.first
            subscription.number, subscription.subscriber, subscription.kind = self.rank, owner, kind
            self.singleton(MessageBus).subscriptions_to(kind).add(subscription)
            while last is not None and last.next is not None:
                last = last.next
            if last is None:
                self.first = subscription
            else:
                last.next = subscription
        subscription.method = method

    @noinline
    def remove(self, subscription: _Subscription) -> None:
        self.singleton(MessageBus).subscriptions_to(subscription.kind).discard(subscription)
        before = self.first
        if before is subscription:
            self.first = subscription.next
            return
        while before is not None and before.next is not subscription:
            before = before.next
        if before is not None:
            before.next = subscription.next

    @export
    def clear(self) -> None:
        while self.first is not None:
            self.remove(self.first)

    # The rest is for Python alone.

    def move_to_end(self, systems: SubsystemRegistry, owner: Instance) -> None:
        """Ranks its owner after all other subscribers."""
        fields = self.fields() | {"rank": systems[MessageBus].next_rank()}
        self.clear()
        self.restore(systems, owner, fields)

    def fields(self) -> dict[str, Any]:
        reactions, subscription = {}, self.first
        while subscription is not None:
            reactions[subscription.kind.key] = str(subscription.method)
            subscription = subscription.next
        return {"rank": self.rank, "reactions": reactions}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        env, self.rank = systems.env, fields.get("rank", 0)
        for key, method in fields.get("reactions", {}).items():
            self.set(owner, env.linker.layout(key), env.state.texts.of(require_stored(method, str)))


class MessageBus(Singleton, Subsystem, slot=25):
    """The bus indexes a world's subscriptions by their class of message."""

    last_rank: int
    by_class: List[IdMap[_Subscription] | None]  # By the class's number.
    audience: List[Keyed]  # The result of `gather`.
    reactions: NameCache
    message_class: Layout | None  # This and the next are set by `link`.
    on_message: int  # A selector.

    def __init__(self, env: Environment) -> None:
        super().__init__(env.memory)
        self._env = env
        self.outbox: RemoteOutbox | None = None  # Only a region has one.
        self.by_class = new(self, List[IdMap[_Subscription] | None])
        self.audience = new(self, List[Keyed])
        self.reactions = new_name_cache(env.linker)

    @inline
    def link(self) -> Layout:
        """Returns the class `Message`, which is looked up once the library has been loaded."""
        return self._look_up_library() if self.message_class is None else self.message_class

    @host
    def _look_up_library(self) -> Layout:
        self.on_message = self._env.linker.selector("onMessage")
        self.message_class = self._env.state.classes["Message"]
        return self.message_class

    def next_rank(self) -> int:
        self.last_rank += 1
        return self.last_rank

    def _indexed(self, kind: Layout) -> IdMap[_Subscription] | None:
        return self.by_class[kind.number] if 0 <= kind.number < len(self.by_class) else None

    def subscriptions_to(self, kind: Layout) -> IdMap[_Subscription]:
        found = self._indexed(kind)
        return self._add_index(kind) if found is None else found

    @host
    def _add_index(self, kind: Layout) -> IdMap[_Subscription]:
        self.by_class.extend([None] * (kind.number + 1 - len(self.by_class)))
        index = self.by_class[kind.number] = new_id_map(self, IdMap[_Subscription])
        return index

    @export
    def gather(self, kind: Layout) -> List[Keyed]:
        """Returns the rank and the address of the subscriber of each subscription to a class or to
        its bases, in order. The list is valid until the next call.
        """
        audience = self.audience
        audience.clear()
        for ancestor in kind.ancestor_list:
            if (index := self._indexed(ancestor)) is not None:
                for subscription in index.in_order():
                    audience.append((subscription.number, subscription.subscriber.address))
        sort_by_key(audience)
        return audience

    def subscribers_to(self, kind: Layout) -> list[Instance]:
        """Returns those subscribers, each once. It is for Python alone."""
        return [*dict.fromkeys(self.at(Instance, address) for _, address in self.gather(kind))]

    def reaction(self, subscriber: Instance, method: Text, kind: Layout) -> Routine:
        """Returns the routine that takes the subscriber and a message. It may raise `Fault`."""
        known = self.reactions.find(subscriber.layout, method, kind)
        if known is not None and known.routine is not None:
            return known.routine
        routine = self._resolve(subscriber, method, kind)
        self.reactions.add(subscriber.layout, method, kind).routine = routine
        return routine

    @host
    def _resolve(self, subscriber: Instance, method: Text, kind: Layout) -> Routine:
        env, name = self._env, str(method)
        if name:
            return env.state.routines.of(_find_reaction(env, subscriber, name, kind))
        return env.state.routines.of(env.program.compiled["", "@_post"].code)  # It is in core.ors.

    def save(self) -> int:
        """Returns the last rank. Each `Subscriptions` enters the index again as it is restored."""
        return self.last_rank

    def restore(self, last_rank: int) -> None:
        self.last_rank = last_rank


def _find_reaction(env: Environment, this: Instance, name: str, kind: Layout) -> Code:
    """Returns the same code for all instances of a layout, so own methods count once in force."""
    program = env.program
    owners = program.owners(this.kind.key) if this.layout is this.kind else owners_of(env, this)
    found = program.find_functions(owners, name, in_library=False)
    code = this.layout.method(program.numbers.selector(found[0].selector)) if found else None
    if code is None or found[0].in_library or name in ("new", "delete"):
        raise no_such_member(this, "method", name, visible_names(program.functions, owners))
    parameters = found[0].signature.parameters
    takes_message = parameters and program.is_subtype(class_type(kind.key), parameters[0])
    if not takes_message or not all(found[0].defaults[1:]):
        raise Fault(f"'{found[0]}' cannot react to a {kind.name}: it must take just the message")
    return code if len(parameters) == 1 and not code.native else env.linker.invoker(found[0], 1)


@on_state_visited.listen
def _measure_subscriptions(walk: HeapWalk, state: InstanceState) -> None:
    if isinstance(state, Subscriptions):
        walk.byte_size += ENTRY_BYTES
        subscription = state.first
        while subscription is not None:
            walk.byte_size += 2 * ENTRY_BYTES
            subscription = subscription.next


@on_removed.listen
def _unsubscribe(table: FlowTable, instance: Instance) -> None:
    if (subscriptions := instance.find_state(Subscriptions)) is not None:
        subscriptions.clear()

"""This module has the natives of mailboxes and subscriptions.

`sendTo` and `broadcast` are written in oRis over these, in `core.ors`.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from oris.server.interp.check.program import visible_names
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.calls import tail_call
from oris.server.interp.vm.code import Code, Fault
from oris.server.interp.vm.flow import WaitQueue
from oris.server.interp.vm.heap import DELETED, DESTROYING, REMOTE, Instance, Layout
from oris.server.interp.vm.types import class_type
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.heap import new
from oris.server.library.reflection import no_such_member, owners_of
from oris.server.runtime.environment import OBJECTS, Environment, require_alive
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.regions import InRegion, RemoteOutbox
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry
from oris.server.runtime.topic import Topic

topic = Topic("message", "Messages")


class MessageState(NativeState):
    """This state says who last sent a message, and how many mailboxes it lies in."""

    format = StateFormat("message", 1, "emitter mailboxes")

    def __init__(self) -> None:
        self.emitter: Instance | None = None
        self.mailboxes = 0

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        if self.mailboxes > 0:
            systems[MessageBus].deletions += 1

    def references(self) -> list[object]:
        return [self.emitter]


class Mailbox(NativeState):
    """A mailbox queues an instance's unread messages, and the flows that wait for one."""

    format = StateFormat("mailbox", 1, "messages waiters_by_class")

    def __init__(self) -> None:
        self.messages: deque[Instance] = deque()
        self.waiters_by_class: dict[str, WaitQueue] = {}
        # Each class has a count, so that asking costs the same however full the mailbox is.
        self._counts: defaultdict[Layout, int] = defaultdict(int)
        self._deletions_seen = -1  # The counts are right while `MessageBus.deletions` equals this.

    def add(self, message: Instance) -> None:
        self.messages.append(message)
        self._counts[message.kind] += 1

    def take(self, place: int) -> Instance:
        message = self.messages[place]
        del self.messages[place]
        self._counts[message.kind] -= 1
        return message

    def count(self, bus: "MessageBus", kind: Layout) -> int:
        """Counts the messages of a class, after dropping any that were deleted in the mailbox."""
        if self._deletions_seen != bus.deletions:
            self._deletions_seen = bus.deletions
            messages, self.messages = self.messages, deque()
            self._counts.clear()
            for message in messages:
                if message.stage != DELETED:
                    self.add(message)
        total = 0
        for each, count in self._counts.items():
            if each.is_a(kind):
                total += count
        return total

    def fields(self) -> dict[str, Any]:
        live = deque(each for each in self.messages if each.stage != DELETED)
        waiters = {key: each for key, each in sorted(self.waiters_by_class.items()) if each.flows}
        return {"messages": live, "waiters_by_class": waiters}

    def references(self) -> list[object]:
        return [*self.messages]

    def byte_size(self) -> int:
        return 600 + WORD_BYTES * len(self.messages)

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        self.wake(systems.env, sorted(self.waiters_by_class))  # They find the owner gone.

    def wake(self, env: Environment, class_keys: Iterable[str]) -> None:
        for queue in filter(None, map(self.waiters_by_class.get, class_keys)):
            for flow in list(queue.flows):
                env.flow_table.wake(flow)


class Subscriptions(NativeState):
    """This state says how an instance reacts to broadcasts of each class of message."""

    format = StateFormat("subscriptions", 1, "rank reactions")

    def __init__(self) -> None:
        self.rank = 0  # It orders all subscribers by their first subscription.
        self.reactions: dict[str, str] = {}  # By class: a method's name, or "" for the mailbox.

    def byte_size(self) -> int:
        return ENTRY_BYTES * (1 + 2 * len(self.reactions))

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        for key in self.reactions:
            del systems[MessageBus].subscribers[key][owner]

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        super().restore(systems, owner, fields)
        for key in self.reactions:
            systems[MessageBus].subscribers.setdefault(key, {})[owner] = self


class MessageBus(Subsystem):
    """The bus indexes a world's subscribers by the class of message that they react to."""

    def __init__(self) -> None:
        self.subscribers: dict[str, dict[Instance, Subscriptions]] = {}
        self.deletions = 0  # It counts the messages that were deleted while in a mailbox.
        self._last_rank = 0

    def next_rank(self) -> int:
        self._last_rank += 1
        return self._last_rank

    def subscribers_to(self, message_class: Layout) -> list[Instance]:
        """Returns the subscribers to a class or to its bases, in the order that they subscribed."""
        found: dict[Instance, Subscriptions] = {}
        for kind in message_class.ancestors:
            found |= self.subscribers.get(kind.key, {})
        return sorted(found, key=lambda each: found[each].rank)

    def save(self) -> int:
        """Returns the last rank. Each `Subscriptions` enters the index again as it is restored."""
        return self._last_rank

    def restore(self, last_rank: int) -> None:
        self._last_rank = last_rank


def _message_class(env: Environment, name: str) -> Layout:
    kind = env.state.require_class(name)
    if not kind.is_a(env.state.classes["Message"]):
        raise Fault(f"{name} is not a kind of Message")
    return kind


def _find_oldest(env: Environment, bus: MessageBus, this: Instance, class_name: str) -> int | None:
    """Returns the index in the mailbox of the oldest live message of that class."""
    kind, mailbox = _message_class(env, class_name), find_state(this, Mailbox)
    if mailbox is not None and mailbox.count(bus, kind) > 0:
        for place, message in enumerate(mailbox.messages):
            if message.kind.is_a(kind):
                env.state.spend(10 * place)
                return place
    return None


@topic.native("Object Message::getEmitter()", "The object that last sent or broadcast it, or NONE.")
def get_emitter(this: Instance) -> Instance | None:
    state = find_state(this, MessageState)
    return state.emitter if state else None


@topic.native("void Message::_stamp()")
def set_emitter(env: Environment, this: Instance) -> None:
    """Records the sender, which is the nearest object on the stack other than the message."""
    flow = env.flow
    emitter = flow.nearest_this(skip_current=False)
    if emitter is this:
        frames = flow.frames()
        env.state.spend(10 * len(frames))
        callers = (frame.this for frame in frames if frame.this and not frame.site.hidden)
        emitter = next((caller for caller in callers if caller is not this), flow.owner)
    state_of(this, MessageState).emitter = emitter


def _deliver_anywhere(
    env: Environment, outbox: RemoteOutbox, recipient: Instance, message: Instance
) -> None:
    if recipient.stage != REMOTE:
        deliver(env, recipient, message)
    elif recipient.kind.remote_instances.get(recipient.number) is recipient:
        outbox.send(recipient, require_alive(message))
    else:
        raise Fault(f"{recipient.name} is in another region, and no address of it is kept")


@topic.native(
    "void _deliver(Object recipient, Message message)",
    assigns="mailbox",
    in_region=InRegion(implementation=_deliver_anywhere),
)
def deliver(env: Environment, recipient: Instance, message: Instance) -> None:
    """Puts a message in a mailbox, unless the recipient was deleted since the sending began."""
    if recipient.stage == DELETED:
        return
    mailbox = state_of(recipient, Mailbox)
    env.state.charge(WORD_BYTES)
    mailbox.add(require_alive(message))
    state_of(message, MessageState).mailboxes += 1
    if mailbox.waiters_by_class:
        mailbox.wake(env, [kind.key for kind in message.kind.ancestors])


@topic.native("void _requireRecipient(Object recipient)")
def require_recipient(recipient: Instance | None) -> None:
    require_alive(recipient, "the recipient")


def _announce_if_local(env: Environment, recipient: Instance) -> None:
    if recipient.stage != REMOTE:
        announce(env, recipient)


@topic.native(
    "void _announce(Object recipient)", in_region=InRegion(implementation=_announce_if_local)
)
def announce(env: Environment, recipient: Instance) -> None:
    """Finds and calls `onMessage` in one step, so that no flow deletes the recipient in between."""
    if code := env.find_callback(recipient.layout, env.linker.on_message):
        tail_call(env.state, code, [recipient])


@topic.native(
    'int Object::getNbMessages(Class<Message> className = "Message")',
    "How many messages of that class are in its mailbox.",
)
def count_messages(env: Environment, bus: MessageBus, this: Instance, class_name: str) -> int:
    kind, mailbox = _message_class(env, class_name), find_state(this, Mailbox)
    return 0 if mailbox is None else mailbox.count(bus, kind)


@topic.native(
    'Message Object::getNextMessage(Class<Message> className = "Message")',
    "Takes the oldest such message out of its mailbox, or gives NONE.",
)
def next_message(
    env: Environment, bus: MessageBus, this: Instance, class_name: str
) -> Instance | None:
    place = _find_oldest(env, bus, this, class_name)
    if place is None:
        return None
    message = state_of(this, Mailbox).take(place)
    state_of(message, MessageState).mailboxes -= 1
    return message


@topic.native("bool Object::_awaitMessage(string className, float deadline)")
def await_message(
    env: Environment, bus: MessageBus, this: Instance, class_name: str, deadline: float
) -> bool:
    """Checks and waits in one step, so that no message slips in between. False is a time-out."""
    if _find_oldest(env, bus, this, class_name) is None:
        if env.clock.has_reached(deadline):
            return False
        waiters, key = state_of(this, Mailbox).waiters_by_class, _message_class(env, class_name).key
        env.flow_table.wait(env.flow, waiters.setdefault(key, new(env, WaitQueue)), deadline)
    return True


@topic.native(
    'void Object::setSensitivity(Class<Message> className, string method = "")',
    "Has a broadcast of that class call this method, or with no method, go to the mailbox.",
)
def set_sensitivity(
    env: Environment, bus: MessageBus, this: Instance, class_name: str, method: str
) -> None:
    kind = _message_class(env, class_name)
    if method:
        _reaction(env, this, method, kind)  # This raises now if the method is unfit.
    env.state.charge(2 * ENTRY_BYTES)
    subscriptions = state_of(this, Subscriptions)
    if not subscriptions.reactions:
        subscriptions.rank = bus.next_rank()
    subscriptions.reactions[kind.key] = method
    bus.subscribers.setdefault(kind.key, {})[this] = subscriptions


@topic.native("void Object::removeSensitivity(Class<Message> className)", "Ends that subscription.")
def remove_sensitivity(env: Environment, bus: MessageBus, this: Instance, class_name: str) -> None:
    key, subscriptions = _message_class(env, class_name).key, find_state(this, Subscriptions)
    if subscriptions and subscriptions.reactions.pop(key, None) is not None:
        del bus.subscribers[key][this]


def _reaction(env: Environment, this: Instance, name: str, kind: Layout) -> Code:
    """Returns the code of the method that reacts to a class of message, cached for each class."""
    if f"{this.kind.key}.{this.number}" in env.program.functions:
        return _find_reaction(env, this, name, kind)  # It has methods of its own.
    known, key = env.linker.reactions, (this.layout, name, kind)
    if key not in known:
        known[key] = _find_reaction(env, this, name, kind)
    return known[key]


def _find_reaction(env: Environment, this: Instance, name: str, kind: Layout) -> Code:
    program, owners = env.program, owners_of(env, this)
    found = program.find_functions(owners, name, in_library=False)
    code = this.layout.method(program.numbers.selector(found[0].selector)) if found else None
    if code is None or found[0].in_library or name in ("new", "delete"):
        raise no_such_member(this, "method", name, visible_names(program.functions, owners))
    parameters = found[0].signature.parameters
    takes_message = parameters and program.is_subtype(class_type(kind.key), parameters[0])
    if not takes_message or not all(found[0].defaults[1:]):
        raise Fault(f"'{found[0]}' cannot react to a {kind.name}: it must take just the message")
    return code if len(parameters) == 1 else env.linker.invoker(found[0], 1)


def _broadcast(env: Environment, bus: MessageBus, outbox: RemoteOutbox, this: Instance) -> Array:
    """Returns this region's subscribers, and sends the message to those of the other regions."""
    subscribers = get_subscribers(env, bus, this)
    outbox.broadcast(this, [require_alive(each) for each in subscribers.values()])
    return subscribers


@topic.native("Object[] Message::_audience()", in_region=InRegion(implementation=_broadcast))
def get_subscribers(env: Environment, bus: MessageBus, this: Instance) -> Array:
    return env.new_array(OBJECTS, [*bus.subscribers_to(this.kind)])


@topic.native("void _react(Object subscriber, Message message)")
def react(env: Environment, subscriber: Instance, message: Instance) -> None:
    """Runs a subscriber's reaction, looked up only now, since an earlier one may change it."""
    subscriptions = find_state(subscriber, Subscriptions)
    reactions = subscriptions.reactions if subscriptions and subscriber.stage < DESTROYING else {}
    key = next((kind.key for kind in message.kind.ancestors if kind.key in reactions), None)
    if key is not None and message.stage < DESTROYING:
        method = reactions[key]
        post = env.program.compiled["", "@_post"].code  # `_post`, in core.ors, fills a mailbox.
        code = _reaction(env, subscriber, method, message.kind) if method else post
        tail_call(env.state, code, [subscriber, message])

"""This module has the natives of mailboxes and subscriptions.

`sendTo` and `broadcast` are written in oRis over these, in `core.ors`.
"""

from typing import Final

from oris.server.interp.vm import calls
from oris.server.interp.vm.arrays import Array, array_with_room
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DELETED, DESTROYING, REMOTE, Instance, Layout
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import CONTAINER_BYTES, ENTRY_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import host, inline, noinline
from oris.server.library.flows import WAIT_WORK
from oris.server.library.mailboxes import DELIVERY_BYTES, Mailbox, MessageState
from oris.server.library.subscriptions import MessageBus, Subscriptions
from oris.server.runtime.environment import require_alive
from oris.server.runtime.topic import Topic
from oris.server.scheduler.flow_table import FlowTable

topic: Final = Topic("message", "Messages")

_MAILBOX_WORK: Final = 4  # Any use of a mailbox costs this many micro-instructions,
_CALLBACK_WORK: Final = 10  # a native that needs the stack this many,
_SUBSCRIPTION_WORK: Final = 20  # and making or ending a subscription this many.


@inline
def _message_class(state: VmState, name: Text) -> Layout:
    kind = state.require_class_named(name)
    if not kind.is_a(state.singleton(MessageBus).link()):
        raise Fault(f"{name} is not a kind of Message")
    return kind


@topic.kernel("Object Message::getEmitter()", "The object that last sent or broadcast it, or NONE.")
def get_emitter(this: Instance) -> Instance | None:
    state = this.find_state(MessageState)
    return None if state is None else state.emitter


@topic.kernel("void Message::_stamp()")
def set_emitter(state: VmState, this: Instance) -> None:
    """Records the sender, which is the nearest object on the stack other than the message."""
    state.require_stack()
    flow = state.running()
    emitter: Instance | None = None
    frame = flow.frame
    state.spend_little(_CALLBACK_WORK)
    while frame is not None:
        state.spend_little(1)
        if frame.routine.has_this and not frame.step_under_way().is_hidden:
            emitter = state.at(Instance, frame.words[frame.routine.ref_base])
            if emitter is not this:
                break
        frame = frame.caller()
    this.state(MessageState).emitter = flow.owner if emitter is this else emitter


@topic.kernel("void _deliver(Object recipient, Message message)", assigns="mailbox")
@noinline
def deliver(table: FlowTable, recipient: Instance, message: Instance) -> None:
    """Puts a message in a mailbox, unless the recipient was deleted since the sending began."""
    state = table.state
    if recipient.stage == REMOTE:
        state.require_stack()
        _deliver_elsewhere(state, recipient, message)
    elif recipient.stage != DELETED:
        mailbox = require_alive(recipient).state(Mailbox)
        state.charge(DELIVERY_BYTES)
        state.spend_little(_MAILBOX_WORK)
        mailbox.pay_for_search(state)
        mailbox.add(require_alive(message))
        mailbox.wake(table, message.kind)


@host
def _deliver_elsewhere(state: VmState, recipient: Instance, message: Instance) -> None:
    outbox = state.singleton(MessageBus).outbox
    if outbox is None or recipient.kind.remote_instances.get(recipient.number) is not recipient:
        raise Fault(f"{recipient.name} is in another region, and no address of it is kept")
    outbox.send(recipient, require_alive(message))


@topic.kernel("void _requireRecipient(Object recipient)")
def require_recipient(recipient: Instance | None) -> None:
    require_alive(recipient, "the recipient")


@topic.kernel("void _announce(Object recipient)")
def announce(state: VmState, bus: MessageBus, recipient: Instance) -> None:
    """Finds and calls `onMessage` in one step, so that no flow deletes the recipient in between."""
    bus.link()
    if recipient.stage != REMOTE:
        callback = calls.find_callback(state, recipient.layout, bus.on_message)
        if callback is not None:
            calls.tail_call_on(state, callback, recipient, None)


@topic.kernel(
    'int Object::getNbMessages(Class<Message> className = "Message")',
    "How many messages of that class are in its mailbox.",
)
def count_messages(state: VmState, this: Instance, class_name: Text) -> int:
    kind, mailbox = _message_class(state, class_name), this.find_state(Mailbox)
    if mailbox is None:
        return 0
    mailbox.pay_for_search(state)
    return mailbox.count(kind)


@topic.kernel(
    'Message Object::getNextMessage(Class<Message> className = "Message")',
    "Takes the oldest such message out of its mailbox, or gives NONE.",
)
def next_message(state: VmState, this: Instance, class_name: Text) -> Instance | None:
    kind, mailbox = _message_class(state, class_name), this.find_state(Mailbox)
    if mailbox is None:
        return None
    state.spend_little(_MAILBOX_WORK)
    mailbox.pay_for_search(state)
    return mailbox.take_oldest(kind)


@topic.kernel("bool Object::_awaitMessage(string className, float deadline)")
@noinline
def await_message(table: FlowTable, this: Instance, class_name: Text, deadline: float) -> bool:
    """Checks and waits in one step, so that no message slips in between. False is a time-out."""
    state = table.state
    if count_messages(state, this, class_name) == 0:
        if table.clock.has_reached(deadline):
            return False
        state.spend_little(WAIT_WORK)
        kind = _message_class(state, class_name)
        this.state(Mailbox).wait(table, state.running(), kind, deadline)
    return True


@topic.kernel(
    'void Object::setSensitivity(Class<Message> className, string method = "")',
    "Has a broadcast of that class call this method, or with no method, go to the mailbox.",
)
@noinline
def set_sensitivity(
    state: VmState, bus: MessageBus, this: Instance, class_name: Text, method: Text
) -> None:
    kind = _message_class(state, class_name)
    bus.reaction(this, method, kind)  # This raises now if the method is unfit.
    state.charge(2 * ENTRY_BYTES)
    state.spend_little(_SUBSCRIPTION_WORK)
    subscriptions = this.state(Subscriptions)
    if subscriptions.first is None:
        subscriptions.rank = bus.next_rank()
    subscriptions.set(this, kind, method)


@topic.kernel("void Object::removeSensitivity(Class<Message> className)", "Ends that subscription.")
@noinline
def remove_sensitivity(state: VmState, this: Instance, class_name: Text) -> None:
    kind, subscriptions = _message_class(state, class_name), this.find_state(Subscriptions)
    if subscriptions is not None and (subscription := subscriptions.find(kind)) is not None:
        state.spend_little(_SUBSCRIPTION_WORK)
        subscriptions.remove(subscription)


@topic.kernel("Object[] Message::_audience()")
@noinline
def get_subscribers(state: VmState, bus: MessageBus, this: Instance) -> Array:
    """Returns this region's subscribers, and sends the message to those of any other regions."""
    if state.regions > 1:
        state.require_stack()
    audience = bus.gather(this.kind)
    state.charge(CONTAINER_BYTES + WORD_BYTES * len(audience))
    state.spend(_CALLBACK_WORK + len(this.kind.ancestor_list) + 4 * len(audience))
    subscribers, last = array_with_room(state.objects_type, len(audience)), 0
    for _, subscriber in audience:
        if subscriber != last:  # One may subscribe to a class and to its base.
            subscribers.append((subscriber, 0, 0), 1)
        last = subscriber
    if state.regions > 1:
        _broadcast_elsewhere(bus, this, subscribers)
    return subscribers


@host
def _broadcast_elsewhere(bus: MessageBus, message: Instance, served: Array) -> None:
    if bus.outbox is not None:
        bus.outbox.broadcast(message, served.values())


@topic.kernel("void _react(Object subscriber, Message message)")
def react(state: VmState, bus: MessageBus, subscriber: Instance, message: Instance) -> None:
    """Runs a subscriber's reaction, looked up only now, since an earlier one may change it."""
    state.require_stack()
    subscriptions = subscriber.find_state(Subscriptions)
    if subscriptions is None or subscriber.stage >= DESTROYING or message.stage >= DESTROYING:
        return
    for kind in message.kind.ancestor_list:
        if (subscription := subscriptions.find(kind)) is not None:
            reaction = bus.reaction(subscriber, subscription.method, message.kind)
            calls.tail_call_on(state, reaction, subscriber, message)
            return

"""This module defines mailboxes, in which messages wait in the order of their arrival.

A mailbox has a queue for each class of message. So taking the oldest of one class costs the same
however much other mail there is.
"""

from collections import deque
from typing import Any, Final

from oris.server.interp.vm.flow import Flow, WaitQueue
from oris.server.interp.vm.heap import DELETED, Instance, InstanceState, Layout
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT
from oris.server.kernel.records import Record
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.runtime.native_state import NativeState, StateFormat, require_stored
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.scheduler.flow_table import FlowTable, on_removed

DELIVERY_BYTES: Final = 32
_MAILBOX_BYTES: Final = 600
_KEPT_QUEUES: Final = 4  # A mailbox keeps this many queues even while they are idle.


class _Delivery(Record):
    """A delivery is one message in one mailbox. It is listed in its queue, and with its message."""

    order: int  # It rises with each delivery to the mailbox.
    message: Instance
    queue: "_MessageQueue"
    previous: "_Delivery | None"
    next: "_Delivery | None"
    previous_of_message: "_Delivery | None"
    next_of_message: "_Delivery | None"

    def cancel(self) -> None:
        """Takes the message out of the mailbox."""
        queue, before, after = self.queue, self.previous, self.next
        if before is None:
            queue.first = after
        else:
            before.next = after
        if after is None:
            queue.last = before
        else:
            after.previous = before
        queue.count -= 1
        before, after = self.previous_of_message, self.next_of_message
        if after is not None:
            after.previous_of_message = before
        if before is not None:
            before.next_of_message = after
            return
        state = self.message.find_state(MessageState)  # It is lost if the message has migrated.
        if state is not None and state.deliveries is self:
            state.deliveries = after


class _MessageQueue(Record):
    """A message queue has a mailbox's messages of exactly one class.

    It also has the flows that wait for that class, or for any of its subclasses.
    """

    kind: Layout
    first: _Delivery | None
    last: _Delivery | None
    count: u32
    waiters: WaitQueue | None
    next: "_MessageQueue | None"

    @inline
    def has_waiters(self) -> bool:
        return self.waiters is not None and self.waiters.first is not None

    @export
    def wake(self, table: FlowTable) -> None:
        waiters = self.waiters
        while waiters is not None and waiters.first is not None:
            table.wake(waiters.first)


class MessageState(InstanceState, NativeState, tag=35):
    """This state says who last sent a message, and which mailboxes it lies in."""

    format = StateFormat("message", 1, "emitter mailboxes")

    emitter: Instance | None
    deliveries: _Delivery | None

    def fields(self) -> dict[str, Any]:
        count, delivery = 0, self.deliveries
        while delivery is not None:
            count, delivery = count + 1, delivery.next_of_message
        return {"emitter": self.emitter, "mailboxes": count}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        """Leaves the deliveries to the mailboxes, which make them as they are restored."""
        self.emitter = require_stored(fields.get("emitter"), Instance | None)


class Mailbox(InstanceState, NativeState, tag=36):
    """A mailbox queues an instance's unread messages, and the flows that wait for one."""

    format = StateFormat("mailbox", 1, "messages waiters_by_class")

    queues: _MessageQueue | None
    last_order: int

    def pay_for_search(self, state: VmState) -> None:
        """Spends on each queue that is in use, and drops the others unless there are few."""
        queue, kept, in_use = self.queues, 0, 0
        before: _MessageQueue | None = None
        while queue is not None:
            is_in_use = queue.count > 0 or queue.has_waiters()
            if before is None or is_in_use or kept < _KEPT_QUEUES:
                before, kept, in_use = queue, kept + 1, in_use + is_in_use
            else:
                before.next = queue.next
            queue = queue.next
        state.spend_little(2 * in_use)

    def _find_queue(self, kind: Layout) -> _MessageQueue | None:
        queue = self.queues
        while queue is not None and queue.kind.number != kind.number:
            queue = queue.next
        return queue

    @export
    def queue_for(self, kind: Layout) -> _MessageQueue:
        queue = self._find_queue(kind)
        if queue is None:
            queue = new(self, _MessageQueue)
            queue.next, self.queues = self.queues, queue
        queue.kind = kind  # A class that was undone and defined again has a new layout.
        return queue

    @export
    def add(self, message: Instance) -> None:
        queue, state = self.queue_for(message.kind), message.state(MessageState)
        delivery, last, other = new(self, _Delivery), queue.last, state.deliveries
        self.last_order += 1
        delivery.order, delivery.message, delivery.queue = self.last_order, message, queue
        delivery.previous, delivery.next_of_message = last, other
        if last is None:
            queue.first = delivery
        else:
            last.next = delivery
        if other is not None:
            other.previous_of_message = delivery
        queue.last = state.deliveries = delivery
        queue.count += 1

    def count(self, kind: Layout) -> int:
        total, queue = 0, self.queues
        while queue is not None:
            if queue.kind.is_a(kind):
                total += queue.count
            queue = queue.next
        return total

    def take_oldest(self, kind: Layout) -> Instance | None:
        oldest: _Delivery | None = None
        queue = self.queues
        while queue is not None:
            first = queue.first
            if first is not None and queue.kind.is_a(kind):
                oldest = first if oldest is None or first.order < oldest.order else oldest
            queue = queue.next
        if oldest is None:
            return None
        oldest.cancel()
        return oldest.message

    def wait(self, table: FlowTable, flow: Flow, kind: Layout, deadline: float) -> None:
        queue = self.queue_for(kind)
        if queue.waiters is None:
            queue.waiters = new(self, WaitQueue)
        table.wait(flow, queue.waiters, deadline)

    def wake(self, table: FlowTable, kind: Layout) -> None:
        """Wakes the flows that wait for that class or a base, those of the nearest class first."""
        awaited: _MessageQueue | None = None
        queue = self.queues
        while queue is not None:
            if queue.has_waiters() and kind.is_a(queue.kind):
                if awaited is not None:
                    self._wake_in_order(table, kind)
                    return
                awaited = queue
            queue = queue.next
        if awaited is not None:
            awaited.wake(table)

    @noinline
    def _wake_in_order(self, table: FlowTable, kind: Layout) -> None:
        for ancestor in kind.ancestor_list:
            self.pay_for_search(table.state)
            if (queue := self._find_queue(ancestor)) is not None:
                queue.wake(table)

    @export
    @noinline
    def close(self, table: FlowTable) -> None:
        """Drops its messages, and wakes its waiters to find its owner gone."""
        awaited: _MessageQueue | None = None
        queue = self.queues
        while queue is not None:
            while queue.first is not None:
                queue.first.cancel()
            if queue.has_waiters():
                if awaited is not None:
                    self._wake_by_class_name(table)
                awaited = queue
            queue = queue.next
        if awaited is not None:
            awaited.wake(table)

    @host
    def _wake_by_class_name(self, table: FlowTable) -> None:
        """Wakes all waiters, in an order that a snapshot keeps."""
        for queue in self._awaited_queues():
            queue.wake(table)

    # The rest is for Python alone.

    def _all_queues(self) -> list[_MessageQueue]:
        found, queue = [], self.queues
        while queue is not None:
            found.append(queue)
            queue = queue.next
        return found

    def _awaited_queues(self) -> list[_MessageQueue]:
        awaited = (queue for queue in self._all_queues() if queue.has_waiters())
        return sorted(awaited, key=lambda queue: queue.kind.key)

    @property
    def size(self) -> int:
        return sum(queue.count for queue in self._all_queues())

    def oldest(self, count: int) -> list[Instance]:
        """Returns up to that many of its messages, oldest first."""
        found: list[_Delivery] = []
        for queue in self._all_queues():
            delivery, end = queue.first, len(found) + count
            while delivery is not None and len(found) < end:
                found.append(delivery)
                delivery = delivery.next
        return [each.message for each in sorted(found, key=lambda each: each.order)[:count]]

    @property
    def waiters_by_class(self) -> dict[str, WaitQueue | None]:
        return {queue.kind.key: queue.waiters for queue in self._awaited_queues()}

    def fields(self) -> dict[str, Any]:
        messages = deque(self.oldest(MAX_INT))
        return {"messages": messages, "waiters_by_class": self.waiters_by_class}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        for message in fields.get("messages", ()):
            if require_stored(message, Instance).stage != DELETED:
                self.add(message)
        for key, waiters in fields.get("waiters_by_class", {}).items():
            queue = self.queue_for(systems.env.linker.layout(key))
            queue.waiters = require_stored(waiters, WaitQueue)


@on_state_visited.listen
def _visit_mail(walk: HeapWalk, state: InstanceState) -> None:
    if isinstance(state, MessageState):
        walk.byte_size += CONTAINER_BYTES
        walk.visit(0 if state.emitter is None else state.emitter.address)
    elif isinstance(state, Mailbox):
        walk.byte_size += _MAILBOX_BYTES
        queue = state.queues
        while queue is not None:
            walk.byte_size += DELIVERY_BYTES * queue.count
            delivery = queue.first
            while delivery is not None:
                walk.visit(delivery.message.address)
                delivery = delivery.next
            queue = queue.next


@on_removed.listen
def _drop_mail(table: FlowTable, instance: Instance) -> None:
    if (message := instance.find_state(MessageState)) is not None:
        while message.deliveries is not None:
            message.deliveries.cancel()
    if (mailbox := instance.find_state(Mailbox)) is not None:
        mailbox.close(table)

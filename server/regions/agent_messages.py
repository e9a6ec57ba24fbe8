"""This module carries agents' messages, broadcasts and speech between regions.

Each goes to every region, which delivers it to the recipients that are there when the next cycle
begins. So nothing needs forwarding, and a migrating recipient cannot be missed.
"""

from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import Any, Literal

import msgspec
from msgspec import Struct

from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, DELETED, Instance
from oris.server.interp.vm.types import OBJECT, STRING
from oris.server.library.subscriptions import MessageBus
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter, Transfer
from oris.server.runtime.regions import RemoteOutbox
from oris.server.world.edits.retyping import Retyper
from oris.server.world.snapshot.envelope import pack_canonical
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import library_code, numbered_flow

_MESSAGE_WORK = 3000  # Sending costs this many micro-instructions, and one more for each byte.


class RemoteMessage(Struct, array_like=True):
    """A remote message is a message, broadcast or speech in transit, with serialised contents."""

    kind: Literal["message", "broadcast", "speech"]
    origin: int  # The sender's region.
    subject: InstanceId  # The recipient, the broadcast message, or the speaker.
    served: list[int]  # The serials of the instances that already got it, in the sender's region.
    contents: bytes  # A packed value, with the `Payload` that it refers to.


_CONTENTS = msgspec.msgpack.Decoder(tuple[Any, Payload])


class MessageExchange(RemoteOutbox):
    """This exchange holds a region's outgoing and incoming messages, and delivers the incoming."""

    def __init__(self, systems: Subsystems, directory: RemoteDirectory) -> None:
        self._systems = systems
        self._env = systems.env
        self._directory = directory
        systems[MessageBus].outbox = self
        self.outbox: list[RemoteMessage] = []
        self.inbox: list[RemoteMessage] = []
        self.newcomers: set[int] = set()  # The serials of all who migrated in since the last cycle.

    def send(self, recipient: Instance, message: Instance) -> None:
        self._add("message", recipient, [], message)

    def broadcast(self, message: Instance, served: list[Instance]) -> None:
        self._add("broadcast", message, served, message)

    def speak(self, speaker: Instance, text: str, served: list[Instance]) -> None:
        self._add("speech", speaker, served, (speaker, text))

    def _add(self, kind: Any, subject: Instance, served: list[Instance], value: object) -> None:
        state, writer = self._env.state, PayloadWriter.begin(self._systems)
        contents = pack_canonical((writer.value(value), writer.payload()))
        state.charge(len(contents))
        state.spend(_MESSAGE_WORK + len(contents))
        serials = [int(each.serial) for each in served]
        self.outbox.append(RemoteMessage(kind, state.region, id_of(subject), serials, contents))

    def deliveries(self) -> Iterator[Flow]:
        """Yields the flows that deliver the inbox, by sending region and in order of sending."""
        env, inbox, newcomers = self._env, self.inbox, self.newcomers
        self.inbox, self.newcomers = [], set()
        on_hear, bus = env.linker.selector("onHear", OBJECT, STRING), self._systems[MessageBus]
        retyper = None
        if self._was_undo_in_transit():
            inbox = [each for each in inbox if not self._has_removed_class(each)]
            enums = {name: len(values) for name, values in env.state.enums.items()}
            retyper = Retyper(env, enums, ())
        unpack = partial(self._unpack, retyper, cache(env.linker.attribute_initialiser))
        for sent in inbox:
            if sent.kind == "message":
                recipient = self._directory.resolve(sent.subject)
                if recipient.stage < DELETED:  # It is neither deleted nor in another region.
                    message = yield from unpack(sent)
                    yield numbered_flow(env, library_code(env, "_post"), recipient, message)
            elif sent.kind == "broadcast":
                _, class_key, _ = sent.subject
                subscribers = bus.subscribers_to(env.state.classes[class_key])
                if audience := self._undelivered(sent, subscribers, newcomers):
                    message = yield from unpack(sent)
                    arguments = message, env.new_object_array([*audience])
                    yield numbered_flow(env, library_code(env, "_spread"), *arguments)
            elif audience := self._undelivered(
                sent, env.instances_with_callback(on_hear), newcomers
            ):
                speaker, text = yield from unpack(sent)
                for listener in audience:
                    if listener is not speaker and listener.stage == ALIVE:
                        env.start_callback(listener, on_hear, [speaker, text])

    def _was_undo_in_transit(self) -> bool:
        """Tells whether an undo may have removed types while the messages were in transit."""
        entries, cycle = self._systems.history.entries, self._env.clock.cycle
        recent = takewhile(lambda each: each.clock >= cycle - 1, reversed(entries))
        return any(each.undoes for each in recent)

    def _has_removed_class(self, sent: RemoteMessage) -> bool:
        _, payload = _CONTENTS.decode(sent.contents)
        copied = (key for (_, key, _), transfer in payload.names if transfer is Transfer.COPIED)
        return not all(key in self._env.state.classes for key in copied)

    def _undelivered(
        self, sent: RemoteMessage, audience: list[Instance], newcomers: set[int]
    ) -> list[Instance]:
        """Returns those in the audience who have yet to get it. In the sender's own region, they
        are only the newcomers, which migrated in after it was sent.
        """
        is_own, served = sent.origin == self._env.state.region, set(sent.served)
        return [
            each
            for each in audience
            if each.serial not in served and (not is_own or each.serial in newcomers)
        ]

    def _unpack(
        self, retyper: Retyper | None, initialiser: Callable[..., Code | None], sent: RemoteMessage
    ) -> Generator[Flow, None, Any]:
        """Returns a message's contents, brought up to date with any edit made in transit. It first
        yields the flows that initialise new attributes.
        """
        value, payload = _CONTENTS.decode(sent.contents)
        self._env.state.charged += len(sent.contents)  # Unlike `charge`, this cannot refuse it.
        reader = PayloadReader.begin(self._systems, self._directory, payload)
        if retyper:
            for copy in reader.copies:
                retyper.retype_instance(copy)
        for copy, missing in reader.outdated:
            if code := initialiser(copy.kind.key, missing):
                yield numbered_flow(self._env, code, copy)
        return reader.value(value)

"""Messages, broadcasts and speech between regions.

Every letter goes to every region, which delivers it to whoever is there when the next cycle
begins. So nothing needs forwarding, and a recipient that is on its way cannot be missed.
"""

from collections.abc import Callable, Generator, Iterator
from functools import cache
from itertools import takewhile
from typing import Any, Literal

import msgspec
from msgspec import Struct

from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, DELETED, Instance
from oris.server.interp.vm.types import OBJECT, STRING
from oris.server.library.messages import MessageBus
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter, Transfer
from oris.server.runtime.regions import RemoteOutbox
from oris.server.world.edits.retyping import Retyper
from oris.server.world.snapshot.envelope import pack
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import library_code, numbered_flow

_MESSAGE_WORK = 3000  # Micro-instructions, and one more for each byte.


class RemoteMessage(Struct, array_like=True):
    kind: Literal["message", "broadcast", "speech"]
    origin: int
    subject: InstanceId  # The recipient, the broadcast message, or the speaker.
    served: list[int]  # The serials of those who had it at once, in its own region.
    contents: bytes


_CONTENTS = msgspec.msgpack.Decoder(tuple[Any, Payload])


class RemoteMessages(RemoteOutbox):
    def __init__(self, systems: Subsystems, directory: RemoteDirectory) -> None:
        self._systems = systems
        self._env = systems.env
        self._directory = directory
        self.outbox: list[RemoteMessage] = []
        self.inbox: list[RemoteMessage] = []
        self.newcomers: set[int] = set()  # The serials of those who came since the last cycle.

    def send(self, recipient: Instance, message: Instance) -> None:
        self._add("message", recipient, [], message)

    def broadcast(self, message: Instance, served: list[Instance]) -> None:
        self._add("broadcast", message, served, message)

    def speak(self, speaker: Instance, text: str, served: list[Instance]) -> None:
        self._add("speech", speaker, served, (speaker, text))

    def _add(self, kind: Any, subject: Instance, served: list[Instance], value: object) -> None:
        state, packer = self._env.state, PayloadWriter()
        contents = pack((packer.value(value), packer.payload()))
        state.charge(len(contents))
        state.spend(_MESSAGE_WORK + len(contents))
        serials = [int(each.serial) for each in served]
        self.outbox.append(RemoteMessage(kind, state.region, id_of(subject), serials, contents))

    def deliveries(self) -> Iterator[Flow]:
        """In the order of the regions, and each one's in the order of sending."""
        env, letters, newcomers = self._env, self.inbox, self.newcomers
        self.inbox, self.newcomers = [], set()
        on_hear = env.linker.selector("onHear", OBJECT, STRING)
        gainer = cache(env.linker.attribute_initialiser)
        if self._follows_undo():
            letters = [each for each in letters if not self._has_removed_class(each)]
        for letter in letters:
            if letter.kind == "message":
                if (recipient := self._directory.resolve(letter.subject)).stage < DELETED:
                    message = yield from self._unpack(letter, gainer)
                    yield numbered_flow(env, library_code(env, "_post"), recipient, message)
            elif letter.kind == "broadcast":
                audience = self._systems[MessageBus].subscribers_to(
                    env.state.classes[letter.subject[1]]
                )
                if audience := self._undelivered(letter, audience, newcomers):
                    message = yield from self._unpack(letter, gainer)
                    arguments = message, env.new_object_array([*audience])
                    yield numbered_flow(env, library_code(env, "_spread"), *arguments)
            elif audience := self._undelivered(
                letter, env.instances_with_callback(on_hear), newcomers
            ):
                speaker, text = yield from self._unpack(letter, gainer)
                for listener in audience:
                    if listener is not speaker and listener.stage == ALIVE:
                        env.start_callback(listener, on_hear, [speaker, text])

    def _follows_undo(self) -> bool:
        """Whether an undo may have taken types away while the letters were on their way."""
        entries, cycle = self._systems.history.entries, self._env.clock.cycle
        recent = takewhile(lambda each: each.clock >= cycle - 1, reversed(entries))
        return any(each.undoes for each in recent)

    def _has_removed_class(self, letter: RemoteMessage) -> bool:
        _, payload = _CONTENTS.decode(letter.contents)
        copied = (name[1] for name, transfer in payload.names if transfer is Transfer.COPIED)
        return not all(key in self._env.state.classes for key in copied)

    def _undelivered(
        self, letter: RemoteMessage, audience: list[Instance], newcomers: set[int]
    ) -> list[Instance]:
        is_own, served = letter.origin == self._env.state.region, set(letter.served)
        return [
            each
            for each in audience
            if each.serial not in served and (not is_own or each.serial in newcomers)
        ]

    def _unpack(
        self, letter: RemoteMessage, gainer: Callable[..., Code | None]
    ) -> Generator[Flow, None, Any]:
        """Like any live instance, a message initialises the attributes that an edit has added."""
        value, payload = _CONTENTS.decode(letter.contents)
        self._env.state.charged += len(letter.contents)
        unpacker = PayloadReader(self._systems, self._directory, payload)
        if self._follows_undo():
            enums = {name: len(values) for name, values in self._env.state.enums.items()}
            for copy in unpacker.copies:
                Retyper(self._env, enums, ()).retype_instance(copy)
        for copy, lacking in unpacker.outdated:
            if code := gainer(copy.kind.key, lacking):
                yield numbered_flow(self._env, code, copy)
        return unpacker.value(value)

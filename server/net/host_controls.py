"""This module handles the controls, by which the host manages the pace, users and keys."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from oris.common.errors import OrisError
from oris.protocol.controls import Control, Kick, ListUsers, Pause, Renew, Resume, SetSpeed, Step
from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.messages import WRONG_KEY
from oris.protocol.roles import Role, why_not
from oris.server.net.keys import RoleKeys, new_key
from oris.server.net.loop import ServerLoop
from oris.server.net.slots import UserSlot, UserSlots

# This callback stores the pace, or raises `OrisError`. Its arguments are whether the world is
# paused, which is None if the host only set the speed, and the speed.
OnPace: TypeAlias = Callable[[bool | None, float], None]


@dataclass
class HostControls:
    """The host controls carry out each `Control` on the server, and answer it."""

    _loop: ServerLoop
    _slots: UserSlots
    _keys: RoleKeys
    _on_keys: Callable[[Mapping[Role, str]], None]  # It stores the keys after a renewal.
    _on_pace: OnPace

    def handle(self, host: UserSlot, control: Control) -> None:
        def answer(value: object = None) -> None:
            host.reply(Answer(control.request, value))

        def save_pace_and_answer() -> None:
            pace = self._loop.pace
            try:
                self._on_pace(None if isinstance(control, SetSpeed) else pace.paused, pace.speed)
            except OrisError as error:
                denial = f"it took effect, but a restart would lose it: {error}"
                host.reply(Answer(control.request, denial=denial))
            else:
                answer()

        try:
            match control:
                case Pause():
                    self._loop.pause(then=save_pace_and_answer)
                case Step(cycles=cycles):
                    self._loop.step(cycles, then=save_pace_and_answer)
                    with suppress(OrisError):  # The later answer reports any failure.
                        self._on_pace(True, self._loop.pace.speed)
                case Resume():
                    self._loop.resume()
                    save_pace_and_answer()
                case SetSpeed(factor=factor):
                    self._loop.set_speed(factor)
                    save_pace_and_answer()
                case ListUsers():
                    answer([_describe(slot, host) for slot in self._slots])
                case Kick(name=name):
                    self._slots.kick(self._find(name, host))
                    answer()
                case Renew(role=role):
                    answer(self._renew(role, host))
                case _:
                    raise NotImplementedError(type(control).__name__)
        except OrisError as error:
            host.reply(Answer(control.request, denial=str(error)))

    def _find(self, name: str, host: UserSlot) -> UserSlot:
        others = [slot for slot in self._slots if slot is not host]
        found = [slot for slot in others if f"@{slot.user}" == name]
        found = found or [slot for slot in others if name and slot.name == name]
        if not found:
            raise Denied(f"no other user is called {name!r}")
        if len(found) > 1:
            numbers = ", ".join(f"@{slot.user}" for slot in found)
            raise Denied(f"{len(found)} users are called {name!r}: give one of {numbers}")
        return found[0]

    def _renew(self, role: Role, host: UserSlot) -> str:
        keys = self._keys.by_role
        old, keys[role] = keys[role], new_key()
        try:
            self._on_keys(dict(keys))
        except (OrisError, OSError) as error:
            keys[role] = old  # A restart would otherwise make the old key valid again.
            raise Denied(f"the key stays as it was: {error}") from error
        for slot in self._slots:
            if slot.role == role and slot is not host:
                self._slots.disconnect(slot, WRONG_KEY, "the host has renewed your link's key")
            elif role == "host" and not slot.is_joining:  # The host's key signs the tickets.
                self._slots.issue_ticket(slot)
        return keys[role]


def _describe(slot: UserSlot, asker: UserSlot) -> dict[str, object]:
    """Describes a user. Only creators and the host learn which agents others have taken over."""
    may_know = slot is asker or not why_not(asker.role or "spectator", "read")
    return {
        "number": slot.user,
        "name": slot.name,
        "role": slot.role,
        "connected": slot.outbox is not None,
        "avatar": slot.body.avatar if slot.body else None,
        "agent": slot.body.agent if slot.body and may_know else None,
    }

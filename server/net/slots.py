"""This module tracks who is in the world, through joins, drops, reconnections and kicks."""

import asyncio
import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from websockets.frames import CloseCode

from oris.common.errors import OrisError
from oris.protocol import limits
from oris.protocol.events import Answer, Embodied
from oris.protocol.intents import Input, Join, Key, Leave, Move, Pad, Track
from oris.protocol.messages import KICKED, TICKET_EXPIRED, Hello, Reply, Ticket, Welcome
from oris.protocol.roles import Role
from oris.server.net.interest import InterestPoint
from oris.server.net.keys import RoleKeys, secrets_match
from oris.server.net.metrics import Metrics
from oris.server.net.outbox import Outbox
from oris.server.net.throttle import InputThrottle
from oris.server.world.simulation import ServedWorld

GRACE_SECONDS = 15.0  # A dropped user's slot is kept for this long.
MAX_USERS = 4096

_KICKED_REASON = "the host has removed you from the world"
_ZERO_VELOCITY = (0.0, 0.0, 0.0)


class ConnectionRejected(OrisError):
    """A rejection refuses a connection, with a WebSocket close code and a reason for the user."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


@dataclass(eq=False)
class UserSlot:
    """A user slot is the server's state for one user, as a player slot is in a game server.

    It outlasts a dropped connection by a grace period, in which the user's ticket reclaims it.
    """

    user: int
    name: str = ""
    role: Role | None = None  # None for a user of an earlier run, until they come back.
    outbox: Outbox | None = None  # None while they are away.
    body: Embodied | None = None  # It names their avatar, and any agent that they have taken over.
    interest: InterestPoint = field(default_factory=InterestPoint)
    open_requests: set[int] = field(default_factory=set)  # The numbers of those not yet answered.
    last_request: int = 0
    # The last two tickets are valid, since the newer may not have reached the client.
    tickets: deque[str] = field(default_factory=lambda: deque(maxlen=2))
    move: Move = field(default_factory=lambda: Move(_ZERO_VELOCITY))  # Their latest.
    held_keys: set[str] = field(default_factory=set)
    released_keys: set[str] = field(default_factory=set)  # The server released these at a drop.
    throttles: dict[type[Pad | Track], InputThrottle] = field(default_factory=dict)
    grace_timer: asyncio.TimerHandle | None = None

    @property
    def is_joining(self) -> bool:
        """Returns whether the world has yet to apply this user's `Join`."""
        return self.role is not None and not self.tickets

    def reply(self, reply: Reply) -> None:
        if isinstance(reply, Answer):
            self.open_requests.discard(reply.request)
        if self.outbox:
            self.outbox.send_reply(reply)


class UserSlots:
    """The user slots are a server's table of users. Their inputs pass through it to the world."""

    def __init__(self, world: ServedWorld, keys: RoleKeys, metrics: Metrics) -> None:
        self.has_activity = False  # Someone has come or acted since the last update.
        self._world = world
        self._keys = keys
        self._metrics = metrics
        self._slots: dict[int, UserSlot] = {}
        self._numbers = itertools.count(world.last_user + 1)
        self._kicked_tickets: deque[str] = deque(maxlen=2 * MAX_USERS)  # Each user has up to two.

    def __iter__(self) -> Iterator[UserSlot]:
        return iter(list(self._slots.values()))

    def __len__(self) -> int:
        return len(self._slots)

    def get(self, user: int) -> UserSlot | None:
        return self._slots.get(user)

    def broadcast(self, reply: Reply) -> None:
        for slot in self:
            slot.reply(reply)

    def restore(self) -> None:
        """Gives a slot to each user who is in the world from an earlier run, as if dropped."""
        for user in self._world.present_users():
            slot = self._slots[user] = UserSlot(user)
            for neutral in slot.move, Pad(), Track():
                self._post_to_world(slot, neutral)
            self._start_grace_timer(slot)

    async def close(self, code: int, reason: str) -> None:
        """Disconnects everyone. The world is not told, so they can resume after a restart."""
        slots, self._slots = self._slots.values(), {}
        outboxes = [outbox for slot in slots if (outbox := self._detach(slot))]
        await asyncio.gather(*(outbox.close(code, reason) for outbox in outboxes))

    def admit(self, hello: Hello, role: Role, outbox: Outbox) -> UserSlot:
        """Returns a new slot, or the one that the ticket is for. Raises `ConnectionRejected`."""
        if hello.ticket and hello.ticket in self._kicked_tickets:
            raise ConnectionRejected(KICKED, _KICKED_REASON)
        # A spectator has nothing to come back to, and so is simply let in again.
        returning = bool(hello.ticket) and role != "spectator"
        slot = self._reclaim(hello, role) if returning else self._add()
        slot.name, slot.role, slot.outbox = hello.name, role, outbox
        self.has_activity = True
        outbox.send_welcome(Welcome(role))
        if returning or role == "spectator":
            self.issue_ticket(slot)
        else:
            self.post(slot, Join(hello.name, role, hello.avatar))
        if slot.body:
            slot.reply(slot.body)
        return slot

    def set_body(self, slot: UserSlot, body: Embodied) -> None:
        if slot.is_joining:  # Their `Join` is now journalled, so their number survives a crash.
            self.issue_ticket(slot)
        slot.body = body
        slot.reply(body)

    def issue_ticket(self, slot: UserSlot) -> None:
        if slot.role is not None and slot.outbox:
            ticket = self._keys.sign_ticket(slot.user, slot.role, slot.name)
            if ticket not in slot.tickets:
                slot.tickets.append(ticket)
            slot.reply(Ticket(ticket))

    def post(self, slot: UserSlot, input: Input) -> None:
        """Passes an input to the world, and notes what is held down, to release it at a drop."""
        match input:
            case Move():
                slot.move = input
            case Key(key, down=True):
                if len(slot.held_keys) >= limits.MAX_HELD_KEYS:
                    return
                slot.held_keys.add(key)
                slot.released_keys.discard(key)
            case Key(key) if key in slot.released_keys:
                slot.released_keys.remove(key)
                return
            case Key(key):
                slot.held_keys.discard(key)
            case Pad() | Track():
                if (kind := type(input)) not in slot.throttles:
                    post = partial(self._post_to_world, slot)
                    slot.throttles[kind] = InputThrottle(post, neutral=kind())
                slot.throttles[kind].offer(input)
                return
        self._post_to_world(slot, input)

    def _post_to_world(self, slot: UserSlot, input: Input) -> None:
        self._world.post(slot.user, input)
        self.has_activity = True

    def drop(self, slot: UserSlot) -> None:
        """Handles a connection that was lost. A user who has joined gets the grace period."""
        self._metrics.drops.inc()
        if slot.role == "spectator" or slot.is_joining:
            self.remove(slot)
        else:
            self._detach(slot)
            self._release_input(slot)
            self._start_grace_timer(slot)

    def remove(self, slot: UserSlot) -> None:
        self._detach(slot)
        del self._slots[slot.user]
        if slot.role != "spectator":
            self.post(slot, Leave())

    def kick(self, slot: UserSlot) -> None:
        self._kicked_tickets.extend(slot.tickets)  # The close frame may never reach them.
        self.disconnect(slot, KICKED, _KICKED_REASON)

    def disconnect(self, slot: UserSlot, code: int, reason: str) -> None:
        if slot.outbox:
            slot.outbox.close(code, reason)
        self.remove(slot)

    def _add(self) -> UserSlot:
        if len(self._slots) >= MAX_USERS:
            raise ConnectionRejected(CloseCode.TRY_AGAIN_LATER, "the server is full")
        slot = UserSlot(next(self._numbers))
        self._slots[slot.user] = slot
        return slot

    def _reclaim(self, hello: Hello, role: Role) -> UserSlot:
        number = hello.ticket.partition(".")[0]
        slot = self._slots.get(int(number)) if number.isdecimal() else None
        if slot is None or not self._ticket_matches(slot, hello, role):
            raise ConnectionRejected(
                TICKET_EXPIRED, "you were away too long, and have left the world: join again"
            )
        if stale := self._detach(slot):  # The client saw the drop before the server did.
            stale.abort()
            self._release_input(slot)
        self._metrics.reconnections.inc()
        return slot

    def _ticket_matches(self, slot: UserSlot, hello: Hello, role: Role) -> bool:
        if slot.role is None:
            return secrets_match(self._keys.sign_ticket(slot.user, role, hello.name), hello.ticket)
        is_alike = (slot.role, slot.name) == (role, hello.name)
        return is_alike and any(secrets_match(each, hello.ticket) for each in slot.tickets)

    def _detach(self, slot: UserSlot) -> Outbox | None:
        """Parts a slot from its connection and its timers, and returns the outbox that it had."""
        if slot.grace_timer:
            slot.grace_timer.cancel()
        for throttle in slot.throttles.values():
            throttle.release()
        outbox, slot.outbox, slot.grace_timer = slot.outbox, None, None
        return outbox

    def _release_input(self, slot: UserSlot) -> None:
        """Stops a dropped user's motion and releases their keys, since their client cannot."""
        if any(slot.move.velocity):
            self.post(slot, Move(_ZERO_VELOCITY, flying=slot.move.flying))
        held = sorted(slot.held_keys)
        for key in held:
            self.post(slot, Key(key, down=False))
        slot.released_keys = set(held) or slot.released_keys

    def _start_grace_timer(self, slot: UserSlot) -> None:
        slot.grace_timer = asyncio.get_running_loop().call_later(GRACE_SECONDS, self.remove, slot)

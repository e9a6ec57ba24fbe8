"""This module remembers the input that holds until it is changed, to send it again after a drop."""

from oris.protocol.intents import Key, Move, Pad
from oris.protocol.limits import MAX_HELD_KEYS
from oris.protocol.messages import Look


class HeldInput:
    """Held input is a user's steering, keys, controller state and point of view."""

    def __init__(self) -> None:
        self.move: Move | None = None
        self.look = Look(None)
        self._pad: Pad | None = None
        self._keys_down: set[str] = set()
        self._keys_down_at_drop: set[str] = set()

    def record(self, message: Move | Key | Pad | Look) -> None:
        match message:
            case Move():
                self.move = message
            case Pad():
                self._pad = message
            case Look():
                self.look = message
            case Key(key, down=False):
                self._keys_down.discard(key)
            case Key(key) if len(self._keys_down) < MAX_HELD_KEYS:
                self._keys_down.add(key)

    def note_drop(self) -> None:
        self._keys_down_at_drop = set(self._keys_down)

    def messages_to_resend(self) -> list[Move | Key | Pad | Look]:
        """Returns the messages that restore this state on a new connection.

        They release the keys that have come up since the drop, since a restarted server does not
        know which were down.
        """
        names = sorted(self._keys_down | self._keys_down_at_drop)
        keys = [Key(name, down=name in self._keys_down) for name in names]
        return [self.look, *keys, *filter(None, [self._pad, self.move])]

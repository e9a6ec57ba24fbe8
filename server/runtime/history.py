"""This module keeps the numbered edits that users made, and what each user has seen of them.

The history is saved with the world. It is no part of the digest, since opening a definition changes
it.
"""

import re
from collections import deque
from collections.abc import Callable

import msgspec
from msgspec import Struct

from oris.protocol.events import HOST
from oris.protocol.roles import Role
from oris.server.interp.check.program import Program, full_name
from oris.server.interp.vm.code import Code, Source
from oris.server.runtime import edit_record
from oris.server.runtime.edit_record import EditRecord, SourceNumbering, StoredEdit
from oris.server.runtime.subsystems import Subsystem

MAX_EDITS = 1000
MAX_CHARACTERS = 4_000_000  # This bounds the total size of the edits kept.
MAX_ABSENT_NAMES = 1000  # What users had seen is remembered for this many who have left.
MAX_FAILED_STARTS = 100
_AS_OF = re.compile(r"^// as of edit ([0-9]{1,18})$", re.MULTILINE)  # It matches `stamp`.


def block_location(code: Code) -> str:
    return f"{code.sites[0].source.name}:{code.sites[0].line}"


class Participant(Struct):
    """A participant is a connected user, with what they have seen of the edits."""

    user: int
    name: str
    role: Role
    # Each definition that they opened or wrote has the number of the latest edit at that time.
    seen: dict[str, int]
    joined_at: int = msgspec.field(default=0, name="arrived")  # It is the last edit's number then.


class StoredHistory(Struct):
    """This record is the edit history in a snapshot."""

    edits: list[StoredEdit]
    count: int
    last_user: int
    people: list[Participant]
    absent: dict[str, dict[str, int]]
    files: list[int]
    failed_starts: dict[str, int] = {}


class EditHistory(Subsystem):
    """The history serves undo, and detects an edit that would overwrite a change unseen."""

    def __init__(self) -> None:
        self.entries: deque[EditRecord] = deque()
        self.count = 0  # This is the last edit's number. `entries` keeps only the latest.
        # The keys are the users' numbers.
        self.participants = {HOST: Participant(HOST, "host", "host", {})}
        self.last_user = 0  # It is the highest number that a user has had.
        # Each user who has left keeps their `seen` here, by name. The latest to leave is last.
        self.absent: dict[str, dict[str, int]] = {}
        self.files: dict[str, Source] = {}  # These are the world's files as last applied, by path.
        self.refused_includes: set[str] = set()  # Refused edits read these files. Not saved.
        # Each `start` block whose flow has failed, as "file:line", has its last failure's cycle.
        self.failed_starts: dict[str, int] = {}
        # These are derived from `entries`, so that no edit has to read them all.
        self._latest: dict[str, EditRecord] = {}  # This edit last changed each definition.
        self._sizes: dict[int, int] = {}  # Each entry has its size as last measured, by number.
        self._total_size = 0
        self._grown: dict[int, EditRecord] = {}  # These must be measured again.
        self.on_join: Callable[[Role], None] = lambda role: None

    def join(self, user: int, name: str, role: Role) -> None:
        seen = dict(self.absent.get(name, {}))
        self.participants[user] = Participant(user, name, role, seen, self.count)
        self.last_user = max(self.last_user, user)
        self.on_join(role)

    def leave(self, user: int) -> None:
        participant = self.participants.pop(user, None)
        if participant is not None and participant.seen:
            self.absent[participant.name] = self.absent.pop(participant.name, {}) | participant.seen
            if len(self.absent) > MAX_ABSENT_NAMES:
                del self.absent[next(iter(self.absent))]

    def participant(self, user: int) -> Participant:
        """Returns a connected user, or a throwaway stand-in for one who has left."""
        return self.participants.get(user) or Participant(user, f"user {user}", "creator", {})

    def entry(self, number: int) -> EditRecord | None:
        return next((each for each in self.entries if each.number == number), None)

    def name_of(self, user: int) -> str:
        """Returns a user's name, even if they have left and only their code remains."""
        authors = (each.author for each in self.entries if each.user == user)
        return next(authors, self.participant(user).name)

    def mark_seen(self, user: int, names: list[str]) -> None:
        self.participant(user).seen.update(dict.fromkeys(names, self.count))

    def mark_opened(self, user: int, name: str, program: Program) -> None:
        """Notes that a user opened a definition, or a class with all its members."""
        members = [*program.functions.get(name, ()), *program.variables.get(name, ())]
        self.mark_seen(user, [name.strip(), *(full_name((name, member)) for member in members)])

    def stamp(self) -> str:
        """Returns the comment that heads source sent to a user, to date it if they resend it."""
        return f"// as of edit {self.count}\n"

    def add(self, entry: EditRecord) -> None:
        self._append(entry)
        self.count = entry.number
        self.mark_seen(entry.user, list(entry.replaced))
        self._measure_grown()
        while len(self.entries) > (MAX_EDITS if self._total_size <= MAX_CHARACTERS else 1):
            self._drop_oldest()

    def note_growth(self, entry: EditRecord) -> None:
        """Has a record measured again at the next edit. Call it whenever one is extended."""
        if entry.number in self._sizes:
            self._grown[entry.number] = entry

    def _append(self, entry: EditRecord) -> None:
        self.entries.append(entry)
        self._latest |= dict.fromkeys(entry.changed, entry)
        self._sizes[entry.number] = 0
        self.note_growth(entry)

    def _measure_grown(self) -> None:
        while self._grown:
            number, entry = self._grown.popitem()
            size = entry.size()
            self._total_size += size - self._sizes[number]
            self._sizes[number] = size

    def _drop_oldest(self) -> None:
        entry = self.entries.popleft()
        self._total_size -= self._sizes.pop(entry.number)
        for name in entry.changed:
            if self._latest.get(name) is entry:
                del self._latest[name]

    def record_failed_start(self, block: Code, cycle: int) -> None:
        place = block_location(block)
        self.failed_starts.pop(place, None)  # It moves to the end, so the oldest is dropped first.
        self.failed_starts[place] = cycle
        if len(self.failed_starts) > MAX_FAILED_STARTS:
            del self.failed_starts[next(iter(self.failed_starts))]

    def is_by(self, entry: EditRecord, user: int) -> bool:
        """Tells whether a user made an edit.

        Each command, such as `oris send`, is a new connection, so an author of the same name who
        has left counts too.
        """
        name = self.participant(user).name
        return entry.user == user or (entry.author == name and entry.user not in self.participants)

    def is_own(self, entry: EditRecord, user: int) -> bool:
        """Tells whether an edit is the user's to undo, which is wider than `is_by`.

        A user may reconnect while the old connection lingers, or send a command beside an open
        window. But a namesake who was already here when the edit was made is another person.
        """
        participant = self.participant(user)
        came_back = entry.author == participant.name and entry.number <= participant.joined_at
        return self.is_by(entry, user) or (came_back and entry.user != HOST)

    def stamp_of(self, text: str) -> int | None:
        """Returns the oldest edit number among a text's stamps, or None if it has none.

        A number that this world has yet to reach is from another world, and is ignored.
        """
        return min((n for n in map(int, _AS_OF.findall(text)) if n <= self.count), default=None)

    def unseen_changes(
        self, user: int, names: list[str], stamp: int | None
    ) -> dict[str, EditRecord]:
        """Returns others' edits to these definitions since the user opened them, if they did."""
        seen = self.participant(user).seen
        latest = {name: self._latest[name] for name in names if name in self._latest}

        def opened_at(name: str) -> int:
            return max((n for n in (seen.get(name), stamp) if n is not None), default=self.count)

        return {
            name: entry
            for name, entry in latest.items()
            if entry.number > opened_at(name) and not self.is_by(entry, user)
        }

    def save(self, number: SourceNumbering) -> StoredHistory:
        return StoredHistory(
            edits=[edit_record.save_edit(entry, number) for entry in self.entries],
            count=self.count,
            last_user=self.last_user,
            people=list(self.participants.values()),
            absent=self.absent,
            files=[*map(number, self.files.values())],
            failed_starts=self.failed_starts,
        )

    def restore(self, stored: StoredHistory, sources: list[Source]) -> None:
        for edit in stored.edits:
            self._append(edit_record.restore_edit(edit, sources))
        self.count, self.last_user = stored.count, stored.last_user
        self.participants = {each.user: each for each in stored.people}
        self.absent = stored.absent
        self.files = {sources[number].path: sources[number] for number in stored.files}
        self.failed_starts = stored.failed_starts

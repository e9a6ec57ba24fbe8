"""The numbered edits that users made, and what each user has seen of them.

It is saved with the world, but is no part of its digest: looking things up changes it.
"""

import re
from collections import deque
from dataclasses import dataclass, field

from msgspec import Struct

from oris.protocol.events import HOST
from oris.protocol.roles import Role
from oris.server.interp.check.program import Program, full_name
from oris.server.interp.vm.code import Code, Source
from oris.server.runtime.edit_record import (
    EditRecord,
    SourceNumbering,
    StoredEdit,
    restore_edit,
    save_edit,
)
from oris.server.runtime.subsystems import Subsystem

MAX_EDITS = 1000
MAX_CHARACTERS = 4_000_000  # Of the edits kept.
MAX_ABSENT_NAMES = 1000
MAX_FAILED_STARTS = 100
_AS_OF = re.compile(r"^// as of edit ([0-9]{1,18})$", re.MULTILINE)


def block_location(code: Code) -> str:
    return f"{code.sites[0].source.name}:{code.sites[0].line}"


@dataclass
class Participant:
    name: str
    role: Role
    # For each definition that they opened or wrote, the number of the latest edit at that time.
    seen: dict[str, int] = field(default_factory=dict)
    joined_at: int = 0  # The number of the latest edit when they joined.


class StoredParticipant(Struct):
    user: int
    name: str
    role: Role
    seen: dict[str, int]
    arrived: int = 0


class StoredHistory(Struct):
    edits: list[StoredEdit]
    count: int
    last_user: int
    people: list[StoredParticipant]
    absent: dict[str, dict[str, int]]
    files: list[int]
    failed_starts: dict[str, int] = {}


class EditHistory(Subsystem):
    def __init__(self) -> None:
        self.entries: deque[EditRecord] = deque()
        self.count = 0
        self.participants = {
            HOST: Participant("host", "host")
        }  # Those who are here, by user number.
        self.last_user = 0
        self.absent: dict[str, dict[str, int]] = {}  # What a name had seen when it left.
        self.files: dict[str, Source] = {}  # The world's own, as last applied, by path.
        self.refused_includes: set[str] = set()  # By edits that were refused. Not saved.
        # Where each `start` block is written whose flow has failed, and the last cycle of that.
        self.failed_starts: dict[str, int] = {}

    def join(self, user: int, name: str, role: Role) -> None:
        self.participants[user] = Participant(
            name, role, dict(self.absent.get(name, {})), self.count
        )
        self.last_user = max(self.last_user, user)

    def leave(self, user: int) -> None:
        person = self.participants.pop(user, None)
        if person is not None and person.seen:
            self.absent[person.name] = self.absent.pop(person.name, {}) | person.seen
            if len(self.absent) > MAX_ABSENT_NAMES:
                del self.absent[next(iter(self.absent))]

    def participant(self, user: int) -> Participant:
        return self.participants.get(user) or Participant(f"user {user}", "creator")

    def entry(self, number: int) -> EditRecord | None:
        return next((each for each in self.entries if each.number == number), None)

    def name_of(self, user: int) -> str:
        """Their code may outlast their visit."""
        return next(
            (each.author for each in self.entries if each.user == user), self.participant(user).name
        )

    def mark_seen(self, user: int, titles: list[str]) -> None:
        self.participant(user).seen.update(dict.fromkeys(titles, self.count))

    def mark_opened(self, user: int, name: str, program: Program) -> None:
        """To open a class is to open each of its members."""
        members = [*program.functions.get(name, ()), *program.variables.get(name, ())]
        self.mark_seen(user, [name.strip(), *(full_name((name, member)) for member in members)])

    def stamp(self) -> str:
        """Heads a text that is given out, so that it still tells its age when it comes back."""
        return f"// as of edit {self.count}\n"

    def add(self, entry: EditRecord) -> None:
        self.entries.append(entry)
        self.count = entry.number
        self.mark_seen(entry.user, list(entry.replaced))
        size = sum(each.size() for each in self.entries)
        while len(self.entries) > MAX_EDITS or (size > MAX_CHARACTERS and len(self.entries) > 1):
            size -= self.entries.popleft().size()

    def record_failed_start(self, block: Code, cycle: int) -> None:
        place = block_location(block)
        self.failed_starts.pop(place, None)
        self.failed_starts[place] = cycle
        if len(self.failed_starts) > MAX_FAILED_STARTS:
            del self.failed_starts[next(iter(self.failed_starts))]

    def is_by(self, entry: EditRecord, user: int) -> bool:
        """Each command is a new connection, so a name that has left counts as the same person."""
        same_name = (
            entry.author == self.participant(user).name and entry.user not in self.participants
        )
        return entry.user == user or same_name

    def is_own(self, entry: EditRecord, user: int) -> bool:
        """One may come back while one's old connection lingers, or send a command beside a window.

        A namesake who was already here when the edit was made is another person.
        """
        person = self.participant(user)
        came_back = entry.author == person.name and entry.number <= person.joined_at
        return self.is_by(entry, user) or (came_back and entry.user != HOST)

    def stamp_of(self, text: str) -> int | None:
        """The edit as of which it was given out. One that is yet to come is another world's."""
        return min((n for n in map(int, _AS_OF.findall(text)) if n <= self.count), default=None)

    def unseen_changes(
        self, user: int, titles: list[str], stamp: int | None
    ) -> dict[str, EditRecord]:
        """Others' changes to these definitions since this user opened them, if they ever did."""
        seen, wanted = self.participant(user).seen, set(titles)
        latest = {name: each for each in self.entries for name in each.changed if name in wanted}

        def opened_at(name: str) -> int:
            return max(
                (each for each in (seen.get(name), stamp) if each is not None), default=self.count
            )

        return {
            name: entry
            for name, entry in latest.items()
            if entry.number > opened_at(name) and not self.is_by(entry, user)
        }

    def save(self, number: SourceNumbering) -> StoredHistory:
        return StoredHistory(
            edits=[save_edit(entry, number) for entry in self.entries],
            count=self.count,
            last_user=self.last_user,
            people=[
                StoredParticipant(user, each.name, each.role, each.seen, each.joined_at)
                for user, each in self.participants.items()
            ],
            absent=self.absent,
            files=[*map(number, self.files.values())],
            failed_starts=self.failed_starts,
        )

    def restore(self, stored: StoredHistory, sources: list[Source]) -> None:
        self.entries.extend(restore_edit(edit, sources) for edit in stored.edits)
        self.count, self.last_user = stored.count, stored.last_user
        self.participants = {
            each.user: Participant(each.name, each.role, each.seen, each.arrived)
            for each in stored.people
        }
        self.absent = stored.absent
        self.files = {sources[number].path: sources[number] for number in stored.files}
        self.failed_starts = stored.failed_starts

"""This module queues the events that leave a world, and rate-limits them on a server."""

from collections import Counter
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from oris.protocol.events import HOST, Event, Failure, Notice, Output, Plotted, Rejection, Speech
from oris.protocol.plots import Curve, PlotHistory
from oris.server.runtime.environment import Environment
from oris.server.runtime.print_buffer import PrintBuffer
from oris.server.runtime.subsystems import Subsystem

_MAX_MESSAGES_PER_STACK = 3  # Further errors on the same stack are counted with the last of these.
_MAX_DELAYS = 15  # A recurring failure is held back for this many updates, to count its repeats.

# These limits apply on a server. An update is one call of `EventQueue.take`.
OUTPUT_BURST = 1 << 20  # An author's code may print this many characters at once.
OUTPUT_PER_CYCLE = 4 << 10  # Its allowance refills at this rate.
EVENTS_PER_UPDATE: dict[type, int] = {Speech: 200, Plotted: 5000, Rejection: 20, Failure: 50}
QUIET_CYCLES = 150  # An error or a kind of notice is repeated no sooner than this.


class _FailureGroup:
    """A group holds the unreported failures that have the same stack."""

    def __init__(self, audiences: tuple[int, ...], stack: Hashable) -> None:
        self.audiences = audiences
        self.key = audiences, stack
        self._failures: dict[str, Failure] = {}  # It keeps the first of each wording.
        self._counts: Counter[str] = Counter()
        self._has_grown = False
        self._delays = 0

    def add(self, failure: Failure) -> None:
        wording = failure.message.replace(failure.owner, "")  # The object's name is left out.
        if wording not in self._failures and len(self._failures) == _MAX_MESSAGES_PER_STACK:
            wording = next(reversed(self._failures))  # It counts as the last wording that fitted.
        self._failures.setdefault(wording, failure)
        self._counts[wording] += 1
        self._has_grown = True

    def should_wait(self, more_may_fail: bool) -> bool:
        """Tells whether to hold the group back for one more update, and counts that delay."""
        has_grown, self._has_grown = self._has_grown, False
        self._delays += 1
        return more_may_fail and has_grown and self._delays < _MAX_DELAYS

    def reports(self) -> list[tuple[int, Event]]:
        counted = [replace(each, count=self._counts[key]) for key, each in self._failures.items()]
        return [(audience, failure) for failure in counted for audience in self.audiences]


class EventQueue(Subsystem):
    """The queue holds output, speech, plots and failures until the caller takes them.

    No program can read it, so dropping or merging events cannot change a world's course.

    An audience is a user's number, or `EVERYONE`. Printed text waits as a list of pieces, with its
    author for an audience, and is joined into one `Output` when it is taken.
    """

    def __init__(self, env: Environment) -> None:
        self._buffer = PrintBuffer(env, self)
        self.is_limited = False  # A server sets this, to apply the rate limits.
        self.is_urgent = False  # It holds more than printed text and plotted points.
        # Snapshots keep the points plotted so far, outside the digest.
        self.plots = PlotHistory()
        self._cycle = 0  # The events were last taken in this cycle.
        self._events: list[tuple[int, Event | list[str] | _FailureGroup]] = []
        self._failures: dict[object, _FailureGroup] = {}
        self._sent: Counter[type] = Counter()  # It counts each class of event since then.
        self._printed: dict[int, int] = {}  # Each author has used this much of `OUTPUT_BURST`.
        self._quiet_until: dict[object, int] = {}  # No notice or failure repeats before its cycle.

    def send(self, audience: int, event: Event) -> None:
        self.take_printed()
        if self._is_within_limit(type(event)):
            self._events.append((audience, event))
            self.is_urgent |= not isinstance(event, Plotted)

    def _is_within_limit(self, kind: type) -> bool:
        self._sent[kind] += 1
        limit = EVENTS_PER_UPDATE.get(kind)
        if not self.is_limited or limit is None or self._sent[kind] <= limit:
            return True
        text = f"more than {limit} {kind.__name__} events in one update are dropped"
        self.notify(HOST, kind, text)
        return False

    def notify(self, user: int, topic: object, text: str, also: Iterable[int] = ()) -> None:
        """Sends a notice to a user and the host, unless one with the same `topic` went lately."""
        self.take_printed()
        if self._quiet_until.get((user, topic), 0) <= self._cycle:
            self._quiet_until[user, topic] = self._cycle + QUIET_CYCLES
            self._events += [(audience, Notice(text)) for audience in {user, HOST, *also}]
            self.is_urgent = True

    def write(self, author: int, text: str) -> None:
        """Queues printed text, joined to the event before if that is the same author's output."""
        self.take_printed()
        if self.is_limited:
            printed = self._printed.get(author, 0) + len(text)
            if printed > OUTPUT_BURST:
                self._printed[author] = OUTPUT_BURST
                limit = f"{OUTPUT_BURST:,} characters, and {OUTPUT_PER_CYCLE:,} more each cycle"
                self.notify(author, Output, f"output is being dropped: code may print {limit}")
                return
            self._printed[author] = printed
        last_author, last = self._events[-1] if self._events else (None, None)
        if last_author == author and isinstance(last, list):
            last.append(text)
        else:
            self._events.append((author, [text]))

    def take_printed(self) -> None:
        """Queues what waits in the print buffer, which is older than any event still to come."""
        for text in self._buffer.take(OUTPUT_BURST - self._printed.get(HOST, 0)):
            self.write(HOST, text)

    def send_failure(self, audiences: tuple[int, ...], failure: Failure) -> None:
        """Queues a failure. Those that differ only in their object become one, with a count."""
        self.take_printed()
        key = audiences, failure.stack
        if key not in self._failures:
            if not self._is_within_limit(Failure):
                return
            self._failures[key] = _FailureGroup(*key)
            self._events.append((HOST, self._failures[key]))
        self._failures[key].add(failure)
        self.is_urgent = True

    def forget_failures(self) -> None:
        self._failures.clear()
        self.forget_repeats()

    def forget_repeats(self) -> None:
        """Ends all quiet periods, so that an edit's author hears at once if an error remains."""
        self._quiet_until.clear()

    def take(self, cycle: int, more_may_fail: bool) -> list[tuple[int, Event]]:
        """Removes and returns the events, each with its audience.

        With `more_may_fail`, a failure that is still recurring is held back.
        """
        self.take_printed()
        allowed = OUTPUT_PER_CYCLE * max(cycle - self._cycle, 1)
        self._printed = {author: n - allowed for author, n in self._printed.items() if n > allowed}
        self._quiet_until = {key: end for key, end in self._quiet_until.items() if end > cycle}
        self._cycle = cycle
        self._sent.clear()
        gathered, self._events = self._events, []
        events: list[tuple[int, Event]] = []
        for audience, event in gathered:
            if isinstance(event, Plotted):
                self.plots.add(event.chart, event.series, [(event.clock, event.value)])
            if not isinstance(event, _FailureGroup):
                whole = Output("".join(event)) if isinstance(event, list) else event
                events.append((audience, whole))
            elif event.should_wait(more_may_fail) or event.key in self._quiet_until:
                self._events.append((audience, event))
            elif self._failures.pop(event.key, None):  # `forget_failures` may have dropped it.
                events += event.reports()
                if self.is_limited:
                    self._quiet_until[event.key] = cycle + QUIET_CYCLES
        self.is_urgent = bool(self._events)
        return events

    def save(self) -> list[Curve]:
        return list(self.plots.curves())

    def restore(self, curves: list[Curve]) -> None:
        self.plots.extend(curves)

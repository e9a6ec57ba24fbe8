"""A world's regions, each in a Ray actor.

Each region's last snapshot and the steps since then are kept here, where no node's loss can take
them. A region that is lost plays them again in a new actor, and what it sends meanwhile is dropped,
since the others have had it.
"""

import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias

from oris.cluster.connection import ActorLostError, get_result
from oris.cluster.provisioning import PluginBundle
from oris.cluster.region_actor import FileRequest, FilesRead, JournalEntry, RegionActor
from oris.common.errors import OrisError
from oris.server.regions.calls import RegionCall, RegionSpec, RegionStep, Save
from oris.server.regions.region import ReadFile
from oris.system.external import SLOWEST_INSTRUCTION_NS

# Yields calls on an actor, is sent their answers, and gives a result.
Exchange: TypeAlias = Generator[Any, Any, Any]

MAX_ATTEMPTS = 8  # At one call. A node that has just died is still tried for some seconds.
SNAPSHOT_SECONDS = 5.0  # Of work between two, at the least.
SNAPSHOT_SHARE = 0.05  # Of the time, at the most.
MAX_JOURNAL_BYTES = 256 << 20
_MIN_WAIT_SECONDS = 0.005


class RayWorkers:
    """A `Workers`."""

    def __init__(
        self,
        ray: Any,
        bundle: PluginBundle,
        specs: list[RegionSpec],
        read: ReadFile,
        tell: Callable[[str], None],
    ) -> None:
        self._ray, self._plugins, self._read, self._tell = ray, bundle, read, tell
        self._actors = ray.remote(num_cpus=0)(RegionActor)  # No sweep can keep a region waiting.
        self._slots = [_RegionSlot(spec) for spec in specs]
        self._pending: dict[Any, tuple[int, Exchange]] = {}
        self._results: list[Any] = []
        self._failure = ""
        self._began = 0.0
        self._worked = self._saving = 0.0  # Seconds since the last snapshot, and spent on it.

    def start(self, calls: Sequence[RegionCall | None]) -> None:
        self._require_healthy()
        is_due = self._worked > max(SNAPSHOT_SECONDS, self._saving / SNAPSHOT_SHARE)
        # All at once, since each would hold up the others.
        saves = is_due or any(slot.journal_bytes > MAX_JOURNAL_BYTES for slot in self._slots)
        self._results, self._began = [None] * len(calls), time.monotonic()
        for index, (slot, call) in enumerate(zip(self._slots, calls, strict=True)):
            if call is not None:
                self._resume(
                    index, self._exchange(slot, call, saves and isinstance(call, RegionStep)), None
                )

    def gather(self, fuel: int) -> list[Any] | None:
        self._require_healthy()
        seconds = max(_MIN_WAIT_SECONDS, fuel * SLOWEST_INSTRUCTION_NS / 1e9)
        while self._pending:
            ready, _ = self._ray.wait([*self._pending], timeout=seconds)
            if not ready:
                return None
            self._resume(*self._pending.pop(ready[0]), ready[0])
        self._worked += max(0.0, time.monotonic() - self._began)
        return self._results

    def close(self) -> None:
        for slot in self._slots:
            self._kill_actor(slot)

    def _require_healthy(self) -> None:
        """A failure leaves calls under way, whose answers must not be taken for later ones."""
        if self._failure:
            raise OrisError(self._failure)

    def _resume(self, index: int, exchange: Exchange, answered: Any) -> None:
        try:
            try:
                answer = None if answered is None else get_result(self._ray, answered)
            except ActorLostError as loss:
                awaited = exchange.throw(loss)
            else:
                awaited = exchange.send(answer)
        except StopIteration as end:
            self._results[index] = end.value
        except BaseException as error:
            self._failure = str(error) or "the regions were interrupted"
            raise
        else:
            self._pending[awaited] = index, exchange

    def _exchange(self, slot: "_RegionSlot", call: RegionCall, saves_first: bool) -> Exchange:
        if saves_first:
            yield from self._exchange(slot, Save(), False)
        began = time.monotonic()
        for _ in range(MAX_ATTEMPTS):
            try:
                if slot.actor is None:
                    yield from self._start_actor(slot)
                loans: FilesRead = {}
                result = yield from self._serve_files(slot, slot.actor.call.remote(call), loans)
                break
            except ActorLostError:
                self._kill_actor(slot)
                if not slot.is_lost:
                    self._tell(f"region {slot.spec.index} was lost, and is being brought back")
                slot.is_lost = True
        else:
            raise OrisError(f"region {slot.spec.index} was lost {MAX_ATTEMPTS} times in a row")
        slot.is_lost = False
        if isinstance(call, RegionStep):
            slot.record(JournalEntry(call, loans))
        elif isinstance(call, Save):
            slot.spec, slot.journal, slot.journal_bytes = result, [], 0
            self._began = time.monotonic()
            self._worked, self._saving = 0.0, self._began - began
        return result

    def _start_actor(self, slot: "_RegionSlot") -> Exchange:
        slot.node = self._emptiest_node()
        place = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        actors = self._actors.options(scheduling_strategy=place(slot.node, soft=False))
        slot.actor = actors.remote(self._plugins)
        (yield slot.actor.fittings.remote()).require_matching()
        yield from self._serve_files(slot, slot.actor.restore.remote(slot.spec, slot.journal), {})

    def _serve_files(self, slot: "_RegionSlot", awaited: Any, loans: FilesRead) -> Exchange:
        while isinstance(answer := (yield awaited), FileRequest):
            loans[answer.name] = self._read(answer.name)
            awaited = slot.actor.lend.remote(loans[answer.name])
        return answer

    def _emptiest_node(self) -> str:
        nodes = (each for each in self._ray.nodes() if each["Alive"])
        cores = {each["NodeID"]: each["Resources"].get("CPU", 0) for each in nodes}
        if not any(cores.values()):
            raise OrisError("no node of the cluster offers a core")
        housed = Counter(slot.node for slot in self._slots if slot.actor is not None)
        node: str = min(filter(cores.get, cores), key=lambda id: (housed[id] + 1) / cores[id])
        return node

    def _kill_actor(self, slot: "_RegionSlot") -> None:
        if slot.actor is not None:
            self._ray.kill(slot.actor)
        slot.actor = None


class _RegionSlot:
    """One region's place in the crew, which outlasts any actor."""

    def __init__(self, spec: RegionSpec) -> None:
        self.spec = spec
        self.journal: list[JournalEntry] = []
        self.journal_bytes = 0
        self.actor: Any = None
        self.node = ""
        self.is_lost = False

    def record(self, entry: JournalEntry) -> None:
        self.journal.append(entry)
        self.journal_bytes += sum(map(len, (*entry.step.packets, *entry.files.values())))

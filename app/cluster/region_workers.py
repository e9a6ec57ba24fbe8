"""This module runs each of a world's regions in a Ray actor, with checkpoint and replay.

The caller keeps each region's last snapshot and a journal of its steps since, where no node's loss
can take them. A lost region replays them in a new actor. What it sends during the replay is
dropped, since the other regions have had it.
"""

import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from oris.cluster.connection import ActorLostError, get_result
from oris.cluster.provisioning import PluginBundle
from oris.cluster.region_actor import FileRequest, FilesRead, JournalEntry, RegionActor
from oris.common.errors import OrisError
from oris.server.regions.calls import RegionCall, RegionSpec, RegionStep, Save
from oris.server.regions.region import ReadFile
from oris.server.runtime.background_jobs import Work
from oris.system.external import SLOWEST_INSTRUCTION_NS

# An exchange is a coroutine. It yields each call that it makes on an actor, and is sent the result.
Exchange: TypeAlias = Generator[Any, Any, Any]

MAX_ATTEMPTS = 8  # This is for one call. Ray lists a dead node as alive for some seconds.
SNAPSHOT_SECONDS = 5.0  # Regions work for at least this long between two snapshots.
MAX_SNAPSHOT_SHARE = 0.05  # Snapshots take at most this fraction of the time.
MAX_JOURNAL_BYTES = 256 << 20  # A longer journal makes a snapshot due at once.
_MIN_WAIT_SECONDS = 0.005


@dataclass
class _RegionSlot:
    """A slot has all that is needed to restore one region, and outlasts any of its actors."""

    spec: RegionSpec  # This has the region's last snapshot.
    journal: list[JournalEntry] = field(default_factory=list)
    journal_bytes: int = 0
    actor: Any = None
    node: str = ""  # This is Ray's id of the actor's node.


class RayWorkers:
    """These `Workers` run one actor for each region, and replace any that is lost."""

    def __init__(
        self,
        ray: Any,
        bundle: PluginBundle,
        specs: list[RegionSpec],
        read: ReadFile,
        tell: Callable[[str], None],
    ) -> None:
        self._ray, self._bundle, self._read, self._tell = ray, bundle, read, tell
        # A region reserves no core, so that no sweep can keep it waiting for one.
        self._actor_class = ray.remote(num_cpus=0)(RegionActor)
        self._slots = [_RegionSlot(spec) for spec in specs]
        self._failure = ""  # Once a call has failed, every later one raises this.
        self._began = 0.0  # The current `run` began, or last ended a snapshot, at this time.
        self._work_seconds = 0.0  # The regions have worked this long since the last snapshot.
        self._snapshot_seconds = 0.0  # The last snapshot took this long.

    def run(self, calls: Sequence[RegionCall | None], fuel: int) -> Work[list[Any]]:
        """Makes each region's call, all at once, and returns the results. None skips a region.

        While it waits, it yields as often as running `fuel` micro-instructions here would.
        """
        if self._failure:  # A call that failed may have left its actor waiting for a file.
            raise OrisError(self._failure)
        seconds = max(_MIN_WAIT_SECONDS, fuel * SLOWEST_INSTRUCTION_NS / 1e9)
        # All regions save in the same step, since each would otherwise hold up the others.
        saves, self._began = self._is_snapshot_due(), time.monotonic()
        results: list[Any] = [None] * len(calls)
        pending: dict[Any, tuple[int, Exchange]] = {}  # By the call that each awaits.

        def resume(index: int, exchange: Exchange, finished: Any) -> None:
            try:
                pending[self._next_call(exchange, finished)] = index, exchange
            except StopIteration as end:
                results[index] = end.value
            except BaseException as error:
                self._failure = str(error) or "the regions were interrupted"
                raise

        for index, (slot, call) in enumerate(zip(self._slots, calls, strict=True)):
            if call is not None:
                exchange = self._exchange(slot, call, saves and isinstance(call, RegionStep))
                resume(index, exchange, None)
        while pending:
            ready, _ = self._ray.wait([*pending], timeout=seconds)
            if ready:
                resume(*pending.pop(ready[0]), ready[0])
            else:
                yield
        self._work_seconds += max(0.0, time.monotonic() - self._began)
        return results

    def close(self) -> None:
        for slot in self._slots:
            self._kill_actor(slot)

    def _is_snapshot_due(self) -> bool:
        interval = max(SNAPSHOT_SECONDS, self._snapshot_seconds / MAX_SNAPSHOT_SHARE)
        longest_journal = max(slot.journal_bytes for slot in self._slots)
        return self._work_seconds > interval or longest_journal > MAX_JOURNAL_BYTES

    def _next_call(self, exchange: Exchange, finished: Any) -> Any:
        """Gives an exchange the result of its finished call, if any, and returns its next call."""
        try:
            answer = None if finished is None else get_result(self._ray, finished)
        except ActorLostError as loss:
            return exchange.throw(loss)
        return exchange.send(answer)

    def _exchange(self, slot: _RegionSlot, call: RegionCall, saves_first: bool) -> Exchange:
        """Makes one call on a region, and restores the region in a new actor as often as needed."""
        if saves_first:
            yield from self._exchange(slot, Save(), False)
        for attempt in range(MAX_ATTEMPTS):
            try:
                if slot.actor is None:
                    yield from self._start_actor(slot)
                began, files = time.monotonic(), FilesRead()
                result = yield from self._serve_files(slot, slot.actor.call.remote(call), files)
                break
            except ActorLostError:
                self._kill_actor(slot)
                if attempt == 0:
                    self._tell(f"region {slot.spec.index} was lost, and is being brought back")
        else:
            raise OrisError(f"region {slot.spec.index} was lost {MAX_ATTEMPTS} times in a row")
        if isinstance(call, RegionStep):
            slot.journal.append(JournalEntry(call, files))
            slot.journal_bytes += sum(map(len, (*call.packets, *files.values())))
        elif isinstance(call, Save):
            slot.spec, slot.journal, slot.journal_bytes = result, [], 0
            self._began = time.monotonic()
            self._work_seconds, self._snapshot_seconds = 0.0, self._began - began
        return result

    def _start_actor(self, slot: _RegionSlot) -> Exchange:
        slot.node = self._least_loaded_node()
        affinity = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        actor_class = self._actor_class.options(scheduling_strategy=affinity(slot.node, soft=False))
        slot.actor = actor_class.remote(self._bundle)
        (yield slot.actor.set_up.remote()).require_matching()
        yield from self._serve_files(slot, slot.actor.restore.remote(slot.spec, slot.journal), {})

    def _serve_files(self, slot: _RegionSlot, awaited: Any, files: FilesRead) -> Exchange:
        """Awaits a call, sends the actor each file that it asks for, and records it in `files`."""
        while isinstance(answer := (yield awaited), FileRequest):
            files[answer.name] = self._read(answer.name)
            awaited = slot.actor.send_file.remote(files[answer.name])
        return answer

    def _least_loaded_node(self) -> str:
        """Returns the live node that would have the fewest regions for its cores."""
        nodes = (each for each in self._ray.nodes() if each["Alive"])
        cores = {each["NodeID"]: each["Resources"].get("CPU", 0) for each in nodes}
        if not any(cores.values()):
            raise OrisError("no node of the cluster offers a core")
        placed = Counter(slot.node for slot in self._slots if slot.actor is not None)
        node: str = min(filter(cores.get, cores), key=lambda id: (placed[id] + 1) / cores[id])
        return node

    def _kill_actor(self, slot: _RegionSlot) -> None:
        if slot.actor is not None:
            self._ray.kill(slot.actor)
        slot.actor = None

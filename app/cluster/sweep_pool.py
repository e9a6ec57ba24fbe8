"""This module runs a sweep's jobs on a Ray cluster, and retries each that is lost."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from oris.cluster.connection import ActorLostError, get_result
from oris.cluster.provisioning import NodeEnvironment, PluginBundle
from oris.cluster.sweep_actor import JobRequest, SweepActor
from oris.common.errors import OrisError
from oris.common.hashes import hash_of
from oris.sweeps.grid import SweepJob
from oris.sweeps.inputs import hash_file, relative_name
from oris.sweeps.jobs import Experiment, JobOutcome, TimeLimit, load_job
from oris.system.external import SystemSource

MAX_ATTEMPTS = 3  # A run that loses its process this often is taken to be the cause.
_TICK_SECONDS = 0.5  # One wait for the actors lasts at most this long.
_RECOUNT_SECONDS = 2.0  # The cluster's cores are counted this often.
_NOTICE_SECONDS = 30.0  # The user is told if no job has had a core for this long.


class RayPool:
    """This `JobRunner` keeps `size` actors, or with None one for each core that the cluster has."""

    def __init__(
        self, ray: Any, bundle: PluginBundle, size: int | None, tell: Callable[[str], None]
    ) -> None:
        self._ray, self._bundle, self._size, self._tell = ray, bundle, size, tell

    def __call__(
        self, experiment: Experiment, jobs: Iterable[SweepJob], limit: TimeLimit
    ) -> Generator[list[JobOutcome], None, None]:
        session = _SweepSession(self._ray, self._bundle, experiment, limit)
        waiting = iter(jobs)
        size, counted_at, busy_at = 1, -_RECOUNT_SECONDS, time.monotonic()
        try:
            while True:
                now = time.monotonic()
                if now - counted_at >= _RECOUNT_SECONDS:
                    cores = int(self._ray.cluster_resources().get("CPU", 0))
                    size, counted_at = self._size or max(1, cores), now
                session.queue += map(_Run, islice(waiting, max(0, size - len(session.queue))))
                if not (session.queue or session.is_busy):
                    return
                if session.is_busy:
                    busy_at = now
                elif now - busy_at > _NOTICE_SECONDS:
                    self._tell("waiting for a free core in the cluster")
                    busy_at = float("inf")  # This keeps the notice from coming again.
                yield session.work(size)
        finally:
            session.close()


@dataclass
class _Run:
    """A run is one attempt at a job, with the files that the caller has read for it."""

    job: SweepJob
    attempts: int = 0  # This counts the job's attempts so far.
    inputs: dict[tuple[str, str], None] = field(default_factory=dict)  # A set of (name, hash).
    external: SystemSource = field(default_factory=lambda: SystemSource(None))


class _SweepSession:
    """A session has the actors of one sweep. Each has one call under way, or is idle."""

    def __init__(
        self, ray: Any, bundle: PluginBundle, experiment: Experiment, limit: TimeLimit
    ) -> None:
        self.queue: deque[_Run] = deque()
        self._ray, self._bundle, self._experiment, self._limit = ray, bundle, experiment, limit
        self._new_actor = ray.remote(num_cpus=1)(SweepActor).remote
        # Each call under way has its actor and its run. With no run, the actor is starting.
        self._calls: dict[Any, tuple[Any, _Run | None]] = {}
        self._idle: list[Any] = []
        self._outcomes: list[JobOutcome] = []
        self._failed_starts = 0  # This many actors have died starting since any last answered.
        self._folder = experiment.folder()
        self._plugin_inputs = {
            (relative_name(self._folder, Path(name)), hash_of(contents))
            for name, contents in bundle.plugins
            if contents is not None
        }

    @property
    def is_busy(self) -> bool:
        return any(run for _, run in self._calls.values())

    def work(self, size: int) -> list[JobOutcome]:
        """Hands out runs to at most `size` actors, waits briefly, and returns new outcomes."""
        while self._idle and self.queue:
            self._start_run(self.queue.popleft())
        # Any actor that is still idle has no run left. It would hold a core, and if it died
        # unnoticed, it would cost a retried run an attempt.
        while self._idle:
            self._ray.kill(self._idle.pop())
        # The sweep gives up once actors have died `MAX_ATTEMPTS` times for each waiting run.
        if self._failed_starts >= MAX_ATTEMPTS * len(self.queue) > 0 and not self.is_busy:
            raise OrisError("the cluster's workers keep dying as they start: see the nodes' logs")
        starting = sum(run is None for _, run in self._calls.values())
        for _ in range(min(size - len(self._calls), len(self.queue) - starting)):
            actor = self._new_actor(self._bundle)
            self._calls[actor.set_up.remote()] = actor, None
        if calls := [*self._calls]:
            self._ray.wait(calls, timeout=_TICK_SECONDS)
            for call in self._ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
                self._handle_result(call)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def close(self) -> None:
        for actor in (*self._idle, *(actor for actor, _ in self._calls.values())):
            self._ray.kill(actor)

    def _start_run(self, run: _Run) -> None:
        try:
            spec, run.external = load_job(
                self._experiment, run.job, lambda name, seen: run.inputs.setdefault((name, seen))
            )
        except OrisError as error:
            self._finish(run, JobOutcome.refused(run.job.number, error))
            return
        request = JobRequest(run.job.number, spec, self._experiment.cycles, self._limit)
        actor = self._idle.pop()
        run.attempts += 1
        self._calls[actor.start_job.remote(request)] = actor, run

    def _handle_result(self, call: Any) -> None:
        """Handles an actor's answer: its environment, a needed file's name, or an outcome."""
        actor, run = self._calls.pop(call)
        try:
            answer = get_result(self._ray, call)
        except ActorLostError as loss:
            self._ray.kill(actor)
            if run:
                self._finish(run, JobOutcome(run.job.number, "crashed", str(loss)))
            else:
                self._failed_starts += 1
            return
        self._failed_starts = 0
        if isinstance(answer, NodeEnvironment):
            for name in (relative_name(self._folder, path) for path in answer.require_matching()):
                self._plugin_inputs.add((name, hash_file(self._folder, name)))
        elif run and isinstance(answer, str):
            self._calls[actor.send_file.remote(answer, run.external.read(answer))] = actor, run
            return
        elif run:
            self._finish(run, answer)
        self._idle.append(actor)

    def _finish(self, run: _Run, outcome: JobOutcome) -> None:
        """Keeps a run's outcome, with the files that it read, or queues a crashed run again."""
        if outcome.status == "crashed" and run.attempts < MAX_ATTEMPTS:
            self.queue.appendleft(_Run(run.job, run.attempts))
        else:
            inputs = [*run.inputs, *outcome.inputs, *sorted(self._plugin_inputs)]
            self._outcomes.append(replace(outcome, inputs=inputs))

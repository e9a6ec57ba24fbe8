"""The real server, world, store and clients, under seeded delays, drops and crashes.

Set ORIS_SEEDS to try more seeds.
"""

import asyncio
import itertools
import os
import random
import shutil
from collections import Counter
from contextlib import AsyncExitStack, suppress

import numpy as np
import pytest

from oris import natives
from oris.client import OutcomeUnknown, connect
from oris.protocol.errors import Denied
from oris.protocol.events import HOST, Answer
from oris.protocol.intents import Submit
from oris.server.net import Server, interest
from oris.server.net.slots import GRACE_SECONDS
from oris.server.store import JournalPlayer, PersistentWorld, StateFolder
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.world import SingleWorld
from oris.system.external import SystemSource
from tests.end_to_end.virtual_loop import VirtualLoop

PROGRAM = """
int[] ledger;
class Ant : Object2d {
  void new(void) { setLocation(random(-600.0, 600.0), random(-200.0, 200.0), 0.0); }
  void main(void) {
    if (random() < 0.05) setVelocity(vec2(random(-30.0, 30.0), random(-30.0, 30.0)));
    if (random() < 0.005) { new Ant; delete this; }
  }
}
class Queen : Object2d { }
execute { new Queen; for (int i = 0; i < 24; i++) new Ant; }
"""
STORM_SECONDS = 5


class CrashingServer:
    """Runs a server on a folder. A crash keeps only what had been written there."""

    def __init__(self, root):
        self._folders = (StateFolder(root / str(life)) for life in itertools.count())
        self._outside = SystemSource(root)
        self.failures = []

    async def start(self):
        world = SingleWorld.from_spec(WorldSpec(), self._outside, natives.plugins())
        world.post(HOST, Submit(0, PROGRAM))
        while not world.apply_inputs(10**6):
            pass
        assert world.take_events() == [(HOST, Answer(0, 1))]
        self.folder = next(self._folders)
        self.folder.course.mkdir(parents=True)
        await self._serve(world, keys=None)

    async def crash(self, seconds_down):
        loop, remains = asyncio.get_running_loop(), next(self._folders)
        shutil.copytree(self.folder.path, remains.path)
        loop.listener.close()
        for end in loop.connections():
            end.peer.abort()
        await self.stop()  # Nobody hears it, and what it writes goes to the abandoned folder.
        await asyncio.sleep(seconds_down)
        self.folder = remains
        player = JournalPlayer.at_end(remains, natives.plugins())
        assert player.notes == []
        await self._serve(player.world, self.server.keys)

    async def stop(self):
        await self.server.__aexit__()
        self.world.close()

    async def _serve(self, world, keys):
        self.world = PersistentWorld(world, self.folder, self._outside)
        self.server = await Server(self.world, keys=keys, report=self.failures.append).__aenter__()


class FaultInjector:
    def __init__(self, seed, root):
        self.random = random.Random(seed)
        self.machine = CrashingServer(root)
        self.acknowledged, self.unknown = [], []
        self.faults = Counter()
        self._entries = itertools.count(1)
        self._is_raging = True

    async def run(self):
        await self.machine.start()
        links = self.machine.server.links
        async with AsyncExitStack() as stack:
            self.users = {
                name: await stack.enter_async_context(connect(links[role], name))
                for name, role in [
                    ("root", "host"),
                    ("ada", "creator"),
                    ("bob", "creator"),
                    ("cy", "actor"),
                    ("eve", "spectator"),
                ]
            }
            avatars = {name: user.avatar for name, user in self.users.items()}
            await self._leave_without_goodbye(links["actor"])
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._rage())
                for user in self.users.values():
                    tasks.create_task(self._live(user))
            await self._calm_down()

            assert {name: user.avatar for name, user in self.users.items()} == avatars
            self._check_replicas(set(avatars.values()) - {None})
            await self._check_edits()
            await self.users["root"].take_over("Queen.1")  # The ghost has let go of her.
        await self.machine.stop()
        assert self.machine.failures == []

    async def _leave_without_goodbye(self, link):
        async with connect(link, "ghost") as ghost:
            await ghost.take_over("Queen.1")
            asyncio.get_running_loop().connections()[-1].severed = True

    async def _rage(self):
        loop = asyncio.get_running_loop()
        end = loop.time() + STORM_SECONDS
        while loop.time() < end or len(self.faults) < 5:
            await asyncio.sleep(self.random.expovariate(2))
            fault = self.random.choice(["crash", "reset", "reset", "half open", "silence", "stall"])
            if not (connections := loop.connections()):
                continue
            self.faults[fault] += 1
            near = self.random.choice(connections)
            either = self.random.choice([near, near.peer])
            match fault:
                case "crash":
                    await self.machine.crash(self.random.uniform(0, 0.5))
                case "reset":
                    either.abort()
                case "half open":
                    near.severed = True
                    near.abort()
                case "silence" if self.faults[fault] == 1:  # Two in a row would outlast the grace.
                    near.peer.severed = True
                    near.peer.abort()
                case "stall":
                    either.hold_up(self.random.uniform(0.2, 2))
        self._is_raging = False

    async def _live(self, user):
        while self._is_raging:
            await asyncio.sleep(self.random.expovariate(4))
            velocity = self.random.uniform(-20, 20), 0, self.random.uniform(-20, 20)
            if user.role == "spectator":
                await user.look_from(np.multiply(velocity, 20))
            elif user.role == "actor" and self.random.random() < 0.3:
                with suppress(Denied, OutcomeUnknown):
                    await (user.release() if user.agent else user.take_over(self._an_ant(user)))
            else:
                await user.move(velocity)
            if user.role == "creator":
                await self._edit(user)

    def _an_ant(self, user):
        ants = [name for name in user.entities if name.startswith("Ant.")]
        return self.random.choice(ants or ["Ant.1"])

    async def _edit(self, user):
        n = next(self._entries)
        try:
            await user.submit(f"int f{n}(void) {{ return {n}; }} execute {{ ledger.push({n}); }}")
        except OutcomeUnknown:
            self.unknown.append(n)
        else:
            self.acknowledged.append(n)

    async def _calm_down(self):
        while not self.users["root"].paused:
            with suppress(OutcomeUnknown):
                await self.users["root"].pause()
        await asyncio.sleep(GRACE_SECONDS + 30)  # A mute connection is found out by its pings.
        assert [user.closed or user.reconnecting for user in self.users.values()] == [False] * 5

    def _check_replicas(self, avatars):
        world = self.machine.world.simulation
        truth = world.picture()
        rows = {truth.names[row]: row for row in np.flatnonzero(truth.serials)}
        assert {name for name in rows if name.startswith("Avatar.")} == avatars
        bodies = {world.embodiment(user).avatar: user for user in world.present_users()}
        for user in self.users.values():
            assert user.clock == truth.clock
            assert user.entities.keys() >= self._due_to(user, truth, rows)
            for name, entity in user.entities.items():
                assert entity.position == pytest.approx(truth.positions[rows[name]], abs=1e-3)
                alignment = np.dot(entity.orientation, truth.orientations[rows[name]])
                assert abs(alignment) == pytest.approx(1, abs=1e-6)
                assert entity.shape == truth.shapes.get(truth.shape_ids[rows[name]])
                assert entity.label == truth.labels.get(rows[name], "")
            if user.avatar:
                assert user.agent == world.embodiment(bodies[user.avatar]).agent
            if user.avatar and not user.agent:
                assert user.predicted_position() == pytest.approx(
                    user.entities[user.avatar].position
                )

    def _due_to(self, user, truth, rows):
        if not interest.is_large(truth, was_large=False):
            return set(rows)
        if not user.avatar:
            return set()
        eye = truth.positions[rows[user.agent or user.avatar]]
        return {
            name for name, row in rows.items() if np.abs(truth.positions[row] - eye).max() < 112
        }

    async def _check_edits(self):
        root = self.users["root"]
        ledger = await root.eval("ledger")
        assert len(ledger) == len(set(ledger)), "an edit was made twice"
        assert set(self.acknowledged) <= set(ledger) <= {*self.acknowledged, *self.unknown}
        assert await root.eval(f"[{', '.join(f'f{n}()' for n in ledger)}]") == ledger
        self.ledger = ledger


def simulate(seed, root, monkeypatch):
    injector = FaultInjector(seed, root)
    monkeypatch.setattr("oris.server.net.listener._bind", VirtualLoop.bind)
    monkeypatch.setattr("oris.client.session.random", injector.random)
    monkeypatch.setattr(
        "oris.server.store.persistent.SNAPSHOT_WORK_SECONDS", float("inf")
    )  # It is physical.
    monkeypatch.setattr("oris.server.net.loop.PAUSED_UPDATE_SECONDS", 2)  # To be quick.
    escaped = []
    with asyncio.Runner(loop_factory=lambda: VirtualLoop(injector.random)) as runner:
        runner.get_loop().set_exception_handler(lambda loop, context: escaped.append(context))
        runner.run(injector.run())
    assert escaped == []
    return injector


@pytest.mark.parametrize("seed", range(int(os.environ.get("ORIS_SEEDS", 2))))
def test_replicas_agree_and_no_acknowledged_edit_is_lost(seed, tmp_path, monkeypatch, caplog):
    if seed % 2:
        monkeypatch.setattr(interest, "LARGE_WORLD_BODIES", 10)
    injector = simulate(seed, tmp_path, monkeypatch)
    assert injector.acknowledged
    assert caplog.records == []


def test_a_seed_gives_the_same_storm_again(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "STORM_SECONDS", 3)
    first, second = (simulate(2, tmp_path / name, monkeypatch) for name in "ab")
    assert (first.faults, first.ledger) == (second.faults, second.ledger)
    assert first.machine.world.simulation.clock == second.machine.world.simulation.clock

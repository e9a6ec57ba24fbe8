"""All that a region sends to the others between two steps, and takes from them."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from oris.common.errors import OrisError
from oris.protocol.events import HOST, Failure
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.reachability import walk_heap
from oris.server.regions import natives
from oris.server.regions.calls import HOME
from oris.server.regions.directory import DirectoryChanges, RemoteDirectory, is_copied
from oris.server.regions.ghosts import Ghosts
from oris.server.regions.globals_sync import GlobalsSync
from oris.server.regions.messages import RemoteMessage, RemoteMessages
from oris.server.regions.migration import Migration
from oris.server.regions.migration_groups import Group, MigrationGroups
from oris.server.regions.partition import Partition
from oris.server.regions.payload import PayloadWriter
from oris.server.runtime.regions import RemoteOutbox
from oris.server.world.loading.spec import Split
from oris.server.world.snapshot.envelope import FORMAT, pack, reporting_corruption
from oris.server.world.snapshot.migrations.upgrade import upgrade_message
from oris.server.world.subsystems import Subsystems


class _Packet(Struct, array_like=True):
    origin: int
    changes: DirectoryChanges
    writes: list[bytes]
    messages: list[RemoteMessage]
    migrants: list[bytes]
    view: bytes | None  # None leaves the last one standing.


class _StoredBorder(Struct):
    inbox: list[RemoteMessage]
    newcomers: list[int]
    views: dict[int, bytes]
    format: int = 1  # Format 1 does not say so.


_PACKET = msgspec.msgpack.Decoder(_Packet)


class BorderExchange:
    def __init__(self, systems: Subsystems, split: Split) -> None:
        self._env = env = systems.env
        self._failures = systems.failures
        self._partition = Partition(split, env.space.plane)
        self._directory = RemoteDirectory(systems)
        self._globals = GlobalsSync(systems, self._directory)
        self._migration = Migration(systems, self._directory)
        self.ghosts = Ghosts(systems, self._directory, self._partition)
        self.messages = systems.add(RemoteMessages(systems, self._directory), RemoteOutbox)
        natives.rebind_natives(systems)
        systems.users.on_speech = self.messages.speak

    def after_edit(self) -> None:
        self._migration.after_edit()
        self.ghosts.after_edit()

    def send(
        self, looks: bool, migrates: bool, summoned: Iterable[tuple[Instance, int]]
    ) -> tuple[bytes, ...]:
        """A parcel for each region. With `migrates`, all who have crossed a border are in them."""
        env, here, groups = self._env, self._env.state.region, MigrationGroups(self._env)
        self._fail(self.ghosts.take_illegal_writes())
        near = self.ghosts.near_borders() if looks else []
        bound = [(groups.of(instance), region) for instance, region in summoned]
        for body in near if migrates else ():
            if (region := self._partition.region_at(body.position)) != here:
                bound.append((groups.led_by(body), region))
        bound = self._make_disjoint([each for each in bound if each[1] != here])
        leaving = [member for group, _ in bound for member in group]
        views = self.ghosts.pack(near, leaving) if looks else [None] * env.state.regions
        changes, writes = self._directory.take_changes(), self._globals.take_writes()
        letters, self.messages.outbox = self.messages.outbox, []
        packets = [_Packet(here, changes, writes, letters, [], view) for view in views]
        common, contacts = self._globals.containers(), self._migration.contacts() if bound else {}
        for group, region in bound:
            try:
                data = self._migration.send(group, PayloadWriter(group, common=common), contacts)
                packets[region].migrants.append(data)
            except OrisError as error:
                self._fail([f"{next(iter(group))} cannot cross a border: {error}"])
        return tuple(map(pack, packets))

    def _make_disjoint(self, bound: list[tuple[Group, int]]) -> list[tuple[Group, int]]:
        """What two parties hold goes with the first. One that is not ready tries again later."""
        taken: set[Instance] = set()
        apart = []
        for group, region in bound:
            group = {each: None for each in group if each not in taken}
            if group and self._migration.is_ready(group):
                taken.update(group)
                apart.append((group, region))
        return apart

    def receive(self, data: Iterable[bytes]) -> None:
        """It runs no oRis code, so that it does not matter how soon it is called."""
        packets, here = [*map(_PACKET.decode, data)], self._env.state.region
        for packet in packets:
            if packet.origin != here:
                self._directory.apply_changes(packet.changes)
        clashes = self._globals.apply_writes(
            [(p.origin, write) for p in packets for write in p.writes]
        )
        self._fail(clashes if here == HOME else [])
        for packet in packets:
            self.messages.inbox += packet.messages
            for migrants in packet.migrants:
                group = self._migration.receive(migrants)
                self.messages.newcomers.update(each.serial for each in group)
        if views := {each.origin: each.view for each in packets if each.view is not None}:
            self.ghosts.views |= views
            self.ghosts.refresh()

    def drop_foreign(self) -> None:
        """Of a world that has just loaded whole, as it has in every other region."""
        env, here, groups = self._env, self._env.state.region, MigrationGroups(self._env)
        everyone = env.instances(env.state.classes["Object"])
        homes: dict[Instance, int] = {}
        for body in env.space.bodies():
            region = self._partition.region_at(body.position)
            for member in groups.led_by(body):
                homes.setdefault(member, region)
        if here != HOME:
            for flow in env.flow_table.flows.values():
                if flow.owner is None:
                    env.flow_table.end(flow)
        values = [each for each in everyone if is_copied(each.kind)]
        self._migration.remove(
            {e: None for e in everyone if homes.get(e, HOME) != here and not is_copied(e.kind)}
        )
        self._keep_reachable(values)
        for _ in range(here + 1):
            seed = env.rng.bits()
        env.rng.state = seed

    def _keep_reachable(self, values: list[Instance]) -> None:
        """Each region has its own copy of a message, and so all but the first rename theirs."""
        env, state = self._env, self._env.state
        flows = env.all_flows()
        if state.region != HOME:  # A message that only its own flows reach stays in the first.
            flows = [each for each in flows if not (each.owner and is_copied(each.owner.kind))]
        walk = walk_heap(state, flows, False)
        for value in values:
            if not walk.reached(value) and (state.region != HOME or not value.layout.destructor):
                env.flow_table.remove(value)
            elif state.region != HOME:
                kind = value.kind
                kind.instances.discard(value.number)
                value.number = kind.last_number = state.next_number(kind.last_number)
                value.serial = state.last_serial = state.next_number(state.last_serial)
                kind.instances.add(value.number, value)

    def save(self) -> bytes:
        post = self.messages
        return pack(_StoredBorder(post.inbox, sorted(post.newcomers), self.ghosts.views, FORMAT))

    @reporting_corruption()
    def restore(self, data: bytes) -> None:
        saved = msgspec.msgpack.decode(data, type=_StoredBorder)
        for letter in saved.inbox:
            letter.contents = upgrade_message(letter.contents, saved.format)
        self.messages.inbox, self.messages.newcomers = saved.inbox, set(saved.newcomers)
        self.ghosts.views = saved.views
        self.ghosts.refresh()

    def digest(self) -> str:
        return _digest(self.messages.inbox, sorted(self.messages.newcomers))

    def _fail(self, messages: list[str]) -> None:
        for message in messages:
            self._failures.add((HOST,), Failure(message, ()))


def stored_digest(data: bytes) -> str:
    """Returns what `BorderExchange.digest` did when `BorderExchange.save` returned this data."""
    stored = msgspec.msgpack.decode(data, type=_StoredBorder)
    return _digest(stored.inbox, stored.newcomers)


def _digest(inbox: list[RemoteMessage], newcomers: list[int]) -> str:
    return hashlib.sha256(pack([inbox, newcomers])).hexdigest()

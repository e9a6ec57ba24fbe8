"""This module builds and applies the packets that regions exchange between two steps."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from oris.common.errors import OrisError
from oris.common.hashes import hash_of
from oris.protocol.events import HOST, Failure
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.regions import natives
from oris.server.regions.agent_messages import MessageExchange, RemoteMessage
from oris.server.regions.calls import HOME
from oris.server.regions.directory import DirectoryChanges, RemoteDirectory, is_copied
from oris.server.regions.ghosts import Ghosts
from oris.server.regions.globals_sync import GlobalsSync
from oris.server.regions.loners import drop_foreign_loners, without_bodies
from oris.server.regions.migration import Migration
from oris.server.regions.migration_groups import Group, MigrationGroups
from oris.server.regions.partition import Partition
from oris.server.regions.payload import PayloadWriter
from oris.server.runtime.environment import instances_of
from oris.server.runtime.regions import RemoteOutbox
from oris.server.scheduler.flow_table import FlowTable
from oris.server.space.body import body_of
from oris.server.world.loading.spec import Split
from oris.server.world.snapshot.envelope import FORMAT, pack, reporting_corruption
from oris.server.world.snapshot.migrations.upgrade import upgrade_message
from oris.server.world.subsystems import Subsystems


class _Packet(Struct, array_like=True):
    origin: int  # The region that sent it.
    changes: DirectoryChanges
    writes: list[bytes]  # The globals that the sender has changed.
    messages: list[RemoteMessage]
    migrants: list[bytes]  # The groups of instances that move to the receiver.
    view: bytes | None  # The ghosts for the receiver, or None if the previous view still holds.


class _StoredBorder(Struct):
    inbox: list[RemoteMessage]
    newcomers: list[int]  # The serials of all who migrated in since the last cycle.
    views: dict[int, bytes]  # The latest ghosts from each region.
    format: int = 1  # Format 1 did not store this field.


_Move = tuple[Instance, int]  # An instance, and the region that it must migrate to.
_PACKET = msgspec.msgpack.Decoder(_Packet)


class BorderExchange:
    """The exchange is a region's whole interface to the others.

    It combines the directory, the globals, the messages, migration and the ghosts into one packet
    for each region, and stores what has arrived but is not yet part of the world.
    """

    def __init__(self, systems: Subsystems, split: Split) -> None:
        self._env = env = systems.env
        self._systems = systems
        self._failures = systems.failures
        self._partition = Partition(split, env.space.plane)
        self._directory = RemoteDirectory(systems)
        self._globals = GlobalsSync(systems, self._directory)
        self._migration = Migration(systems, self._directory)
        self.ghosts = Ghosts(systems, self._directory, self._partition)
        self.messages = systems.add(MessageExchange(systems, self._directory), RemoteOutbox)
        natives.rebind_natives(systems)
        systems.users.on_speech = self.messages.speak

    def after_edit(self) -> None:
        """Drops the caches that hold compiled code or layouts."""
        self._migration.after_edit()
        self.ghosts.after_edit()

    def send(
        self, sends_views: bool = True, migrates: bool = False, forced: Iterable[_Move] = ()
    ) -> tuple[bytes, ...]:
        """Returns a packet for each region, this one included.

        With `migrates` and `sends_views`, the agents that have crossed a border leave in them. Each
        instance in `forced` leaves for the given region, wherever it stands.
        """
        env, here, groups = self._env, self._env.state.region, MigrationGroups(self._env)
        near = self.ghosts.near_borders() if sends_views else None
        moves = [(groups.of(instance), region) for instance, region in forced]
        for body in self.ghosts.crossing(near) if migrates and near else ():
            if (region := self._partition.region_at(body.position)) != here:
                moves.append((groups.led_by(body), region))
        moves = self._make_disjoint([(group, to) for group, to in moves if to != here])
        leaving = [member for group, _ in moves for member in group]
        views = [None] * env.state.regions if near is None else self.ghosts.pack(near, leaving)
        changes, writes = self._directory.take_changes(), self._globals.take_writes()
        outbox, self.messages.outbox = self.messages.outbox, []
        packets = [_Packet(here, changes, writes, outbox, [], view) for view in views]
        shared, contacts = self._globals.containers(), self._migration.contacts() if moves else {}
        for group, region in moves:
            try:
                writer = PayloadWriter.begin(self._systems, group, shared)
                packets[region].migrants.append(self._migration.send(group, writer, contacts))
            except OrisError as error:
                self._fail([f"{next(iter(group))} cannot cross a border: {error}"])
        return tuple(map(pack, packets))

    def _make_disjoint(self, moves: list[tuple[Group, int]]) -> list[tuple[Group, int]]:
        """Gives an instance that two groups hold to the first. A group that is not ready stays, and
        is tried again in a later step.
        """
        taken: set[Instance] = set()
        disjoint = []
        for group, region in moves:
            group = {each: None for each in group if each not in taken}
            if group and self._migration.is_ready(group):
                taken.update(group)
                disjoint.append((group, region))
        return disjoint

    def receive(self, data: Iterable[bytes]) -> None:
        """Applies one step's packets. It runs no oRis code, so it may be called at any time before
        the next task.
        """
        packets, here = [*map(_PACKET.decode, data)], self._env.state.region
        for packet in packets:
            if packet.origin != here:
                self._directory.apply_changes(packet.changes)
        writes = [(each.origin, write) for each in packets for write in each.writes]
        conflicts = self._globals.apply_writes(writes)
        self._fail(conflicts if here == HOME else [])  # Every region finds them, and one reports.
        for packet in packets:
            self.messages.inbox += packet.messages
            for migrants in packet.migrants:
                group = self._migration.receive(migrants)
                self.messages.newcomers.update(each.serial for each in group)
        views = {each.origin: each.view for each in packets if each.view is not None}
        # A restored region has fresh copies of its ghosts' containers, so any other needs them too.
        if views or self.ghosts.have_containers():
            self.ghosts.views |= views
            self.ghosts.refresh()

    def drop_foreign(self) -> None:
        """Cuts a newly loaded whole world down to this region's part, as every region does."""
        env, here, groups = self._env, self._env.state.region, MigrationGroups(self._env)
        everything = instances_of(env.state.classes["Object"])
        may_carry = any(map(groups.is_movable, without_bodies(everything)))
        areas = self._partition.surely_in(here), self._partition.possibly_in(here)
        instances = list(drop_foreign_loners(everything, *areas, may_carry))
        self._directory.strip_stubs()
        owners: dict[Instance, int] = {}
        for body in (body_of(each) for each in instances if each.body is not None):
            region = self._partition.region_at(body.position)
            for member in groups.led_by(body):
                owners.setdefault(member, region)
        if here != HOME:
            _end_ownerless_flows(env.flow_table)
        copied = [each for each in instances if is_copied(each.kind)]
        self._migration.remove(
            {e: None for e in instances if owners.get(e, HOME) != here and not is_copied(e.kind)}
        )
        self._keep_reachable(copied)
        env.space.close_up_rows()
        for _ in range(here + 1):  # Each region gets a stream of random numbers of its own.
            seed = env.rng.bits()
        env.rng.state = seed

    def _keep_reachable(self, copied: list[Instance]) -> None:
        """Drops the messages and other copied instances that this region cannot reach. Outside the
        home region, it renumbers the rest, so that names stay unique.
        """
        env, state = self._env, self._env.state
        flows, is_home = env.all_flows(), state.region == HOME
        if not is_home:  # A message that only its own flows reach stays in the home region.
            flows = [each for each in flows if not (each.owner and is_copied(each.owner.kind))]
        walk, renumbered = env.walk_heap(False, flows), []
        for instance in copied:
            if not walk.reached(instance) and not (is_home and instance.layout.destructor):
                env.flow_table.remove(instance)
            elif not is_home:
                renumbered.append(instance)
                instance.kind.instances.discard(instance)
        for kind in {each.kind for each in renumbered}:
            kind.instances.in_order()  # This drops their old places, which their numbers ordered.
        for instance in renumbered:
            self._directory.assign_id(instance)

    def save(self) -> bytes:
        inbox, newcomers = self.messages.inbox, sorted(self.messages.newcomers)
        return pack(_StoredBorder(inbox, newcomers, self.ghosts.views, FORMAT))

    @reporting_corruption()
    def restore(self, data: bytes) -> None:
        stored = msgspec.msgpack.decode(data, type=_StoredBorder)
        for message in stored.inbox:
            message.contents = upgrade_message(message.contents, stored.format)
        self.messages.inbox, self.messages.newcomers = stored.inbox, set(stored.newcomers)
        self.ghosts.views = stored.views
        self.ghosts.refresh()

    def digest(self) -> str:
        return _digest(self.messages.inbox, sorted(self.messages.newcomers))

    def _fail(self, messages: list[str]) -> None:
        for message in messages:
            self._failures.add((HOST,), Failure(message, ()))


@export
def _end_ownerless_flows(table: FlowTable) -> None:
    ownerless = new(table, List[Flow])
    for flow in table.flows.in_order():
        if flow.owner is None:
            ownerless.append(flow)
    for flow in ownerless:
        table.end(flow)


def stored_digest(data: bytes) -> str:
    """Returns the digest that an exchange had when its `save` returned this data."""
    stored = msgspec.msgpack.decode(data, type=_StoredBorder)
    return _digest(stored.inbox, stored.newcomers)


def _digest(inbox: list[RemoteMessage], newcomers: list[int]) -> str:
    return hash_of(pack([inbox, newcomers]))

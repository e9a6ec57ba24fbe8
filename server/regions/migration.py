"""This module migrates a group of instances between regions, with their flows in mid-call."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from oris.server.interp.vm.accounts import Account
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, Instance
from oris.server.interp.vm.values import FLOW_BYTES, INSTANCE_BYTES
from oris.server.library.locks import MutexState, SemaphoreState, locks_held_by
from oris.server.library.mailboxes import Mailbox
from oris.server.library.plugins.objects import PluginObject
from oris.server.library.subscriptions import Subscriptions
from oris.server.library.users import AvatarState
from oris.server.regions.directory import RemoteDirectory
from oris.server.regions.migration_groups import Group
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter
from oris.server.regions.stacks import StackCodec
from oris.server.runtime.failures import FailedMain
from oris.server.runtime.native_state import find_state, states_of
from oris.server.space.body import body_of
from oris.server.world.snapshot.envelope import pack
from oris.server.world.subsystems import Subsystems

Contacts = dict[int, list[tuple[int, int]]]  # The pairs that touch, by either one's serial.


class _MigratingInstance(Struct, array_like=True):
    value: Any  # The serialised reference to it. Its state is in the payload.
    owner: int | None  # This user's quota counts it. None is the host, here and in a flow.
    is_moving: bool


class _MigratingFlow(Struct, array_like=True):
    number: int
    flow: Raw  # It is a `StoredFlow`.
    routines: bytes  # The portable code of its frames.
    starter: int | None  # The user who started it.
    payer: int | None  # The user whose budget it spends.


class _Migrants(Struct, array_like=True):
    members: list[_MigratingInstance]
    flows: list[_MigratingFlow]
    contacts: list[tuple[int, int]]  # The serials of each two bodies that touch.
    payload: Payload


_MIGRANTS = msgspec.msgpack.Decoder(_Migrants)


class Migration:
    """Migration serialises and removes the groups that leave, and installs those that arrive."""

    def __init__(self, systems: Subsystems, directory: RemoteDirectory) -> None:
        self._systems = systems
        self._env = systems.env
        self._directory = directory
        self._stacks = StackCodec(systems)

    def after_edit(self) -> None:
        self._stacks = StackCodec(self._systems)

    def is_ready(self, group: Group) -> bool:
        """Tells whether a group may leave. A constructor or destructor must end where it began."""
        return all(each.stage == ALIVE for each in group) and not any(
            flow.is_building_or_destroying() for flow in self._flows_of(group)
        )

    def contacts(self) -> Contacts:
        """Returns the current contacts. They migrate too, so `onCollision` is not called again."""
        found: Contacts = {}
        for pair in self._env.space.contacts:
            for serial in pair:
                found.setdefault(serial, []).append(pair)
        return found

    def send(self, group: Group, writer: PayloadWriter, contacts: Contacts) -> bytes:
        """Serialises a group and removes it from this region.

        It raises `OrisError`, with the group still here, if a native object is not plain data.
        """
        self._fail_blocked_flows(group)
        members = [
            _MigratingInstance(writer.value(each), _user(each.account), _is_moving(each))
            for each in group
        ]
        flows = [
            _MigratingFlow(
                each.number,
                *self._stacks.pack(each, writer),
                _user(each.started_by),
                _user(each.payer),
            )
            for each in self._flows_of(group)
        ]
        touching = sorted({pair for each in group for pair in contacts.get(each.serial, ())})
        data = pack(_Migrants(members, flows, touching, writer.payload()))
        self.remove(group)
        return data

    def remove(self, group: Group) -> None:
        """Ends a group's flows here, and leaves a stub in place of each member."""
        env = self._env
        for lock in filter(None, (find_state(each, MutexState) for each in group)):
            lock.set_holder(None)
        for flow in self._flows_of(group):
            env.flow_table.end(flow)
        for member in group:
            for state in states_of(member):
                if isinstance(state, Mailbox):
                    state.close(env.flow_table)
                elif isinstance(state, Subscriptions):
                    state.clear()
                elif isinstance(state, FailedMain | PluginObject):
                    state.release(self._systems, member)
                elif isinstance(state, AvatarState):
                    del self._systems.users.avatars[state.user]
            self._directory.make_remote(member)

    def receive(self, data: bytes) -> list[Instance]:
        """Installs a group that `send` serialised, and returns its members.

        Its memory is counted without `charge`, since no budget may refuse it.
        """
        env, migrants = self._env, _MIGRANTS.decode(data)
        flows = [each.flow for each in migrants.flows]
        reader = PayloadReader.begin(self._systems, self._directory, migrants.payload, flows)
        group = [self._install(each, reader) for each in migrants.members]
        for each in migrants.flows:
            flow = reader.flow(each.number)
            assert flow is not None
            flow.started_by, flow.payer = self._account(each.starter), self._account(each.payer)
            self._stacks.unpack(each.flow, each.routines, reader)
            env.flow_table.last_number = max(env.flow_table.last_number, flow.number)
            env.flow_table.enqueue(flow)
        env.space.contacts.update(migrants.contacts)
        env.state.charged += INSTANCE_BYTES * len(group) + FLOW_BYTES * len(flows) + len(data)
        return group

    def _install(self, migrant: _MigratingInstance, reader: PayloadReader) -> Instance:
        env = self._env
        member: Instance = reader.value(migrant.value)
        member.account = self._account(migrant.owner)
        if member.account is not None:
            member.account.objects += 1
        if migrant.is_moving:
            env.space.motion_of(body_of(member))  # Asking for it lists the body as moving.
        if subscriptions := find_state(member, Subscriptions):
            subscriptions.move_to_end(self._systems, member)
        return member

    def _account(self, user: int | None) -> Account | None:
        return None if user is None else self._env.state.account(user)

    def _flows_of(self, group: Group) -> list[Flow]:
        flows = (flow for each in group for flow in self._env.flow_table.flows_of(each))
        return sorted(flows, key=lambda flow: flow.number)

    def _fail_blocked_flows(self, group: Group) -> None:
        """Fails the group's flows that hold or wait for something which stays behind."""
        states = [each for member in group for each in states_of(member)]
        # A flow may go if it waits in one of these. None is the queue of a flow that waits in none.
        queues = [None, *(each.waiters for each in states if isinstance(each, SemaphoreState))]
        mailboxes = [each for each in states if isinstance(each, Mailbox)]
        queues += [queue for each in mailboxes for queue in each.waiters_by_class.values()]
        for flow in self._flows_of(group):
            locks = locks_held_by(flow)
            if flow.queue not in queues or any(each not in states for each in locks):
                verb = "waits for" if flow.queue not in queues else "holds"
                message = f"{flow.owner} crossed a border, and what this flow {verb} stays behind"
                self._env.flow_table.fail(flow, message, catchable=False)
        self._systems.failures.flush()


def _user(account: Account | None) -> int | None:
    return int(account.user) if account and account.user else None


def _is_moving(instance: Instance) -> bool:
    motion = body_of(instance).motion if instance.body else None
    return motion is not None and motion.is_moving

"""This module stores a served world's budgets, and what each user's code has used."""

from msgspec import Struct

from oris.server.interp.vm.accounts import UNLIMITED, Account
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.runtime.environment import Environment, instances_of
from oris.server.world.snapshot.value_reader import ValueReader


class StoredLimits(Struct):
    """Stored limits are the budgets in force. None stands for no limit."""

    turn: int | None
    memory: int | None
    allocation: int | None
    share: int | None
    flows: int | None
    objects: int | None
    text: int
    cycle: int | None = None


class StoredAccount(Struct):
    """A stored account is the memory that one user's code has allocated."""

    user: int
    allocated: int  # Bytes since the heap was last measured.
    starved: bool  # The user has filled the heap, and gets no more until some is free.


class StoredAccounts(Struct):
    """Stored accounts are the limits, the memory charged, and who pays for each object and flow.

    `charged`, `audited` and `next_audit` are the machine's `charged`, `measured` and
    `next_measurement`: bytes by which it decides when to measure the heap again.
    """

    limits: StoredLimits
    charged: int
    audited: int
    next_audit: int
    users: list[StoredAccount]
    instances: list[tuple[int, int]]  # Each is a serial, and the user whose code made it.
    flows: list[tuple[int, int, int]]  # Its number, who started it, who paid its last turn.
    peak_work: int = 0  # This and the next are the meter's, for the world's own share of a cycle.
    is_fitted: bool = False


def stored_limit(limit: int) -> int | None:
    return None if limit >= UNLIMITED else limit


def limit_from(stored: int | None) -> int:
    return UNLIMITED if stored is None else stored


def save_accounts(env: Environment) -> StoredAccounts:
    state, limits = env.state, env.state.limits

    def user(account: Account | None) -> int:
        return account.user if account else 0

    instances = _of_users(instances_of(state.classes["Object"])) if state.accounts else ()
    return StoredAccounts(
        limits=StoredLimits(
            turn=stored_limit(limits.turn),
            memory=stored_limit(limits.heap_bytes),
            allocation=stored_limit(limits.allocation),
            share=stored_limit(limits.share),
            flows=stored_limit(limits.flows),
            objects=stored_limit(limits.objects),
            text=limits.text,
            cycle=stored_limit(limits.cycle),
        ),
        peak_work=env.scheduler.meter.peak_work,
        is_fitted=env.scheduler.meter.is_fitted,
        charged=state.charged,
        audited=state.measured,
        next_audit=state.next_measurement,
        users=[
            StoredAccount(e.user, e.allocated, e.out_of_memory) for e in state.accounts.values()
        ],
        instances=[(each.serial, each.account.user) for each in instances if each.account],
        flows=[
            (flow.number, user(flow.started_by), user(flow.payer))
            for flow in _with_accounts(env.flow_table.flows.in_order())
        ],
    )


@export
def _of_users(instances: List[Instance]) -> List[Instance]:
    found = new(instances, List[Instance])
    for instance in instances:
        if instance.account is not None:
            found.append(instance)
    return found


@export
def _with_accounts(flows: List[Flow]) -> List[Flow]:
    found = new(flows, List[Flow])
    for flow in flows:
        if flow.started_by is not None or flow.payer is not None:
            found.append(flow)
    return found


def restore_accounts(env: Environment, stored: StoredAccounts, reader: ValueReader) -> None:
    """Restores the accounts, and counts their objects and flows."""
    state, flows = env.state, env.flow_table.flows
    limits, given = state.limits, stored.limits
    limits.turn, limits.share = limit_from(given.turn), limit_from(given.share)
    limits.heap_bytes, limits.allocation = limit_from(given.memory), limit_from(given.allocation)
    limits.flows, limits.objects = limit_from(given.flows), limit_from(given.objects)
    limits.text, limits.cycle = given.text, limit_from(given.cycle)
    meter = env.scheduler.meter
    meter.peak_work, meter.is_fitted = stored.peak_work, stored.is_fitted
    state.charged, state.measured = stored.charged, stored.audited
    state.next_measurement = stored.next_audit
    for each in stored.users:
        account = state.account(each.user)
        account.allocated, account.out_of_memory = each.allocated, each.starved
    for serial, user in stored.instances:
        account = reader.instance(serial).account = state.account(user)
        account.objects += 1
    for number, starter, payer in stored.flows:
        flow = flows[number]
        flow.started_by, flow.payer = state.accounts.get(starter), state.accounts.get(payer)
        if flow.started_by and not (flow.owner and flow.owner.main is flow):
            flow.started_by.flows += 1  # A `main` does not count against the limit.

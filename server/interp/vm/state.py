"""This module holds what all of a world's flows share, and the errors for unusable members."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from oris.server.interp.vm.accounts import Account, ResourceLimits
from oris.server.interp.vm.code import BudgetExceeded, Code, Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import (
    CONTAINER_BYTES,
    DELETED,
    INSTANCE_BYTES,
    REMOTE,
    STRING_BYTES,
    WORD_BYTES,
    Instance,
    Layout,
    Member,
)
from oris.server.interp.vm.types import LIBRARY_PREFIX

MAX_CALL_DEPTH: Final = 10_000
_FREE_CALL_DEPTH: Final = 16  # A user who is out of memory may still call this deep, to free some.
_MAX_NATIVE_COST: Final = 50_000_000  # The micro-instructions that one native call may count as.


@mypyc_attr(allow_interpreted_subclasses=True)
class VmHooks:
    """VM hooks are the callbacks by which the machine reaches the layers above it."""

    def spawn(self, flow: Flow) -> None:
        raise NotImplementedError

    def on_created(self, instance: Instance) -> None:
        raise NotImplementedError

    def activate(self, instance: Instance) -> None:
        """Handles an instance whose constructors have all returned, so that its `main` starts."""
        raise NotImplementedError

    def begin_destruction(self, instance: Instance) -> None:
        raise NotImplementedError

    def remove(self, instance: Instance) -> None:
        raise NotImplementedError

    def setter(self, member: Member) -> Code:
        """Returns code that takes an instance and a value, and stores it between reflex links."""
        raise NotImplementedError

    def check_code(self, code: Code) -> str:
        """Sets the code's `author`, and returns why it is withdrawn, or "" if it may run."""
        raise NotImplementedError

    def bytes_in_use(self) -> i64:
        raise NotImplementedError


class VmState:
    """The VM state has the tables that code refers to by number, the globals and the budgets.

    Work is priced in micro-instructions: each number that is passed to `spend` estimates how many
    of those would take as long as the work does.
    """

    def __init__(self) -> None:
        self.hooks = VmHooks()
        self.members: list[Member] = []
        self.selector_names: list[str] = []
        self.function_names: list[str] = []
        self.functions = vec[Code | None]()
        self.base_calls: list[tuple[Layout, i64]] = []  # `Base::m()`: a class and a selector.
        self.layouts: list[Layout] = []
        self.classes: dict[str, Layout] = {}  # By key. `layouts` has the same classes by number.
        self.enums: dict[str, tuple[str, ...]] = {}
        self.globals: Final = Instance(Layout(-1, ""), 0, 0)  # The only row of its table.
        self.globals.set_layout(self.globals.kind)
        self.last_serial: i64 = 0  # The serial of the newest instance.
        self.mark_epoch: i64 = 0  # How many heap walks there have been.
        self.region: i64 = 0  # This world's index among `regions`.
        self.regions: i64 = 1  # How many regions the whole world has.

        self.limits: Final = ResourceLimits()
        self.host: Final = Account(0)
        self.accounts: dict[int, Account] = {}  # The users' accounts, by user number.
        self.has_users = False  # Until then, nobody but the host can pay for a turn.
        self.payer = self.host  # The last user whose code the current turn entered.
        self.billed_code: Code | None = None  # The code by which `payer` was chosen.
        # This rises when code is withdrawn, so that all code is checked again.
        self.withdrawal_epoch: i64 = 1
        self.charged: i64 = 0  # An upper bound on the bytes in use, garbage included.
        self.measured: i64 = 0  # The bytes in use when the heap was last measured.
        self.next_measurement: i64 = 0  # The heap is measured when `charged` passes this.

        self.is_running = False  # A flow is running. Natives' code also runs between turns.
        self.native_cost: i64 = 0  # Natives' work that the machine has yet to take from its budget.
        # This makes the machine leave its inner loop. Whatever sets the three after it sets it too.
        self.break_loop = False
        self.tail_callee: Code | None = None
        self.tail_arguments: list[object] = []
        self.interrupted = False  # The machine must return to the scheduler.

    def set_functions(self, functions: list[Code | None]) -> None:
        self.functions = vec[Code | None](functions)

    def account(self, user: i64) -> Account:
        if user != 0 and user not in self.accounts:
            self.accounts[user] = Account(user)
            self.has_users = True
        return self.host if user == 0 else self.accounts[user]

    def spend(self, instructions: i64) -> None:
        """Counts a native's work against its flow's turn. Call this before doing the work."""
        if instructions > self.limits.turn and self.is_running:
            raise Fault("this is too much work for one turn")
        self.native_cost += instructions

    def check_native_cost(self) -> None:
        """Stops a native whose work is known only as it goes, since no scheduler can preempt it."""
        if self.native_cost > _MAX_NATIVE_COST:
            raise Fault("this value is too large to handle in one step")

    def tail_call(self, code: Code, arguments: list[object]) -> None:
        """Runs `code`, which is not a native, in place of the void native that asks."""
        self.tail_callee = code
        self.tail_arguments = arguments
        self.break_loop = True

    def interrupt(self) -> None:
        """Makes the machine return to the scheduler after this instruction."""
        self.interrupted = True
        self.break_loop = True

    def charge(self, size: i64) -> None:
        """Counts bytes against the memory budget. Call this before allocating them.

        It may raise `Fault`. Code that must not fail adds to `charged` directly instead.
        """
        if size > self.limits.allocation or self.payer.out_of_memory:
            raise self._allocation_error(size)
        self.payer.allocated += size
        self.charged += size
        if self.charged > self.next_measurement:
            self.measure_heap(size)

    def _allocation_error(self, size: i64) -> Fault:
        limit = self.limits.allocation
        if size > limit:
            return BudgetExceeded(f"one value may take {limit >> 20} MiB, and this needs more")
        return self._user_memory_error()

    def charge_items(self, count: i64, size: i64) -> None:
        """Charges for making `count` things of `size` bytes each, in memory and in time."""
        self.charge(min(count, self.limits.memory) * size)  # The cap prevents an overflow.
        self.spend(count * (1 + size // 4))

    def charge_text(self, length: i64) -> None:
        self.charge(STRING_BYTES + length)
        self.spend(10 + length // 16)

    def measure_heap(self, requested: i64) -> None:
        """Measures what is really in use, if the charges leave a doubt that it fits.

        Users' code may fill three quarters of the memory, so that it can never starve the host's. A
        heap has no owners, so the blame goes to the user who allocated most while it grew.

        `requested` is the allocation under way, which `charged` already includes. One that exceeds
        the whole limit is refused without a walk. Growth of under 1/64 of the limit blames nobody,
        and about 1/16 of the limit is charged between two measurements.
        """
        limit = self.limits.memory
        users_limit = limit - limit // 4 if self.accounts else limit
        if self.charged > users_limit:
            in_use = self.charged - requested if requested > limit else self.hooks.bytes_in_use()
            grew = in_use + requested > self.measured + limit // 64
            self.charged = self.measured = in_use
            blamed = self.host
            for account in self.accounts.values():
                if blamed is self.host or account.allocated > blamed.allocated:
                    blamed = account
            blamed.out_of_memory |= grew and blamed is not self.host and blamed.allocated > 0
            for account in self.accounts.values():
                account.out_of_memory &= in_use + requested > users_limit
                account.allocated = 0
            # Some slack lets other users go on, without each paying for a measurement.
            self.next_measurement = min(max(users_limit, in_use + limit // 16), limit + limit // 8)
            if in_use + requested > limit:
                raise Fault(f"out of memory: the world may use {limit >> 20} MiB")
            if self.payer.out_of_memory:
                raise self._user_memory_error()
            self.charged += requested
        self.next_measurement = max(users_limit, self.charged + limit // 16)

    def _user_memory_error(self) -> Fault:
        allowed = self.limits.memory - self.limits.memory // 4
        return Fault(
            f"out of memory: users' code may fill {allowed >> 20} MiB; let go of some data"
        )

    def admit(self, code: Code) -> None:
        """Refuses withdrawn code, and makes its author the payer. Call this before code runs.

        It returns at once for code that has been checked since the last withdrawal, if the payer
        stays the same.
        """
        is_stale = code.checked_epoch != self.withdrawal_epoch
        if is_stale or (code.author != 0 and code is not self.billed_code):
            self._check_code(code)

    def _check_code(self, code: Code) -> None:
        reason = ""
        if code.checked_epoch != self.withdrawal_epoch:
            reason = self.hooks.check_code(code)
            code.checked_epoch = 0 if reason else self.withdrawal_epoch
        if code.author != 0:
            self.payer, self.billed_code = self.account(code.author), code
        if reason:
            raise Fault(reason)

    def enter(self, flow: Flow, callee: Code, i: i64, f: i64, r: i64) -> bool:
        """Pushes a frame for `callee`, and tells whether the stack had to grow."""
        if flow.depth >= MAX_CALL_DEPTH:
            raise _stack_overflow()
        grown = flow.push(callee, i, f, r)
        self.admit(callee)
        if grown != 0:
            self._charge_stack(flow, WORD_BYTES * grown)
        return grown != 0

    def _charge_stack(self, flow: Flow, size: i64) -> None:
        if flow.depth > _FREE_CALL_DEPTH:
            self.charge(size)
        else:
            self.charged += size

    def next_number(self, last: i64) -> i64:
        """Returns the first id after `last` that is this region's to give.

        Regions interleave their ids, so that none collide: region k of n gives k + 1, k + 1 + n,
        and so on.
        """
        if self.regions == 1:
            return last + 1
        return last + 1 + (self.region - last) % self.regions

    def create(self, layout: Layout) -> Instance:
        payer = self.payer
        if payer.objects >= self.limits.objects and payer is not self.host:
            raise BudgetExceeded(f"a user's code may keep {self.limits.objects:,} instances")
        words, containers = layout.table.template.words(), i64(len(layout.table.containers))
        self.charge(INSTANCE_BYTES + WORD_BYTES * words + CONTAINER_BYTES * containers)
        self.spend(60 + words + 20 * containers)
        layout.last_number = self.next_number(layout.last_number)
        self.last_serial = self.next_number(self.last_serial)
        instance = Instance(layout, layout.last_number, self.last_serial)
        instance.set_layout(layout)
        if payer is not self.host:
            instance.account = payer
            payer.objects += 1
        layout.instances.add(instance.number, instance)
        self.hooks.on_created(instance)
        return instance

    def find_class(self, name: str) -> Layout | None:
        """Returns the program's class of that name, or else the library's, unless it is private."""
        layout = self.classes.get(name)
        if layout is None and not name.startswith("_"):
            return self.classes.get(LIBRARY_PREFIX + name)
        return layout

    def require_class(self, name: str) -> Layout:
        layout = self.find_class(name)
        if layout is None:
            raise Fault(f"there is no class '{name}'")
        return layout

    def find(self, name: str) -> Instance | None:
        """Returns the instance that a name such as "Sheep.3" means, if there is one.

        A number of 19 digits or more might not fit in an int, and means none.
        """
        class_name, _, number = name.rpartition(".")
        layout = self.find_class(class_name)
        if layout is None or not (number.isascii() and number.isdigit() and len(number) < 19):
            return None
        return layout.find_instance(int(number))


def member_error(target: object, member: str) -> Fault:
    """Returns the fault that says why `target` has no such member."""
    member = member.replace(LIBRARY_PREFIX, "")
    if not isinstance(target, Instance):
        return Fault(f"cannot use '{member}' of NONE")
    if target.stage == DELETED:
        return Fault(f"cannot use '{member}' of {target.name}, which was deleted")
    if target.stage == REMOTE:
        return remote_error(f"use '{member}' of", target)
    return Fault(f"{target.name} has no '{member}' as this code knew it")


def remote_error(action: str, target: Instance) -> Fault:
    return Fault(f"cannot {action} {target.name}, which is in another region: send it a message")


def _stack_overflow() -> Fault:
    return BudgetExceeded(f"the call stack is more than {MAX_CALL_DEPTH} deep")


def removed_error(name: str) -> Fault:
    return Fault(f"'{name.replace(LIBRARY_PREFIX, '')}' was changed or removed while this code ran")

"""This module holds what all of a world's flows share: the tables of code, and the budgets."""

from typing import Final, NoReturn

from oris.server.interp.vm.accounts import Account, ResourceLimits
from oris.server.interp.vm.code import BudgetExceeded, Code, Fault, PythonCall
from oris.server.interp.vm.descriptors import Descriptor, Descriptors
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import (
    DELETED,
    REMOTE,
    Instance,
    Layout,
    Layouts,
    Member,
    new_instance,
    new_layout,
)
from oris.server.interp.vm.routine import Routine, Routines
from oris.server.interp.vm.texts import Text, Texts
from oris.server.interp.vm.types import LIBRARY_PREFIX, OBJECT, STRING, array_of, enum_type
from oris.server.interp.vm.values import CONTAINER_BYTES, INSTANCE_BYTES, STRING_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel import collector, directives
from oris.server.kernel.directives import Hook, effect, inline, noinline
from oris.server.kernel.hashing import Hasher
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.intrinsics import is_compiled, propagate
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.types import u32
from oris.server.kernel.units import export

MAX_CALL_DEPTH: Final = 10_000
_INTERRUPT: Final = 1 << 62  # This bit of `work` outweighs any budget, and so stops the machine.
_MEASUREMENT_DUE: Final = 1 << 61  # This one asks for the heap to be measured then.
WORK_MASK: Final = _MEASUREMENT_DUE - 1

# These are the effects that the JIT looks for in what an instruction calls.
SPENDS: Final = "spends"
NEEDS_STACK: Final = "needs stack"


class VmHooks:
    """VM hooks are the callbacks by which the machine reaches the Python of the layers above it."""

    def setter(self, member: Member) -> Code:
        """Returns code that takes an instance and a value, and stores it between reflex links."""
        raise NotImplementedError

    def check_code(self, code: Code) -> str:
        """Sets the code's `author`, and returns why it is withdrawn, or "" if it may run."""
        raise NotImplementedError

    def bind(self, code: Code) -> PythonCall:
        """Returns what runs a native that is written in Python."""
        raise NotImplementedError

    def bytes_in_use(self) -> int:
        raise NotImplementedError


class VmState(Singleton, slot=6):
    """The VM state has the tables that code refers to by number, the globals and the budgets.

    Work is priced in micro-instructions: each number that is passed to `spend` estimates how many
    of those the interpreter would run in the same time. The machine goes on while `steps_left` is
    above `work`, and so stops after the same instruction whichever tier runs it.
    """

    steps_left: int  # The budget of the machine's present run, less the instructions so far.
    work: int  # What natives have spent in that run, and perhaps some bits above WORK_MASK.
    work_before_native: int  # What `work` was as the Python code under way was called.
    charged: int  # An upper bound on the bytes in use, garbage included.
    measured: int  # The bytes in use when the heap was last measured.
    next_measurement: int  # The heap is measured when `charged` passes this.
    last_serial: int  # The serial of the newest instance.
    region: int  # This world's index among `regions`.
    regions: int  # How many regions the whole world has.
    current: Flow | None  # The flow that runs, or whose failure is being handled.
    globals: Instance
    functions: List[Routine | None]  # By slot. It is a cache of `function_codes`.
    setters: List[Routine | None]  # By member. It is a cache of `hooks.setter`.
    layouts: List[Layout]  # By number.
    objects_type: Descriptor  # That of `Object[]`.
    strings_type: Descriptor  # That of `string[]`.
    class_epoch: u32  # This rises when a name may come to mean another class.
    host: Account
    payer: Account  # The last user whose code the current turn entered.
    billed: Routine | None  # The routine by which `payer` was chosen.
    has_users: bool  # Until then, nobody but the host can pay for a turn.
    is_running: bool  # A flow is running. Natives' code also runs between turns.
    in_machine_code: bool  # The JIT's code runs, so the current flow's stack is not complete.
    wants_interpreter: bool  # It has failed with no error, for the interpreter to take over.
    hidden_builders: u32  # How many of its frames have `removes_this`.
    stopped_frame: u32  # The address of the innermost frame that it has written out.
    stack_limit: u32  # It makes no call whose frame would end past this address.
    limits: ResourceLimits
    shared: Layouts
    heap: Heap

    def __init__(self) -> None:
        heap = Heap()
        super().__init__(heap.memory)
        ResourceLimits(heap.memory)
        Hasher(heap.memory)
        self.texts, self.descriptors = Texts(heap), Descriptors(heap)
        self.routines = Routines(heap)
        Layouts(heap)
        self.hooks = VmHooks()
        self.members: list[Member] = []
        self.selector_names: list[str] = []
        self.function_names: list[str] = []
        self.function_codes: list[Code | None] = []
        self.classes: dict[str, Layout] = {}  # By key. `layouts` has the same classes by number.
        self.enums: dict[str, tuple[str, ...]] = {}
        self.accounts: dict[int, Account] = {}  # The users' accounts, by user number.
        self.functions, self.layouts = new(self, List[Routine | None]), new(self, List[Layout])
        self.setters = new(self, List[Routine | None])
        self.objects_type = self.descriptors.of(array_of(OBJECT))
        self.strings_type = self.descriptors.of(array_of(STRING))
        self.globals = new_instance(new_layout(self, -1, ""), 0, 0)
        self.globals.kind.instances.add(self.globals)  # So it follows changes to its layout.
        self.host = self.payer = new(self, Account)
        self.regions = self.class_epoch = 1

    def running(self) -> Flow:
        """Returns the flow whose instruction is under way."""
        flow = self.current
        assert flow is not None
        return flow

    # Work.

    @inline
    @effect(SPENDS)
    def spend(self, instructions: int) -> None:
        """Counts a native's work against its flow's turn. Call this before doing the work."""
        if instructions > self.limits.turn and self.is_running:
            raise Fault("this is too much work for one turn")
        self.work += instructions

    @inline
    @effect(SPENDS)
    def spend_little(self, instructions: int) -> None:
        """Does the same for an amount that no input can make large, and so cannot fail."""
        self.work += instructions

    @property
    def native_work(self) -> int:
        """Returns what the Python code under way has spent."""
        return self.work - self.work_before_native & WORK_MASK

    def begin_native(self) -> None:
        self.work_before_native = self.work & WORK_MASK

    @effect(SPENDS)
    def interrupt(self) -> None:
        """Makes the machine return to the scheduler after this instruction."""
        self.work |= _INTERRUPT

    @property
    def interrupted(self) -> bool:
        return self.work >= _INTERRUPT

    @inline
    def require_stack(self) -> None:
        """Makes sure that the current flow's stack has all its frames, to read or to add to.

        In the JIT's code it abandons the instruction, which the interpreter then runs from its
        start. So an instruction must call this before it has any effect, `spend` included.
        """
        if is_compiled() and self.in_machine_code:
            self.leave_to_interpreter()

    @inline
    @effect(NEEDS_STACK)
    def leave_to_interpreter(self) -> NoReturn:
        """Abandons an instruction of the JIT's code, which must have had no effect yet."""
        self.wants_interpreter = True
        propagate()

    # Memory.

    @inline
    def charge(self, size: int) -> None:
        """Counts bytes against the memory budget. Call this before allocating them.

        It may raise `Fault`. Code that must not fail adds to `charged` directly instead. If the
        heap must be measured, compiled code has that done after its instruction, when the stack is
        whole.
        """
        payer = self.payer
        if size > self.limits.allocation or payer.out_of_memory:
            raise self.allocation_error(size)
        payer.allocated += size
        self.charged += size
        if self.charged > self.next_measurement:
            if is_compiled():
                self._measure_later(size)
            else:
                self.measure_heap(size)

    @noinline
    def _measure_later(self, size: int) -> None:
        if size > self.limits.heap_bytes:
            self.charged -= size
            raise self.memory_error()
        self.work |= _MEASUREMENT_DUE
        self.interrupt()

    @property
    def is_measurement_due(self) -> bool:
        return self.work & _MEASUREMENT_DUE != 0

    def charge_now(self, size: int) -> None:
        """Charges, and refuses at once what does not fit. The flow's stack must be whole."""
        self.charge(size)
        if self.is_measurement_due:
            self.measure_heap(size)

    def charge_items(self, count: int, size: int) -> None:
        """Charges for making `count` things of `size` bytes each, in memory and in time."""
        count = min(count, self.limits.heap_bytes)  # The cap prevents an overflow.
        self.charge(count * size)
        self.spend(count * (1 + size // 4))

    def charge_text(self, length: int) -> None:
        self.charge(STRING_BYTES + length)
        self.spend(10 + length // 16)

    def allocation_error(self, size: int) -> Fault:
        limit = self.limits.allocation
        if size > limit:
            return BudgetExceeded(f"one value may take {limit >> 20} MiB, and this needs more")
        allowed = self.limits.heap_bytes - self.limits.heap_bytes // 4
        return Fault(
            f"out of memory: users' code may fill {allowed >> 20} MiB; let go of some data"
        )

    def memory_error(self) -> Fault:
        return Fault(f"out of memory: the world may use {self.limits.heap_bytes >> 20} MiB")

    @directives.host
    def measure_heap(self, requested: int) -> None:
        """Measures what is really in use, if the charges leave a doubt that it fits.

        Users' code may fill three quarters of the memory, so that it can never starve the host's. A
        heap has no owners, so the blame goes to the user who allocated most while it grew.

        `requested` is the allocation under way, which `charged` already includes. One that exceeds
        the whole limit is refused without a walk. Growth of under 1/64 of the limit blames nobody,
        and about 1/16 of the limit is charged between two measurements.
        """
        self.work &= ~_MEASUREMENT_DUE
        limit = self.limits.heap_bytes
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
                raise self.memory_error()
            if self.payer.out_of_memory:
                raise self.allocation_error(0)
            self.charged += requested
        self.next_measurement = max(users_limit, self.charged + limit // 16)

    def free_unused_blocks(self) -> None:
        """Runs the kernel's collector. No compiled code may be under way."""
        self.texts.forget()
        collector.collect(self.heap)
        self.routines.drop_unmarked()

    # Accounts and code.

    def account(self, user: int) -> Account:
        if user != 0 and user not in self.accounts:
            self.accounts[user] = new(self, Account)
            self.accounts[user].user, self.has_users = user, True
        return self.host if user == 0 else self.accounts[user]

    @inline
    def bill(self, routine: Routine) -> None:
        """Makes the author of a routine the payer, if that is a user."""
        account = routine.account
        if account is not None:
            self.payer, self.billed = account, routine

    def set_function(self, slot: int, code: Code | None) -> None:
        """Says what a slot calls. A new slot must be the next."""
        if slot == len(self.function_codes):
            self.function_codes.append(code)
            self.functions.append(None)
        elif code is not self.function_codes[slot]:
            self.function_codes[slot] = code
            if self.functions[slot] is not None:
                self.functions[slot] = None
                self.shared.on_assumption_broken()

    def check_code_again(self) -> None:
        """Has each routine admitted anew before its next call, since some may be withdrawn."""
        for routine in self.routines.all():
            routine.is_admitted = False
        self.shared.on_assumption_broken()

    # Instances and classes.

    def next_number(self, last: int) -> int:
        """Returns the first id after `last` that is this region's to give.

        Regions interleave their ids, so that none collide: region k of n gives k + 1, k + 1 + n,
        and so on.
        """
        if self.regions == 1:
            return last + 1
        return last + 1 + (self.region - last) % self.regions

    @export
    def create(self, layout: Layout) -> Instance:
        payer = self.payer
        if payer.objects >= self.limits.objects and payer is not self.host:
            raise BudgetExceeded(f"a user's code may keep {self.limits.objects:,} instances")
        words, containers = layout.row_words, layout.container_count
        self.charge(INSTANCE_BYTES + WORD_BYTES * words + CONTAINER_BYTES * containers)
        self.spend_little(20 + words // 4 + 5 * containers)
        layout.last_number = self.next_number(layout.last_number)
        self.last_serial = self.next_number(self.last_serial)
        instance = new_instance(layout, layout.last_number, self.last_serial)
        if payer is not self.host:
            instance.account = payer
            payer.objects += 1
        layout.instances.add(instance)
        on_created(self, instance)
        return instance

    def set_enum(self, name: str, values: tuple[str, ...] | None) -> None:
        """Gives an enum the names of its values, or with None removes it."""
        if values is None:
            del self.enums[name]
        else:
            self.enums[name] = values
        self.descriptors.set_names(enum_type(name), values or ())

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

    @inline
    def find_class_named(self, name: Text) -> Layout | None:
        """Does what `find_class` does, for compiled code. The text remembers the answer."""
        if name.class_epoch != self.class_epoch:
            self._look_up_class(name)
        return self.at(Layout, name.class_address)

    @inline
    def require_class_named(self, name: Text) -> Layout:
        layout = self.find_class_named(name)
        if layout is None:
            raise Fault(f"there is no class '{name}'")
        return layout

    @directives.host
    def _look_up_class(self, name: Text) -> None:
        layout = self.find_class(str(name))
        name.class_epoch, name.class_address = self.class_epoch, layout.address if layout else 0

    def find(self, name: str) -> Instance | None:
        """Returns the instance that a name such as "Sheep.3" means, if there is one.

        A number of 19 digits or more might not fit in an int, and means none.
        """
        class_name, _, number = name.rpartition(".")
        layout = self.find_class(class_name)
        if layout is None or not (number.isascii() and number.isdigit() and len(number) < 19):
            return None
        return layout.find_instance(int(number))


@Hook
def on_created(state: VmState, instance: Instance) -> None:
    """Is called for a new instance, and for each that there is when its class becomes situated."""


def member_error(target: Instance | None, member: str) -> Fault:
    """Returns the fault that says why `target` has no such member."""
    member = member.replace(LIBRARY_PREFIX, "")
    if target is None:
        return Fault(f"cannot use '{member}' of NONE")
    if target.stage == DELETED:
        return Fault(f"cannot use '{member}' of {target.name}, which was deleted")
    if target.stage == REMOTE:
        return remote_error(f"use '{member}' of", target)
    return Fault(f"{target.name} has no '{member}' as this code knew it")


def remote_error(action: str, target: Instance) -> Fault:
    return Fault(f"cannot {action} {target.name}, which is in another region: send it a message")


def removed_error(name: str) -> Fault:
    return Fault(f"'{name.replace(LIBRARY_PREFIX, '')}' was changed or removed while this code ran")

"""This module defines the execution context that natives run in."""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from oris.server.interp.check.program import Program
from oris.server.interp.linker import Linker
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.vm.code import Code, Fault, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import (
    CONTAINER_BYTES,
    DELETED,
    FLOW_BYTES,
    WORD_BYTES,
    Instance,
    Layout,
)
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import OBJECT, Type, array_of
from oris.server.interp.vm.values import Array
from oris.server.scheduler.bucket_sort import BucketSorter
from oris.server.scheduler.flow_table import FlowTable
from oris.server.scheduler.rng import Rng
from oris.server.scheduler.scheduler import Scheduler
from oris.server.space import algebra, walking
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.broad_phase import BroadPhase
from oris.server.space.contour import Contour
from oris.server.space.space import Space

OBJECTS: Final = array_of(OBJECT)
_ARRAY_WORK: Final = 20  # A new array costs this many micro-instructions, before its elements.
MIN_COLLECTION_INTERVAL: Final = 2000  # Collections are at least this many new collectables apart.


class Environment:
    """The environment is the core of a running world, which every native may ask for.

    It has the program, the heap, the flows, the clock, the random number generator and space. It
    leads to no subsystem. Output, files, the edit history and the users are injected separately,
    into the natives that ask for them.

    Natives pay for what they do through `state`: `spend` counts time, in micro-instructions, and
    `charge` counts memory, in bytes.
    """

    def __init__(self, seed: i64, contour_of: Callable[[Body], Contour | None]) -> None:
        self.state: Final = VmState()
        self.program = Program()
        self.linker = Linker(self.program, self.state)
        self.flow_table: Final = FlowTable(self.state, self.linker.main)
        self.clock: Final = self.flow_table.clock
        self.rng: Final = Rng(seed)
        self.scheduler: Final = Scheduler(self.flow_table, self.rng)
        self.space: Final = Space()
        self.broad_phase: Final = BroadPhase(self.space, contour_of)
        self.exit_status: int | None = None  # It is None until the program calls `exit`.
        self.until_collection: i64 = MIN_COLLECTION_INTERVAL  # Each new collectable counts it down.
        # The subsystems `GarbageCollector` and `HeldLocks` set these.
        self.on_collection_due: Callable[[], None] = lambda: None
        self.release_locks: Callable[[Flow], None] = lambda flow: None
        self.state.limits.text = MAX_SOURCE_LENGTH

    @property
    def flow(self) -> Flow:
        """Returns the flow whose native is running."""
        flow = self.flow_table.current
        assert flow is not None
        return flow

    def make_collectable(self, instance: Instance) -> None:
        """Lets the garbage collector delete an instance, and starts a collection if one is due."""
        instance.collectable = True
        self.until_collection -= 1
        if self.until_collection <= 0 and self.flow_table.current is not None:
            self.on_collection_due()

    def all_flows(self) -> list[Flow]:
        return self.flow_table.flows.values() + self.scheduler.task_flows()

    def create_instance(self, class_key: str) -> Instance:
        """Returns a new collectable instance of a library class that has no constructor."""
        instance = self.state.create(self.state.classes[class_key])
        self.flow_table.activate(instance)
        self.make_collectable(instance)
        return instance

    def new_array(self, type: Type, values: list[object]) -> Array:
        """Returns a new array of these values, and charges for it."""
        self.state.charge(CONTAINER_BYTES + WORD_BYTES * type.element.width * len(values))
        self.state.spend(4 * len(values))
        array = Array(type)
        array.replace(values)
        return array

    def new_object_array(self, instances: list[object]) -> Array:
        """Returns a new `Object[]` that takes the list over, and charges for it."""
        self.state.charge(CONTAINER_BYTES + WORD_BYTES * len(instances))
        self.state.spend(_ARRAY_WORK + 2 * len(instances))
        return Array(OBJECTS, instances)

    def instances(self, kind: Layout) -> list[Instance]:
        """Returns the instances of a class and its subclasses, oldest first."""
        found = [each for layout in kind.descendants for each in layout.instances.values()]
        if len(kind.descendants) == 1:  # It has no subclasses, and one class's are in order.
            return found
        sorter, count = BucketSorter(), len(found)
        sorter.reserve(count)
        for place in range(count):
            sorter.keys[place] = float(found[place].serial)
        sorter.sort(count)
        return [found[sorter.order[at]] for at in range(count)]

    def author(self) -> Source:
        """Returns the source whose authority the running code has.

        That is a user's if any function on the stack is theirs, or was on the stack that started
        the flow, in which case `flow.authority` has their number and not 0. Otherwise it is the
        innermost source of the host's. Hidden frames are the library's, and do not count.
        """
        flow = self.flow
        nearest: Source | None = None
        for depth in range(flow.depth, -1, -1):
            site = flow.site_at(depth)
            if not site.hidden:
                if not site.source.trusted or not (self.state.has_users or flow.authority != 0):
                    return site.source
                nearest = nearest or site.source
        self.state.spend(flow.depth)
        nearest = nearest or flow.code.sites[0].source
        if flow.authority != 0:
            return Source(nearest.name, "", nearest.path, flow.authority, trusted=False)
        return nearest

    def require_host(self, what: str) -> None:
        """Raises `Fault` unless only the host's code is running. `what` names the native called."""
        if not self.author().trusted:
            raise Fault(f"'{what}' needs the host, and a user's code is on the call stack")

    def find_callback(self, layout: Layout, selector: i64) -> Code | None:
        """Returns the program's definition of a callback, or None if only the library has one."""
        code = layout.method(selector)
        return None if code is None or code.sites[0].hidden else code

    def instances_with_callback(self, selector: i64) -> list[Instance]:
        """Returns the instances for which the program defines a callback, oldest first."""
        kinds = self.linker.classes_defining(selector)
        found = {each for kind in kinds for each in kind.instances.values()}
        found |= {each for each in self.linker.own if self.find_callback(each.layout, selector)}
        return sorted(found, key=lambda each: each.serial)

    def start_callback(self, instance: Instance, selector: i64, arguments: list[object]) -> None:
        """Starts a flow for one of the instance's callbacks, if the program defines it."""
        code = self.find_callback(instance.layout, selector)
        if code is not None:
            self.state.charged += FLOW_BYTES  # Unlike `charge`, this cannot fail.
            self.flow_table.spawn(new_flow(code, instance, [instance, *arguments]))

    def walk(self, body: Body, offset: Vector) -> Vector:
        """Returns where an avatar's move ends among the solids, and charges for the work."""
        if not self.space.has_solids:
            return algebra.plus(body.position, offset)
        self.state.spend(walking.work_of(offset))
        return walking.walk(self.broad_phase, body, offset)


def new_flow(code: Code, owner: Instance | None, arguments: list[object]) -> Flow:
    flow = Flow(owner)
    flow.begin(code)
    flow.pass_arguments(arguments)
    return flow


def require_alive(value: object, role: str = "the object") -> Instance:
    """Returns an argument as an instance. It raises `Fault` for NONE or a deleted one.

    `role` is what the error calls the argument, as in "the recipient is NONE".
    """
    if isinstance(value, Instance) and value.stage != DELETED:
        return value
    raise _not_alive(value, role)


def _not_alive(value: object, role: str) -> Fault:
    """Makes the error apart from `require_alive`, which is inlined into the hot natives."""
    return Fault(f"{role} is NONE" if value is None else f"{value} was deleted")

"""This module defines the execution context that natives run in."""

from collections.abc import Callable, Sequence
from typing import Final

from oris.protocol.picture import Part
from oris.server.interp.check.program import Program
from oris.server.interp.jit.tiering import Jit
from oris.server.interp.linker import Linker
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.vm.arrays import Array, array_of_values
from oris.server.interp.vm.code import Code, Fault, Source
from oris.server.interp.vm.flow import Flow, WaitQueue, new_flow
from oris.server.interp.vm.heap import DELETED, Instance, Layout
from oris.server.interp.vm.machine_code import CallArea
from oris.server.interp.vm.reachability import HeapWalk
from oris.server.interp.vm.state import VmState, on_created
from oris.server.interp.vm.types import OBJECT, STRING, Type, array_of
from oris.server.interp.vm.value_printer import Printer
from oris.server.interp.vm.values import CONTAINER_BYTES, FLOW_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import host
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.units import export
from oris.server.scheduler.clock import Clock
from oris.server.scheduler.flow_table import FlowTable, on_spawn
from oris.server.scheduler.rng import Rng
from oris.server.scheduler.scheduler import Scheduler
from oris.server.space import algebra, walking
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.broad_phase import BroadPhase
from oris.server.space.field_queries import FieldQueries
from oris.server.space.shape_cache import ShapeCache
from oris.server.space.space import Space

OBJECTS: Final = array_of(OBJECT)
_ARRAY_WORK: Final = 20  # A new array costs this many micro-instructions, before its elements.
_STRING_WORK: Final = 200  # Copying one of Python's strings into the heap costs this many.
MIN_COLLECTION_INTERVAL: Final = 2000  # Collections are at least this many new collectables apart.


class Environment(Singleton, slot=14):
    """The environment is the core of a running world, which every native may ask for.

    It has the program, the heap, the flows, the clock, the random number generator and space. It
    leads to no subsystem. Output, files, the edit history and the users are injected separately,
    into the natives that ask for them.

    Natives pay for what they do through `state`: `spend` counts time, in micro-instructions, and
    `charge` counts memory, in bytes.
    """

    until_collection: int  # Each new collectable counts this down.
    state: VmState
    flow_table: FlowTable
    clock: Clock
    rng: Rng
    space: Space

    def __init__(self, seed: int, triangles_of: Callable[[Part], Sequence[float]]) -> None:
        state = VmState()
        super().__init__(state.memory)
        self.program = Program()
        self.linker = Linker(self.program, state)
        self.scheduler = Scheduler(FlowTable(state))
        Rng(self.memory, seed)
        HeapWalk(state)
        Printer(state)
        CallArea(self.memory)
        self.jit = Jit(state, self.linker.decoder)
        FieldQueries(Space(state))
        self.broad_phase = BroadPhase(self.space)
        ShapeCache(state.heap, triangles_of)
        self.exit_status: int | None = None  # It is None until the program calls `exit`.
        self.until_collection = MIN_COLLECTION_INTERVAL
        # The subsystems `GarbageCollector` and `FailureTracker` set these.
        self.on_collection_due: Callable[[], None] = lambda: None
        self.fail_later: Callable[[WaitQueue, str], None] = lambda waiters, message: None
        state.limits.text = MAX_SOURCE_LENGTH

    @property
    def flow(self) -> Flow:
        """Returns the flow whose native is running."""
        return self.state.running()

    def make_collectable(self, instance: Instance) -> None:
        """Lets the garbage collector delete an instance, and starts a collection if one is due."""
        instance.collectable = True
        self.until_collection -= 1
        if self.until_collection <= 0 and self.state.current is not None:
            self._start_collection()

    @host
    def _start_collection(self) -> None:
        self.on_collection_due()

    def all_flows(self) -> list[Flow]:
        return self.flow_table.flows.values() + self.scheduler.task_flows()

    def task_flows(self) -> List[Flow]:
        return self._list_of(self.scheduler.task_flows())

    def _list_of(self, flows: list[Flow]) -> List[Flow]:
        listed = new(self, List[Flow])
        listed.extend(flows)
        return listed

    def walk_heap(self, collectables_too: bool, flows: list[Flow] | None = None) -> HeapWalk:
        """Marks all that the globals, the instances and the flows reach, or only these flows."""
        walk = self.singleton(HeapWalk)
        walk.begin(is_measuring=True)
        walk.add_instances(collectables_too)
        if flows is None:
            walk.add_flows(self.flow_table.flows.in_order())
        walk.add_flows(self.task_flows() if flows is None else self._list_of(flows))
        walk.end()
        return walk

    def new_flow(self, code: Code, owner: Instance | None, arguments: list[object]) -> Flow:
        flow = new_flow(self.state.heap, owner)
        flow.push(code, arguments)
        return flow

    def create_instance(self, class_key: str) -> Instance:
        """Returns a new collectable instance of a library class that has no constructor."""
        return self.new_collectable(self.state.classes[class_key])

    def new_collectable(self, kind: Layout) -> Instance:
        """Does the same for compiled code."""
        instance = self.state.create(kind)
        self.flow_table.activate(instance)
        self.make_collectable(instance)
        return instance

    def new_array(self, type: Type, values: Sequence[object]) -> Array:
        """Returns a new array of these values, and charges for it."""
        self.state.charge(CONTAINER_BYTES + WORD_BYTES * type.element.width * len(values))
        self.state.spend(
            _ARRAY_WORK + (_STRING_WORK if type.element is STRING else 4) * len(values)
        )
        return array_of_values(self, type, values)

    def new_object_array(self, instances: Sequence[object]) -> Array:
        return self.new_array(OBJECTS, instances)

    def instances(self, kind: Layout) -> list[Instance]:
        """Returns the instances of a class and its subclasses, oldest first."""
        return list(instances_of(kind))

    def author(self) -> Source:
        """Returns the source whose authority the running code has.

        That is a user's if any function on the stack is theirs, or was on the stack that started
        the flow, in which case `flow.authority` has their number and not 0. Otherwise it is the
        innermost source of the host's. Hidden frames are the library's, and do not count.
        """
        flow = self.flow
        nearest: Source | None = None
        for _, site in flow.calls():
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

    def find_callback(self, layout: Layout, selector: int) -> Code | None:
        """Returns the program's definition of a callback, or None if only the library has one."""
        code = layout.method(selector)
        return None if code is None or code.sites[0].hidden else code

    def instances_with_callback(self, selector: int) -> list[Instance]:
        """Returns the instances for which the program defines a callback, oldest first."""
        kinds = self.linker.classes_defining(selector)
        found = {each for kind in kinds for each in kind.instances.values()}
        found |= {each for each in self.linker.own if self.find_callback(each.layout, selector)}
        return sorted(found, key=lambda each: each.serial)

    def start_callback(self, instance: Instance, selector: int, arguments: list[object]) -> None:
        """Starts a flow for one of the instance's callbacks, if the program defines it."""
        code = self.find_callback(instance.layout, selector)
        if code is not None:
            self.state.charged += FLOW_BYTES  # Unlike `charge`, this cannot fail.
            self.flow_table.spawn(self.new_flow(code, instance, [instance, *arguments]))

    @host
    def walk(self, body: Body, offset: Vector) -> Vector:
        """Returns where an avatar's move ends among the solids, and charges for the work."""
        if not self.space.has_solids:
            return algebra.plus(body.position, offset)
        with self.broad_phase.budget.limited_to(walking.MAX_WORK):
            return walking.walk(self.broad_phase, body, offset)


@export
def instances_of(kind: Layout) -> List[Instance]:
    """Returns the instances of a class and its subclasses, oldest first, in a list to only read."""
    if len(kind.descendants) == 1:  # It has no subclasses, and one class's are in order.
        return kind.instances.in_order()
    pairs, found = new(kind, List[Keyed]), new(kind, List[Instance])
    for layout in kind.descendants:
        for instance in layout.instances.in_order():
            pairs.append((instance.serial, instance.address))
    sort_by_key(pairs)
    for _, address in pairs:
        found.append(kind.at(Instance, address))
    return found


def require_alive(value: Instance | None, role: str = "the object") -> Instance:
    """Returns an argument as an instance. It raises `Fault` for NONE or a deleted one.

    `role` is what the error calls the argument, as in "the recipient is NONE".
    """
    if value is None or value.stage == DELETED:
        raise Fault(f"{role} is NONE" if value is None else f"{value} was deleted")
    return value


@on_created.listen
def _count_collectable(state: VmState, instance: Instance) -> None:
    if instance.kind.collectable:
        state.singleton(Environment).make_collectable(instance)


@on_spawn.listen
def _lend_no_authority(table: FlowTable, flow: Flow) -> None:
    """Keeps a `start` from giving its block an authority that the starting flow lacks."""
    if table.state.has_users or table.state.running().authority != 0:
        _inherit_authority(table.singleton(Environment), flow)


@host
def _inherit_authority(env: Environment, flow: Flow) -> None:
    author = env.author()
    if not author.trusted:
        flow.authority = author.author


# TEMPORARY: the listeners from here on go to their own topics, as those move to the kernel.

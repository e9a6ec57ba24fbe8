"""All that a native can reach, and the library's answers to the machine and the scheduler."""

from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Code, Fault, Source
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import (
    CONTAINER_BYTES,
    DELETED,
    FLOW_BYTES,
    WORD_BYTES,
    Instance,
    Layout,
    Member,
)
from oris.server.interp.vm.reachability import walk_heap
from oris.server.interp.vm.state import VmHooks, VmState
from oris.server.interp.vm.types import OBJECT, Type, array_of
from oris.server.interp.vm.values import Array
from oris.server.runtime.native_state import NativeState
from oris.server.runtime.occupancy import Occupant, remove_from_grids
from oris.server.scheduler.bucket_sort import BucketSorter
from oris.server.scheduler.flow_table import FlowListener, FlowTable
from oris.server.scheduler.prefetch import Prefetcher
from oris.server.scheduler.rng import Rng
from oris.server.scheduler.scheduler import Scheduler
from oris.server.space.body import Body
from oris.server.space.space import Space

if TYPE_CHECKING:
    from oris.server.library.services import Services

OBJECTS: Final = array_of(OBJECT)
_ARRAY_WORK: Final = 20
MIN_COLLECTION_INTERVAL: Final = 2000  # New collectable instances.


class Environment(VmHooks):
    def __init__(self, state: VmState, main_selector: i64, seed: i64, services: "Services") -> None:
        self.state: Final = state
        self.roster: Final = FlowTable(state, main_selector)
        self.clock: Final = self.roster.clock
        self.chance: Final = Rng(seed)
        self.scheduler: Final = Scheduler(self.roster, self.chance)
        self.space: Final = Space()
        self.services = services  # The parts that need no speed.
        self.until_collection: i64 = MIN_COLLECTION_INTERVAL
        state.hooks = self
        self.roster.listener = _Listener(self)
        self.scheduler.prefetcher = _LookAhead()

    @property
    def flow(self) -> Flow:
        """The one whose native is running."""
        flow = self.roster.current
        assert flow is not None
        return flow

    def spawn(self, flow: Flow) -> None:
        """A `start` lends no authority that the starting flow lacks."""
        author = self.author()
        if not author.trusted:
            flow.authority = author.author
        self.roster.spawn(flow)

    def on_created(self, instance: Instance) -> None:
        if instance.kind.situated and instance.body is None:
            self.space.add_body(instance)
        if instance.kind.collectable:
            self.make_collectable(instance)

    def make_collectable(self, instance: Instance) -> None:
        instance.collectable = True
        self.until_collection -= 1
        if self.until_collection <= 0 and self.roster.current is not None:
            self.services.collect_quietly()

    def activate(self, instance: Instance) -> None:
        self.roster.activate(instance)

    def begin_destruction(self, instance: Instance) -> None:
        self.roster.begin_destruction(instance)

    def remove(self, instance: Instance) -> None:
        self.roster.remove(instance)

    def setter(self, member: Member) -> Code:
        return self.services.linker.setter(member)

    def check_code(self, code: Code) -> str:
        for site in code.sites:
            if site.source.author != 0:
                code.author = site.source.author
                break
        return self.services.warden.withdrawal_reason(code)

    def bytes_in_use(self) -> i64:
        heap = walk_heap(self.state, self.all_flows(), True).byte_size
        return heap + self.services.program_weight()

    def all_flows(self) -> list[Flow]:
        return self.roster.flows.values() + self.scheduler.task_flows()

    def create_instance(self, class_key: str) -> Instance:
        """A collectable instance of a library class that has nothing to construct."""
        instance = self.state.create(self.state.classes[class_key])
        self.roster.activate(instance)
        self.make_collectable(instance)
        return instance

    def new_array(self, type: Type, values: list[object]) -> Array:
        self.state.charge(CONTAINER_BYTES + WORD_BYTES * type.element.width * len(values))
        self.state.spend(4 * len(values))
        array = Array(type)
        array.replace(values)
        return array

    def new_object_array(self, instances: list[object]) -> Array:
        """An array that takes the list over."""
        self.state.charge(CONTAINER_BYTES + WORD_BYTES * len(instances))
        self.state.spend(_ARRAY_WORK + 2 * len(instances))
        return Array(OBJECTS, instances)

    def instances(self, kind: Layout) -> list[Instance]:
        """Subclasses included, oldest first."""
        found = [each for layout in kind.descendants for each in layout.instances.values()]
        if len(kind.descendants) == 1:
            return found
        sorter, count = BucketSorter(), len(found)
        sorter.reserve(count)
        for place in range(count):
            sorter.keys[place] = float(found[place].serial)
        sorter.sort(count)
        return [found[sorter.order[at]] for at in range(count)]

    def author(self) -> Source:
        """Whose authority the running code has: a user's, if any function on its stack is
        theirs, or was on the stack that started it.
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
        if not self.author().trusted:
            raise Fault(f"'{what}' needs the host, and a user's code is on the call stack")

    def find_callback(self, layout: Layout, selector: i64) -> Code | None:
        """The program's definition of a callback, if it has one."""
        code = layout.method(selector)
        return None if code is None or code.sites[0].hidden else code

    def start_callback(self, instance: Instance, selector: i64, arguments: list[object]) -> None:
        """Starts a flow for one of the instance's callbacks, if the program defines it."""
        code = self.find_callback(instance.layout, selector)
        if code is not None:
            self.state.charged += FLOW_BYTES
            self.roster.spawn(new_flow(code, instance, [instance, *arguments]))


def new_flow(code: Code, owner: Instance | None, arguments: list[object]) -> Flow:
    flow = Flow(owner)
    flow.begin(code)
    flow.pass_arguments(arguments)
    return flow


def require_alive(value: object, role: str = "the object") -> Instance:
    """An argument that must be a live instance."""
    if isinstance(value, Instance) and value.stage != DELETED:
        return value
    raise _not_alive(value, role)


def _not_alive(value: object, role: str) -> Fault:
    return Fault(f"{role} is NONE" if value is None else f"{value} was deleted")


class _LookAhead(Prefetcher):
    def prefetch_instance(self, owner: Instance) -> None:
        body, seat = owner.body, owner.occupant
        if isinstance(body, Body):
            self.sink += body.position[0] + body.range
            if body.entry is not None:
                self.sink += body.entry.leaf.prefetch()
        if isinstance(seat, Occupant):
            self.sink += float(seat.cell)


class _Listener(FlowListener):
    def __init__(self, env: Environment) -> None:
        self.env = env

    def on_removed(self, instance: Instance) -> None:
        env = self.env
        if instance.body is not None:
            env.space.remove_body(instance)
        remove_from_grids(instance)
        if instance.native_states is not None:
            for backing in list(instance.native_states.values()):
                assert isinstance(backing, NativeState)
                backing.release(env, instance)
        if instance.layout is not instance.kind:
            env.services.linker.own.pop(instance, None)

    def on_ended(self, flow: Flow) -> None:
        self.env.services.release_locks(flow)

    def on_failed(self, flow: Flow, message: str, frames: list[Frame], fatal: bool) -> None:
        self.env.services.failed(flow, message, frames, fatal)

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        self.env.services.warden.record_overrun(flow, frames, endless)

    def overtime(self, work: i64) -> i64:
        return int(self.env.services.ask("overtime", int(work)))

    def slice_is_over(self, milliseconds: float, first_ask: bool) -> bool:
        return self.env.services.slice_is_over(milliseconds, first_ask)

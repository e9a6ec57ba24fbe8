"""This module packs and applies views, in which a region tells another of the bodies it can see."""

from typing import Annotated, Any, Final, Self, cast

from msgspec import Raw, Struct, field

from oris.protocol.picture import Quaternion, Vector
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import REMOTE, Instance, Layout, move_row
from oris.server.interp.vm.maps import Map
from oris.server.kernel.directives import host
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Tagged
from oris.server.kernel.units import export
from oris.server.regions.directory import InstanceId, RemoteDirectory, strip
from oris.server.regions.payload import Payload
from oris.server.space.body import Body, body_of
from oris.server.space.space import Space
from oris.server.world.snapshot.bodies import BodyReader, BodyWriter, StoredMotion
from oris.server.world.snapshot.instances import RowReader, RowWriter
from oris.server.world.snapshot.packing import packed_as


class _Ghost(Struct, array_like=True):
    """Compiled code writes and reads the fields of a stored ghost, in this order."""

    key: str  # This is the key of its class.
    number: int  # This is its number in that class.
    position: Vector
    rotation: Quaternion
    theta: float  # A 2D body has this heading in place of a rotation.
    scale: float
    solid: bool
    shape: int  # This is an index into the view's shapes.
    motion: StoredMotion | None
    header: int  # This is an index into the view's headers, and that header describes the values.
    values: list[Any]


_FIELD_COUNT: Final = len(_Ghost.__struct_fields__)


class View(Struct, array_like=True):
    """A view is what one region shows to another. "glimpses" and "cargo" are stored names."""

    ghosts: Annotated[Raw, packed_as(list[_Ghost])] = field(name="glimpses")
    headers: list[list[tuple[str, Any]]]  # The names and types of attributes.
    shapes: list[bytes]
    avatars: list[tuple[InstanceId, int, str, str]]  # Each has its user's number, name and role.
    flows: list[int] | None  # The sender's flows' numbers, if the program uses a native that asks.
    payload: Payload = field(name="cargo")


@export
def write_ghosts(rows: RowWriter, bodies: BodyWriter, instances: List[Instance]) -> None:
    out = rows.values
    out.write_array(len(instances))
    for instance in instances:
        body = body_of(instance)
        out.write_array(_FIELD_COUNT)
        out.write_key(instance.kind)
        out.write_int(instance.number)
        bodies.write_pose(body)
        out.write_bool(body.solid)
        bodies.write_shape(body)
        bodies.write_motion(body)
        rows.write(instance)


def _set_frozen(container: Tagged, is_frozen: bool) -> None:
    if isinstance(container, Map):
        container.is_frozen = is_frozen
    elif is_frozen:
        cast(Array, container).freeze()
    else:
        cast(Array, container).thaw()


class GhostSet(Record):
    """A ghost set turns stubs into ghosts, and turns them back once no view has them.

    Its maps are keyed by address. A ghost's arrays and maps are frozen, so that a write fails.
    """

    ghosts: List[Instance]
    earlier: List[Instance]  # These were the ghosts before the refresh under way.
    is_ghost: IntMap
    frozen: List[Tagged]
    ghost_layouts: IntMap  # By class, or by instance for one that has members of its own.
    stub_layouts: IntMap  # By class.

    @classmethod
    def create(cls, world: Record, directory: RemoteDirectory) -> Self:
        ghosts = new(world, cls)
        ghosts.ghosts, ghosts.frozen = new(world, List[Instance]), new(world, List[Tagged])
        ghosts.ghost_layouts, ghosts.stub_layouts = new(world, IntMap), new(world, IntMap)
        ghosts._set_up(directory)
        return ghosts

    def _set_up(self, directory: RemoteDirectory) -> None:
        self._directory = directory

    @export
    def begin_refresh(self) -> None:
        """Forgets the ghosts. What local code has kept of their containers becomes its own."""
        self.earlier, self.ghosts = self.ghosts, new(self, List[Instance])
        self.is_ghost = new(self, IntMap)
        for container in self.frozen:
            _set_frozen(container, False)
        self.frozen = new(self, List[Tagged])

    @export
    def read(self, rows: RowReader, bodies: BodyReader) -> List[Body]:
        """Reads the ghosts of one view, and returns their bodies."""
        data, found = rows.values, new(self, List[Body])
        for _ in range(data.read_array()):
            data.expect_array(_FIELD_COUNT)
            instance = data.read_class().remote_instances.get(data.read_int())
            if instance is None:
                data.skip(_FIELD_COUNT - 2)
                continue
            body = self._make_ghost(instance)
            bodies.read_pose(body)
            bodies.read_solid(body)
            bodies.read_shape(body)
            bodies.read_motion(body)
            rows.read(instance)
            found.append(body)
        for container, _ in data.containers:
            self.frozen.append(container)
            _set_frozen(container, True)
        return found

    def _make_ghost(self, instance: Instance) -> Body:
        found = self.ghost_layouts.find(instance.address)
        if found == 0:
            if self.ghost_layouts.find(instance.kind.address) == 0:
                self.ghost_layouts.put(instance.kind.address, self._ghost_layout(instance).address)
            found = self.ghost_layouts.find(instance.kind.address)
        if instance.layout.address != found:
            move_row(instance, self.at(Layout, found), None)
        # This is the write barrier. A store to a watched instance first calls the native `_links`,
        # whose guard in a region refuses any remote instance.
        instance.is_watched = True
        self.ghosts.append(instance)
        self.is_ghost.put(instance.address, 1)
        return (
            self.singleton(Space).add_body(instance) if instance.body is None else body_of(instance)
        )

    @host
    def _ghost_layout(self, instance: Instance) -> Layout:
        instance.watched = True  # This tells machine code that some instance is.
        return self._directory.ghost_layout(instance)

    @export
    def end_refresh(self) -> None:
        for instance in self.earlier:
            if instance.stage == REMOTE and self.is_ghost.find(instance.address) == 0:
                kind = instance.kind
                if self.stub_layouts.find(kind.address) == 0:
                    self.stub_layouts.put(kind.address, self._stub_layout(kind).address)
                strip(instance, self.at(Layout, self.stub_layouts.find(kind.address)))
        self.earlier.clear()

    @host
    def _stub_layout(self, kind: Layout) -> Layout:
        return self._directory.stub_layout(kind)

    # The rest is for Python alone.

    def drop_layouts(self) -> None:
        self.ghost_layouts = new(self, IntMap)

    def give_own_layout(self, stub: Instance) -> None:
        """Notes that an instance has members of its own, which its ghost must have too."""
        if self.ghost_layouts.find(stub.address) == 0:
            watched = stub.watched
            self.ghost_layouts.put(stub.address, self._ghost_layout(stub).address)
            stub.watched = watched

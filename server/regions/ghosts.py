"""A ghost is a read-only copy of another region's agent that is in this region's halo.

Other simulators call these ghost cells. In each halo exchange, every region sends each other one a
view: the bodies that the receiver can see, with their attributes. The receiver fills its stubs for
those agents from it.
"""

from functools import lru_cache

import msgspec
from msgspec import Raw

from oris.server.interp.check.program import is_instance_key
from oris.server.interp.vm.heap import REMOTE, Instance, Layout
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.library.users import AvatarState
from oris.server.regions.directory import RemoteDirectory, id_of
from oris.server.regions.natives import natives_using_remote_flows
from oris.server.regions.overlaps import Overlaps, sort_once_each
from oris.server.regions.partition import Partition
from oris.server.regions.payload import PayloadReader, PayloadWriter
from oris.server.regions.views import GhostSet, View, write_ghosts
from oris.server.runtime.environment import instances_of
from oris.server.runtime.native_state import state_of
from oris.server.runtime.regions import RemoteFlows
from oris.server.space.body import Body, body_of
from oris.server.space.plane import Area
from oris.server.space.space import Space
from oris.server.world.snapshot.bodies import BodyReader, BodyWriter
from oris.server.world.snapshot.envelope import pack
from oris.server.world.snapshot.instances import RowReader, RowWriter
from oris.server.world.snapshot.state import flow_numbers
from oris.server.world.subsystems import Subsystems

_VIEW = msgspec.msgpack.Decoder(View)
_packed_shape = lru_cache(maxsize=1024)(pack)


class Ghosts:
    """This exchange packs a region's views for the others, and builds its ghosts from theirs.

    `_known` has the area that each region sees.
    """

    def __init__(
        self, systems: Subsystems, directory: RemoteDirectory, partition: Partition
    ) -> None:
        self._systems = systems
        self._env = env = systems.env
        self._directory = directory
        self._known = [partition.known_to(region) for region in range(env.state.regions)]
        self._overlaps = Overlaps(env, partition, self._known)
        self._inside = partition.surely_in(env.state.region)
        self._ghosts = GhostSet.create(env, directory)
        self._by_sender: dict[int, List[Body]] = {}  # The ghosts' bodies, by their owner region.
        self._with_own_members: list[str] | None = None  # The keys of such instances, once known.
        self.views: dict[int, bytes] = {}  # The latest view from each region.
        self.avatars: dict[int, Instance] = {}  # The avatars in other regions, by user.
        self._remote_flows = systems[RemoteFlows]
        self._flow_natives = natives_using_remote_flows(systems)
        self._lists_flows = False  # This region's latest view lists its flows.
        env.space.known_area = self._known[env.state.region]

    def after_edit(self) -> None:
        self._ghosts.drop_layouts()
        self._with_own_members = None

    def have_containers(self) -> bool:
        return len(self._ghosts.frozen) > 0

    def rows(self) -> list[int]:
        """Returns the rows that the ghosts have in a picture."""
        return list(_rows_of(self._ghosts.ghosts))

    def near_borders(self) -> List[Instance]:
        """Returns the local bodies outside the region's interior, even those past its border."""
        return self._overlaps.near_borders()

    def crossing(self, near_borders: List[Instance]) -> list[Body]:
        """Returns those of them that may be past the border, oldest first."""
        found = new(self._env, List[Instance])
        _add_by_area(found, near_borders, self._inside, False)
        return [*map(body_of, found)]

    def pack(self, near_borders: List[Instance], leaving: list[Instance]) -> list[bytes]:
        """Returns a view for each region.

        This region's own view has the bodies that are `leaving` it, but that it will still see.
        """
        env, views = self._env, list[bytes]()
        for region, wanted in enumerate(self._overlaps.by_region(near_borders, self._by_sender)):
            known = self._known[region]
            _add_global_bodies(wanted, env.state.classes["@Scenery"])
            if region == env.state.region:
                is_wanted = set(wanted.items.raw(len(wanted))).__contains__
                departing = (each for each in leaving if each.body is not None)
                seen = [e for e in departing if is_wanted(e.address) or _is_in(e, known)]
                wanted.clear()
                wanted.extend(seen)
            else:
                _add_by_area(wanted, near_borders, known, True)
                sort_once_each(wanted)
            views.append(self._pack_view(wanted))
        return views

    def _pack_view(self, instances: List[Instance]) -> bytes:
        out = PayloadWriter.begin(self._systems)
        rows, bodies = RowWriter.create(out), BodyWriter.create(out)
        write_ghosts(rows, bodies, instances)
        ghosts = Raw(out.take())
        avatars = []
        for user, avatar in sorted(self._systems.users.avatars.items()):
            state = state_of(avatar, AvatarState)
            avatars.append((id_of(avatar), user, state.name, state.role))
        shapes, payload = [*map(_packed_shape, bodies.shapes)], out.payload(copies=False)
        return pack(View(ghosts, rows.headers(), shapes, avatars, self._own_flows(), payload))

    def _own_flows(self) -> list[int] | None:
        """Returns the local flows' numbers, if the program has ever needed them.

        A region never stops listing them. A restored one knows nothing of code that edits have
        removed, and would otherwise differ from one that was never restored.
        """
        called = (slot.library_name for slot in self._env.program.numbers.slot.items)
        if not self._lists_flows and self._flow_natives.isdisjoint(called):
            return None
        return list(flow_numbers(self._env.flow_table.flows.in_order()))

    def refresh(self) -> None:
        """Rebuilds the ghosts, the remote avatars and the remote flows from `views`."""
        views = {region: _VIEW.decode(data) for region, data in sorted(self.views.items())}
        self._give_own_layouts()
        self._ghosts.begin_refresh()
        self._by_sender = {region: self._apply_view(view) for region, view in views.items()}
        self._ghosts.end_refresh()
        self.avatars = {}
        for id, user, name, role in (each for view in views.values() for each in view.avatars):
            if (avatar := self._directory.resolve(id)).stage == REMOTE:
                state = state_of(avatar, AvatarState)
                state.user, state.name, state.role = user, name, role
                self.avatars[user] = avatar
        listed = {region: view.flows for region, view in views.items() if view.flows is not None}
        self._lists_flows = self._env.state.region in listed
        self._remote_flows.numbers = None
        if len(listed) == len(views):
            local = flow_numbers(self._env.flow_table.flows.in_order()) if listed else ()
            self._remote_flows.numbers = set[int]().union(*listed.values()).difference(local)

    def _give_own_layouts(self) -> None:
        program, classes = self._env.program, self._env.state.classes
        if self._with_own_members is None:
            owners = program.functions.keys() | program.variables.keys()
            self._with_own_members = sorted(filter(is_instance_key, owners))
        for owner in self._with_own_members:
            key, _, number = owner.partition(".")
            if key in classes and (stub := classes[key].remote_instances.get(int(number))):
                self._ghosts.give_own_layout(stub)

    def _apply_view(self, view: View) -> List[Body]:
        data = PayloadReader.begin(self._systems, self._directory, view.payload)
        bodies = BodyReader.create(data, view.shapes)
        data.load(view.ghosts)
        return self._ghosts.read(RowReader.create(data, view.headers), bodies)


def _is_in(instance: Instance, area: Area) -> bool:
    return area.contains(body_of(instance).position, 0.0)  # With no reach, it tests the origin.


@export
def _add_by_area(found: List[Instance], given: List[Instance], area: Area, inside: bool) -> None:
    for instance in given:
        if _is_in(instance, area) == inside:
            found.append(instance)


@export
def _add_global_bodies(found: List[Instance], scenery: Layout) -> None:
    """Adds the scenery and solids, which all regions see, as they may be of any size."""
    for instance in instances_of(scenery):
        if instance.body is not None:
            found.append(instance)
    space = found.singleton(Space)
    if space.has_solids:
        for body in space.rows:
            if body is not None and body.solid and body.instance.stage != REMOTE:
                found.append(body.instance)


@export
def _rows_of(ghosts: List[Instance]) -> List[int]:
    rows = new(ghosts, List[int])
    for instance in ghosts:
        if instance.stage == REMOTE and instance.body is not None:
            rows.append(body_of(instance).row)
    return rows

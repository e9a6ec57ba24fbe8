"""All that a region sends to the others between two steps, and takes from them."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from oris.protocol.errors import OrisError
from oris.protocol.events import HOST, Failure
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.reachability import walk_heap
from oris.server.library.environment import Environment
from oris.server.regions import natives
from oris.server.regions.calls import HOME
from oris.server.regions.cargo import Packer
from oris.server.regions.commons import Commons
from oris.server.regions.crossing import Crossing
from oris.server.regions.directory import Changes, Directory, is_copied
from oris.server.regions.glimpses import Glimpses
from oris.server.regions.parties import Parties, Party
from oris.server.regions.post import Letter, Post
from oris.server.regions.territory import Territory
from oris.server.world.plan import Split
from oris.server.world.snapshot.envelope import FORMAT, packed, refusing_damage
from oris.server.world.snapshot.migrations.upgrade import up_to_date_letter


class _Parcel(Struct, array_like=True):
    origin: int
    changes: Changes
    writes: list[bytes]
    letters: list[Letter]
    travellers: list[bytes]
    view: bytes | None  # None leaves the last one standing.


class _Saved(Struct):
    inbox: list[Letter]
    newcomers: list[int]
    views: dict[int, bytes]
    format: int = 1  # Format 1 does not say so.


_PARCEL = msgspec.msgpack.Decoder(_Parcel)


class Border:
    def __init__(self, env: Environment, split: Split) -> None:
        self._env = env
        self._territory = Territory(split, env.space.plane)
        self._directory = Directory(env)
        self._commons = Commons(env, self._directory)
        self._crossing = Crossing(env, self._directory)
        self.glimpses = Glimpses(env, self._directory, self._territory)
        self.post = Post(env, self._directory)
        natives.adapt(env, self.post, self.glimpses)
        env.services.on_speech = self.post.speak

    def after_edit(self) -> None:
        self._crossing.after_edit()
        self.glimpses.after_edit()

    def send(
        self, looks: bool, migrates: bool, summoned: Iterable[tuple[Instance, int]]
    ) -> tuple[bytes, ...]:
        """A parcel for each region. With `migrates`, all who have crossed a border are in them."""
        env, here, parties = self._env, self._env.state.region, Parties(self._env)
        self._fail(self.glimpses.take_misuses())
        near = self.glimpses.near_borders() if looks else []
        bound = [(parties.of(instance), region) for instance, region in summoned]
        for body in near if migrates else ():
            if (region := self._territory.region_at(body.position)) != here:
                bound.append((parties.led_by(body), region))
        bound = self._apart([each for each in bound if each[1] != here])
        leaving = [member for party, _ in bound for member in party]
        views = self.glimpses.pack(near, leaving) if looks else [None] * env.state.regions
        changes, writes = self._directory.take_changes(), self._commons.take_writes()
        letters, self.post.outbox = self.post.outbox, []
        parcels = [_Parcel(here, changes, writes, letters, [], view) for view in views]
        common, contacts = self._commons.containers(), self._crossing.contacts() if bound else {}
        for party, region in bound:
            try:
                data = self._crossing.send(party, Packer(party, common=common), contacts)
                parcels[region].travellers.append(data)
            except OrisError as error:
                self._fail([f"{next(iter(party))} cannot cross a border: {error}"])
        return tuple(map(packed, parcels))

    def _apart(self, bound: list[tuple[Party, int]]) -> list[tuple[Party, int]]:
        """What two parties hold goes with the first. One that is not ready tries again later."""
        taken: set[Instance] = set()
        apart = []
        for party, region in bound:
            party = {each: None for each in party if each not in taken}
            if party and self._crossing.is_ready(party):
                taken.update(party)
                apart.append((party, region))
        return apart

    def receive(self, data: Iterable[bytes]) -> None:
        """It runs no oRis code, so that it does not matter how soon it is called."""
        parcels, here = [*map(_PARCEL.decode, data)], self._env.state.region
        for parcel in parcels:
            if parcel.origin != here:
                self._directory.learn(parcel.changes)
        clashes = self._commons.learn([(p.origin, write) for p in parcels for write in p.writes])
        self._fail(clashes if here == HOME else [])
        for parcel in parcels:
            self.post.inbox += parcel.letters
            for travellers in parcel.travellers:
                party = self._crossing.receive(travellers)
                self.post.newcomers.update(each.serial for each in party)
        if views := {each.origin: each.view for each in parcels if each.view is not None}:
            self.glimpses.views |= views
            self.glimpses.refresh()

    def keep_own_share(self) -> None:
        """Of a world that has just loaded whole, as it has in every other region."""
        env, here, parties = self._env, self._env.state.region, Parties(self._env)
        everyone = env.instances(env.state.classes["Object"])
        homes: dict[Instance, int] = {}
        for body in env.space.bodies():
            region = self._territory.region_at(body.position)
            for member in parties.led_by(body):
                homes.setdefault(member, region)
        if here != HOME:
            for flow in env.roster.flows.values():
                if flow.owner is None:
                    env.roster.end(flow)
        values = [each for each in everyone if is_copied(each.kind)]
        self._crossing.see_off(
            {e: None for e in everyone if homes.get(e, HOME) != here and not is_copied(e.kind)}
        )
        self._keep_reached(values)
        for _ in range(here + 1):
            seed = env.chance.bits()
        env.chance.state = seed

    def _keep_reached(self, values: list[Instance]) -> None:
        """Each region has its own copy of a message, and so all but the first rename theirs."""
        env, state = self._env, self._env.state
        flows = env.all_flows()
        if state.region != HOME:  # A message that only its own flows reach stays in the first.
            flows = [each for each in flows if not (each.owner and is_copied(each.owner.kind))]
        walk = walk_heap(state, flows, False)
        for value in values:
            if not walk.reached(value) and (state.region != HOME or not value.layout.destroyer):
                env.roster.remove(value)
            elif state.region != HOME:
                kind = value.kind
                kind.instances.discard(value.number)
                value.number = kind.births = state.number_after(kind.births)
                value.serial = state.births = state.number_after(state.births)
                kind.instances.add(value.number, value)

    def saved(self) -> bytes:
        post = self.post
        return packed(_Saved(post.inbox, sorted(post.newcomers), self.glimpses.views, FORMAT))

    @refusing_damage()
    def restore(self, data: bytes) -> None:
        saved = msgspec.msgpack.decode(data, type=_Saved)
        for letter in saved.inbox:
            letter.contents = up_to_date_letter(letter.contents, saved.format)
        self.post.inbox, self.post.newcomers = saved.inbox, set(saved.newcomers)
        self.glimpses.views = saved.views
        self.glimpses.refresh()

    def digest(self) -> str:
        return hashlib.sha256(packed([self.post.inbox, sorted(self.post.newcomers)])).hexdigest()

    def _fail(self, messages: list[str]) -> None:
        services = self._env.services
        for message in messages:
            services.failure_count += 1
            services.outlet.fail((HOST,), Failure(message, ()))

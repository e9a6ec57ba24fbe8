"""A served world's state folder, as the command line sees it: begin, resume or set aside."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs
from msgspec.structs import astuple, replace

from oris import natives
from oris.bridges.confinement import RUN_PROGRAMS, why_not_hidden
from oris.crews import hire_for
from oris.files import replacing
from oris.opening import locate, plan_for
from oris.outside import RealOutside
from oris.protocol.errors import OrisError, cause_of
from oris.protocol.events import HOST
from oris.protocol.intents import Leave, Role
from oris.protocol.limits import MAX_SPEED
from oris.server.interp import FUEL
from oris.server.library.file_notes import ReadPolicy, ReadRule
from oris.server.library.readable import names_in_values
from oris.server.regions import SplitWorld
from oris.server.store import Folder, KeptWorld, Player
from oris.server.store.regions import KeptRegions
from oris.server.world.budgets import Budgets
from oris.server.world.plan import Plan
from oris.server.world.world import SingleWorld
from oris.terminal import report, tell
from oris.watching import FileWatcher

_ANEW = "--fresh starts anew, and sets this state aside"
ORIGIN_FORMAT = 2


class _Format(msgspec.Struct):
    """Every format of `server.json` keeps this field."""

    format: int = 1


class _LaterFormat(OrisError):
    pass


class Origin(msgspec.Struct):
    """`server.json`: how the world was opened, how it is reached, and how fast it runs."""

    world: Annotated[list[str], msgspec.Meta(min_length=1)]  # Absolute paths.
    seed: int
    settings: dict[str, str]
    allow_read: list[str]
    description: str = ""  # A hash of what world.xml says.
    keys: dict[Role, str] | None = None
    port: int = 0
    paused: bool = False  # The host paused it. `--paused` is for one start alone.
    speed: Annotated[float, msgspec.Meta(gt=0, le=MAX_SPEED)] = 1.0
    format: int = 1

    def outside(self) -> RealOutside:
        folders = [*(Path(path).parent for path in self.world), *map(Path, self.allow_read)]
        return RealOutside(folders[0], folders)


@dataclass
class Opening:
    world: tuple[str, ...]
    seed: int | None
    settings: dict[str, str]
    allow_read: tuple[Path, ...]

    def paths(self) -> list[str]:
        return [str(locate(name).absolute()) for name in self.world]

    def allowed(self) -> list[str]:
        return [str(path.absolute()) for path in self.allow_read]

    def origin(self, plan: Plan) -> Origin:
        return Origin(self.paths(), plan.seed, self.settings, self.allowed(), _fingerprint(plan))

    def plan(self) -> tuple[Plan, RealOutside]:
        return plan_for(self.world, self.seed, self.settings, self.allowed())

    def default_folder(self) -> Path:
        """One for each place that a world lies in, so that two worlds of one name never meet."""
        first = Path(self.paths()[0]).resolve()
        name = first.parent.name if first.suffix == ".xml" else first.stem
        stamp = hashlib.sha256(bytes(first)).hexdigest()[:8]
        return platformdirs.user_data_path("oris") / "worlds" / f"{name}-{stamp}"


class Keeper:
    world: KeptWorld | KeptRegions

    def __init__(self, folder: Folder, bridges: Sequence[str] = ()) -> None:
        """The caller has locked the folder."""
        self.folder = folder
        self._allowed = natives.allowances(bridges)  # Never stored: each start must give them.
        self._may_be_unsaved = False
        self.links_file = folder.path / "links.json"
        self._origin_file = folder.path / "server.json"
        self.links_file.unlink(missing_ok=True)  # It says that a server is listening.

    def open(self, opening: Opening, fresh: bool, budgets: Budgets) -> None:
        resumed = not fresh and bool(self.folder.segments()) and self._resume(opening)
        if not resumed:
            self._begin(opening)
        self._impose(budgets)
        if resumed:
            self.watcher.apply_changes(self._may_be_unsaved)  # What changed while no server ran.

    def _impose(self, budgets: Budgets) -> None:
        """Loading is over, so the rules for a world with users apply from here on."""
        self.world.post(HOST, budgets)
        self.world.post(HOST, read_policy(self.origin.world, self.origin.allow_read))

    def _begin(self, opening: Opening) -> None:
        plan, outside = opening.plan()
        loaded = SingleWorld.from_plan(plan, outside, natives.plugins())
        _settle(loaded)
        world: SingleWorld | KeptRegions = loaded
        if plan.split and loaded.exit_status is None:
            world = KeptRegions.divide(loaded, plan.split, hire_for(outside))
        if self.folder.segments():  # Only now, when there is something to take its place.
            tell(f"the old state is in {self.folder.set_aside(self._origin_file)}")
        self.origin = opening.origin(plan)
        self._save_origin()
        self._keep(world, outside)
        tell(f"the world is kept in {self.folder.path}")

    def _resume(self, opening: Opening) -> bool:
        """False if the world had ended, and so leaves nothing to resume."""
        paths, place = opening.paths(), self.folder.path
        world, notes = self._played(opening)
        try:
            origin = _read_origin(self._origin_file)
        except _LaterFormat:
            raise
        except OrisError as error:
            origin = _origin_again(opening, world, error)
        if _identity(paths[0]) != _identity(origin.world[0]):
            raise OrisError(f"{place} holds another world, {origin.world[0]}; {_ANEW}")
        if world.exit_status is not None:
            tell(f"the world in {place} had called exit, so it starts anew")
            world.release()
            return False
        if opening.seed not in (None, origin.seed) or opening.settings not in ({}, origin.settings):
            raise OrisError(f"the world in {place} began with another --seed or --set; {_ANEW}")
        # A copy's files may all have new times, and format 1 did not note refused files at all.
        is_copy = Path(paths[0]).resolve() != Path(origin.world[0]).resolve()
        self._may_be_unsaved = is_copy or origin.format == 1
        origin.world, origin.allow_read = paths, opening.allowed()
        self.origin = origin
        self._keep(world, origin.outside())
        for note in notes:
            tell(f"warning: {note}")
        edits = self.world.edit_count
        tell(f"resumed at cycle {self.world.clock} and edit {edits}, from {place}; {_ANEW}")
        if origin.paused:
            tell("it is paused, as the host left it, until: oris host LINK resume")
        if origin.speed != 1:
            tell(f"its speed is {origin.speed:g}, as the host left it")
        return True

    def _played(self, opening: Opening) -> tuple[SingleWorld | KeptRegions, list[str]]:
        """The stored world at its end, and what was damaged."""
        if self.folder.has_regions():
            outside = Origin(opening.paths(), 0, {}, opening.allowed()).outside()
            return KeptRegions.at_end(self.folder, hire_for(outside))
        player = Player.at_end(self.folder, natives.plugins())
        return player.world, player.notes

    def adopt(self, played: SingleWorld, state: Path) -> None:
        """Forks a world from another folder's recording. It gets keys of its own, and no users."""
        origin = _read_origin(state / self._origin_file.name)
        self.origin = replace(origin, keys=None, port=0, paused=False, speed=1.0)
        self._save_origin()
        self._keep(played, self.origin.outside())
        for user in self.world.present_users():
            self.world.post(user, Leave())
        self._impose(Budgets())
        _settle(self.world)

    def _keep(self, world: SingleWorld | KeptRegions, outside: RealOutside) -> None:
        outside.allowed = self._allowed
        if isinstance(world, KeptRegions):
            world.keep_in(self.folder)
            self.world = world
        else:
            self.world = KeptWorld.going_on_from(world, self.folder, outside)
            outside.read_rule = self._read_rule
            self._hide_state(outside)
        self.watcher = FileWatcher(self.world, outside, self.origin.world[0], self._sources)

    def _read_rule(self) -> ReadRule:
        sources = (*self.origin.world, *self.world.sources())
        return self.world.content.read_rule()._replace(sources=sources)

    def _hide_state(self, outside: RealOutside) -> None:
        if self._allowed.keys().isdisjoint(RUN_PROGRAMS):
            return
        state = self.folder.path.resolve()
        if reason := why_not_hidden(state, Path(self.origin.world[0]).parent):
            tell(f"warning: the programs that bridges run can reach {state}, since {reason}")
        else:
            outside.hidden = str(state)

    def _sources(self) -> list[str]:
        """Those that the world's description and the command line name now."""
        origin = self.origin
        try:
            plan, _ = plan_for(origin.world, origin.seed, allow_read=origin.allow_read)
        except OrisError as error:
            tell(f"warning: the world goes on, though not all of its files can be read:\n{error}")
            return []
        if _fingerprint(plan) != origin.description:
            tell(f"warning: of what changed in {origin.world[0]}, only sources apply; {_ANEW}")
        return [source.path for source in plan.sources]

    def _save_origin(self) -> None:
        with replacing(self._origin_file, private=True) as draft:
            draft.write_bytes(_json(replace(self.origin, format=ORIGIN_FORMAT)))

    def publish(self, keys: Mapping[Role, str], port: int, links: Mapping[Role, str]) -> None:
        """If it fails, the keys that a restart would take stay as they were."""
        with (
            self._changing_origin(replace(self.origin, keys=dict(keys), port=port)),
            replacing(self.links_file, private=True) as draft,
        ):
            draft.write_bytes(_json(dict(links)))
            self._save_origin()

    def keep_pace(self, paused: bool | None, speed: float) -> None:
        """Even after a kill, a paused world comes back at the very cycle that its host last saw."""
        self.world.sync()
        origin = self.origin
        changed = replace(origin, paused=origin.paused if paused is None else paused, speed=speed)
        if changed != origin:
            with self._changing_origin(changed):
                self._save_origin()

    @contextmanager
    def _changing_origin(self, origin: Origin) -> Iterator[None]:
        """The change is taken back if the block cannot save it."""
        earlier, self.origin = self.origin, origin
        try:
            yield
        except OrisError:
            self.origin = earlier
            raise

    def close(self) -> None:
        with suppress(OSError):
            self.links_file.unlink()
        self.world.close()
        tell(f"stopped after cycle {self.world.clock}, with digest {self.world.digest()}")

    def finish(self) -> int:
        """Runs `onRunEnd` after `exit`, and gives the status."""
        self.world.finish()
        _settle(self.world)
        return self.world.exit_status or 0


def read_policy(world: Sequence[str], allow_read: Sequence[str]) -> ReadPolicy:
    """It lists each allowed folder in every form that a name in the world's code may give it."""
    home, folders = locate(world[0]).absolute().parent, set[str]()
    for form in (os.path.normpath, os.path.realpath):
        for allowed in (Path(form(each)) for each in allow_read):
            folders.add(allowed.as_posix())
            with suppress(ValueError):  # On Windows, no path leads to another drive.
                folders.add(Path(os.path.relpath(allowed, form(home))).as_posix())
            if Path(form(home)).is_relative_to(allowed):
                folders.add(".")
    try:
        plan, _ = plan_for(world, allow_read=allow_read)
    except OrisError:
        plan = Plan()  # A resumed world goes on, and its host is told of the error elsewhere.
    settings = [*plan.settings, *(each for agents in plan.agents for each in agents.settings)]
    values = names_in_values(each.text for each in settings)
    return ReadPolicy(tuple(sorted(folders)), tuple(values))


def write_links(path: Path, links: Mapping[Role, str]) -> None:
    with replacing(path, private=True) as draft:
        draft.write_bytes(_json(dict(links)))


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _settle(world: SingleWorld | SplitWorld) -> None:
    is_done = False
    while not is_done:
        is_done = world.settle(FUEL)
        for _, event in world.take_events():
            report(event)


def _identity(path: str) -> tuple[str, ...]:
    """What stays the same when a project is moved. Every description has the same name."""
    return Path(path).parts[-2:] if path.endswith(".xml") else Path(path).parts[-1:]


def _read_origin(path: Path) -> Origin:
    try:
        data = path.read_bytes()
        if (format := msgspec.json.decode(data, type=_Format).format) > ORIGIN_FORMAT:
            raise _LaterFormat(
                f"{path} has format {format}, and this oris reads {ORIGIN_FORMAT}: upgrade oris"
            )
        return msgspec.json.decode(data, type=Origin)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise OrisError(f"cannot read {path}: {cause_of(error)}") from None


def _origin_again(opening: Opening, world: SingleWorld | SplitWorld, loss: OrisError) -> Origin:
    """The course holds all that matters, so the loss of `server.json` costs only the keys."""
    plan, _ = opening.plan()
    if not any(source.path in world.sources() for source in plan.sources):
        raise OrisError(f"{loss}, and the stored world has other files; {_ANEW}")
    tell(f"warning: {loss}; the world goes on, with new links")
    return opening.origin(plan)


def _fingerprint(plan: Plan) -> str:
    mode = plan.mode and (plan.mode.quantum, plan.mode.slice, plan.mode.shuffled)
    agents = [
        (each.class_name, each.count, [(s.name, s.text) for s in each.settings])
        for each in plan.agents
    ]
    scenery, settings = (
        [(each.file, each.solid) for each in plan.scenery],
        [(s.name, s.text) for s in plan.settings],
    )
    described = plan.seed, plan.step, mode, plan.space, scenery, settings, agents
    # Stored hashes have this text, so it must not follow the names of the class and its fields.
    form = "Split(columns={}, rows={}, margin={})"
    split = form.format(*astuple(plan.split)) if plan.split else ""
    return hashlib.sha256((repr(described) + split).encode()).hexdigest()

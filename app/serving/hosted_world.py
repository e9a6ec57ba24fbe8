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
from oris.bridges.confinement import PROCESS_BRIDGES, why_not_hidden
from oris.common.errors import OrisError, cause_of
from oris.loader import load_plan, locate
from oris.output.terminal import report, tell
from oris.protocol.events import HOST
from oris.protocol.intents import Leave
from oris.protocol.limits import MAX_SPEED
from oris.protocol.roles import Role
from oris.server.interp import FUEL
from oris.server.regions import SplitWorld
from oris.server.runtime.file_metadata import ReadPolicy, ReadRule
from oris.server.runtime.host_file_names import names_in_values
from oris.server.store import JournalPlayer, PersistentWorld, StateFolder
from oris.server.store.regions import PersistentRegions
from oris.server.world.budgets import Budgets
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.world import SingleWorld
from oris.serving.file_watcher import FileWatcher
from oris.system.external import SystemSource
from oris.system.files import replacing
from oris.workers import worker_factory

_FRESH_HINT = "--fresh starts anew, and sets this state aside"
CONFIG_FORMAT = 2


class _Format(msgspec.Struct):
    """Every format of `server.json` keeps this field."""

    format: int = 1


class _LaterFormatError(OrisError):
    pass


class ServerConfig(msgspec.Struct):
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

    def external_source(self) -> SystemSource:
        folders = [*(Path(path).parent for path in self.world), *map(Path, self.allow_read)]
        return SystemSource(folders[0], folders)


@dataclass
class WorldOptions:
    world: tuple[str, ...]
    seed: int | None
    settings: dict[str, str]
    allow_read: tuple[Path, ...]

    def paths(self) -> list[str]:
        return [str(locate(name).absolute()) for name in self.world]

    def allowed(self) -> list[str]:
        return [str(path.absolute()) for path in self.allow_read]

    def config(self, spec: WorldSpec) -> ServerConfig:
        return ServerConfig(
            self.paths(), spec.seed, self.settings, self.allowed(), _fingerprint(spec)
        )

    def plan(self) -> tuple[WorldSpec, SystemSource]:
        return load_plan(self.world, self.seed, self.settings, self.allowed())

    def default_folder(self) -> Path:
        """One for each place that a world lies in, so that two worlds of one name never meet."""
        first = Path(self.paths()[0]).resolve()
        name = first.parent.name if first.suffix == ".xml" else first.stem
        stamp = hashlib.sha256(bytes(first)).hexdigest()[:8]
        return platformdirs.user_data_path("oris") / "worlds" / f"{name}-{stamp}"


class HostedWorld:
    world: PersistentWorld | PersistentRegions

    def __init__(self, folder: StateFolder, bridges: Sequence[str] = ()) -> None:
        """The caller has locked the folder."""
        self.folder = folder
        self._allowed = natives.allowances(bridges)  # Never stored: each start must give them.
        self._may_be_unsaved = False
        self.links_file = folder.path / "links.json"
        self._config_file = folder.path / "server.json"
        self.links_file.unlink(missing_ok=True)  # It says that a server is listening.

    def open(self, options: WorldOptions, fresh: bool, budgets: Budgets) -> None:
        resumed = not fresh and bool(self.folder.segments()) and self._resume(options)
        if not resumed:
            self._create(options)
        self._apply_limits(budgets)
        if resumed:
            self.watcher.apply_changes(self._may_be_unsaved)  # What changed while no server ran.

    def _apply_limits(self, budgets: Budgets) -> None:
        """Loading is over, so the rules for a world with users apply from here on."""
        self.world.post(HOST, budgets)
        self.world.post(HOST, read_policy(self.config.world, self.config.allow_read))

    def _create(self, options: WorldOptions) -> None:
        spec, external = options.plan()
        loaded = SingleWorld.from_spec(spec, external, natives.plugins())
        _settle(loaded)
        world: SingleWorld | PersistentRegions = loaded
        if spec.split and loaded.exit_status is None:
            world = PersistentRegions.divide(loaded, spec.split, worker_factory(external))
        if self.folder.segments():  # Only now, when there is something to take its place.
            tell(f"the old state is in {self.folder.archive(self._config_file)}")
        self.config = options.config(spec)
        self._save_config()
        self._persist(world, external)
        tell(f"the world is kept in {self.folder.path}")

    def _resume(self, options: WorldOptions) -> bool:
        """False if the world had ended, and so leaves nothing to resume."""
        paths, place = options.paths(), self.folder.path
        world, notes = self._played(options)
        try:
            config = _read_config(self._config_file)
        except _LaterFormatError:
            raise
        except OrisError as error:
            config = _rebuild_config(options, world, error)
        if _identity(paths[0]) != _identity(config.world[0]):
            raise OrisError(f"{place} holds another world, {config.world[0]}; {_FRESH_HINT}")
        if world.exit_status is not None:
            tell(f"the world in {place} had called exit, so it starts anew")
            world.release()
            return False
        if options.seed not in (None, config.seed) or options.settings not in ({}, config.settings):
            raise OrisError(
                f"the world in {place} began with another --seed or --set; {_FRESH_HINT}"
            )
        # A copy's files may all have new times, and format 1 did not note refused files at all.
        is_copy = Path(paths[0]).resolve() != Path(config.world[0]).resolve()
        self._may_be_unsaved = is_copy or config.format == 1
        config.world, config.allow_read = paths, options.allowed()
        self.config = config
        self._persist(world, config.external_source())
        for note in notes:
            tell(f"warning: {note}")
        edits = self.world.edit_count
        tell(f"resumed at cycle {self.world.clock} and edit {edits}, from {place}; {_FRESH_HINT}")
        if config.paused:
            tell("it is paused, as the host left it, until: oris host LINK resume")
        if config.speed != 1:
            tell(f"its speed is {config.speed:g}, as the host left it")
        return True

    def _played(self, options: WorldOptions) -> tuple[SingleWorld | PersistentRegions, list[str]]:
        """The stored world at its end, and what was damaged."""
        if self.folder.has_regions():
            external = ServerConfig(options.paths(), 0, {}, options.allowed()).external_source()
            return PersistentRegions.at_end(self.folder, worker_factory(external))
        player = JournalPlayer.at_end(self.folder, natives.plugins())
        return player.world, player.notes

    def fork(self, played: SingleWorld, state: Path) -> None:
        """Forks a world from another folder's recording. It gets keys of its own, and no users."""
        config = _read_config(state / self._config_file.name)
        self.config = replace(config, keys=None, port=0, paused=False, speed=1.0)
        self._save_config()
        self._persist(played, self.config.external_source())
        for user in self.world.present_users():
            self.world.post(user, Leave())
        self._apply_limits(Budgets())
        _settle(self.world)

    def _persist(self, world: SingleWorld | PersistentRegions, external: SystemSource) -> None:
        external.allowed = self._allowed
        if isinstance(world, PersistentRegions):
            world.keep_in(self.folder)
            self.world = world
        else:
            self.world = PersistentWorld.going_on_from(world, self.folder, external)
            external.read_rule = self._read_rule
            self._hide_state(external)
        self.watcher = FileWatcher(self.world, external, self.config.world[0], self._sources)

    def _read_rule(self) -> ReadRule:
        sources = (*self.config.world, *self.world.sources())
        return self.world.content.read_rule()._replace(sources=sources)

    def _hide_state(self, external: SystemSource) -> None:
        if self._allowed.keys().isdisjoint(PROCESS_BRIDGES):
            return
        state = self.folder.path.resolve()
        if reason := why_not_hidden(state, Path(self.config.world[0]).parent):
            tell(f"warning: the programs that bridges run can reach {state}, since {reason}")
        else:
            external.hidden = str(state)

    def _sources(self) -> list[str]:
        """Those that the world's description and the command line name now."""
        config = self.config
        try:
            spec, _ = load_plan(config.world, config.seed, allow_read=config.allow_read)
        except OrisError as error:
            tell(f"warning: the world goes on, though not all of its files can be read:\n{error}")
            return []
        if _fingerprint(spec) != config.description:
            tell(
                f"warning: of what changed in {config.world[0]}, only sources apply; {_FRESH_HINT}"
            )
        return [source.path for source in spec.sources]

    def _save_config(self) -> None:
        with replacing(self._config_file, private=True) as draft:
            draft.write_bytes(_json(replace(self.config, format=CONFIG_FORMAT)))

    def publish(self, keys: Mapping[Role, str], port: int, links: Mapping[Role, str]) -> None:
        """If it fails, the keys that a restart would take stay as they were."""
        with (
            self._changing_config(replace(self.config, keys=dict(keys), port=port)),
            replacing(self.links_file, private=True) as draft,
        ):
            draft.write_bytes(_json(dict(links)))
            self._save_config()

    def save_pace(self, paused: bool | None, speed: float) -> None:
        """Even after a kill, a paused world comes back at the very cycle that its host last saw."""
        self.world.sync()
        config = self.config
        changed = replace(config, paused=config.paused if paused is None else paused, speed=speed)
        if changed != config:
            with self._changing_config(changed):
                self._save_config()

    @contextmanager
    def _changing_config(self, config: ServerConfig) -> Iterator[None]:
        """The change is taken back if the block cannot save it."""
        earlier, self.config = self.config, config
        try:
            yield
        except OrisError:
            self.config = earlier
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
        spec, _ = load_plan(world, allow_read=allow_read)
    except OrisError:
        spec = WorldSpec()  # A resumed world goes on, and its host is told of the error elsewhere.
    settings = [*spec.settings, *(each for agents in spec.agents for each in agents.settings)]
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
        is_done = world.apply_inputs(FUEL)
        for _, event in world.take_events():
            report(event)


def _identity(path: str) -> tuple[str, ...]:
    """What stays the same when a project is moved. Every description has the same name."""
    return Path(path).parts[-2:] if path.endswith(".xml") else Path(path).parts[-1:]


def _read_config(path: Path) -> ServerConfig:
    try:
        data = path.read_bytes()
        if (format := msgspec.json.decode(data, type=_Format).format) > CONFIG_FORMAT:
            raise _LaterFormatError(
                f"{path} has format {format}, and this oris reads {CONFIG_FORMAT}: upgrade oris"
            )
        return msgspec.json.decode(data, type=ServerConfig)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise OrisError(f"cannot read {path}: {cause_of(error)}") from None


def _rebuild_config(
    options: WorldOptions, world: SingleWorld | SplitWorld, loss: OrisError
) -> ServerConfig:
    """The course holds all that matters, so the loss of `server.json` costs only the keys."""
    spec, _ = options.plan()
    if not any(source.path in world.sources() for source in spec.sources):
        raise OrisError(f"{loss}, and the stored world has other files; {_FRESH_HINT}")
    tell(f"warning: {loss}; the world goes on, with new links")
    return options.config(spec)


def _fingerprint(spec: WorldSpec) -> str:
    mode = spec.mode and (spec.mode.quantum, spec.mode.slice, spec.mode.shuffled)
    agents = [
        (each.class_name, each.count, [(s.name, s.text) for s in each.settings])
        for each in spec.agents
    ]
    scenery, settings = (
        [(each.file, each.solid) for each in spec.scenery],
        [(s.name, s.text) for s in spec.settings],
    )
    described = spec.seed, spec.step, mode, spec.space, scenery, settings, agents
    # Stored hashes have this text, so it must not follow the names of the class and its fields.
    form = "Split(columns={}, rows={}, margin={})"
    split = form.format(*astuple(spec.split)) if spec.split else ""
    return hashlib.sha256((repr(described) + split).encode()).hexdigest()

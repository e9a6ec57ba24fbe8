"""This module creates, resumes or forks a served world in its state folder."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from oris import natives
from oris.bridges.confinement import PROCESS_BRIDGES, why_not_hidden
from oris.common.errors import OrisError
from oris.engine_code import announce_first_run, link_engine
from oris.loader import load_spec
from oris.output.terminal import report, tell
from oris.protocol.events import HOST
from oris.protocol.intents import Leave
from oris.protocol.roles import Role
from oris.server.interp import FUEL
from oris.server.regions.split_world import SplitWorld
from oris.server.runtime.file_metadata import ReadRule
from oris.server.store import JournalPlayer, PersistentWorld, StateFolder
from oris.server.world.budgets import Budgets
from oris.server.world.simulation import ServedWorld, Simulation
from oris.server.world.world import SingleWorld
from oris.serving.config import (
    CONFIG_FORMAT,
    LaterFormatError,
    ServerConfig,
    WorldOptions,
    fingerprint,
    read_config,
    read_policy,
)
from oris.serving.file_watcher import FileWatcher
from oris.system.external import SystemSource
from oris.system.files import replace_file, replacing
from oris.workers import worker_factory

_FRESH = "--fresh starts anew, and sets this state aside"  # Several messages end with this hint.


class HostedWorld:
    """A hosted world is a persistent world with its config, its links and its file watcher."""

    def __init__(self, folder: StateFolder, bridges: Sequence[str] = ()) -> None:
        """Takes a folder that the caller has locked. `open` or `fork` then gives it a world."""
        self.folder = folder
        self._allowed = natives.allowances(bridges)  # `--allow` is never stored.
        self._may_be_unsaved = False  # A file's new time may not mean that the host has saved it.
        self.links_file = folder.path / "links.json"
        self._config_file = folder.path / "server.json"
        self.links_file.unlink(missing_ok=True)  # The file exists only while a server is listening.
        announce_first_run(needs_all=True)
        link_engine()

    def open(self, options: WorldOptions, fresh: bool, budgets: Budgets) -> None:
        """Resumes the folder's world, with the files that changed meanwhile, or creates one."""
        resumed = not fresh and bool(self.folder.segments()) and self._resume(options)
        if not resumed:
            self._create(options)
        self._apply_limits(budgets)
        if resumed:
            self.watcher.apply_changes(self._may_be_unsaved)

    def _apply_limits(self, budgets: Budgets) -> None:
        """Posts the budgets and the read policy, which apply only once loading is over."""
        self.world.post(HOST, budgets)
        self.world.post(HOST, read_policy(self.config.world, self.config.allow_read))

    def _create(self, options: WorldOptions) -> None:
        spec, external = options.load()
        loaded = SingleWorld.from_spec(spec, external, natives.plugins())
        _apply_inputs(loaded)
        world: Simulation = loaded
        if spec.split and loaded.exit_status is None:
            world = SplitWorld.divide(loaded, spec.split, worker_factory.get())
        if self.folder.segments():  # The old world goes only once the new one has loaded.
            tell(f"the old state is in {self.folder.archive(self._config_file)}")
        self.config = options.config(spec)
        self._save_config(self.config)
        self._persist(world, external)
        tell(f"the world is kept in {self.folder.path}")

    def _resume(self, options: WorldOptions) -> bool:
        """Restores the stored world, or returns False if that had called `exit`."""
        paths, place = options.paths(), self.folder.path
        external = _source_for(paths, options.readable())
        player = JournalPlayer.at_end(
            self.folder,
            natives.plugins(),
            make_workers=worker_factory.get(),
            read_file=external.read,
        )
        world = player.world
        try:
            config = read_config(self._config_file)
        except LaterFormatError:
            raise
        except OrisError as error:
            config = _rebuild_config(options, world, error)
        if _identity(paths[0]) != _identity(config.world[0]):
            raise OrisError(f"{place} holds another world, {config.world[0]}; {_FRESH}")
        if world.exit_status is not None:
            tell(f"the world in {place} had called exit, so it starts anew")
            world.close()
            return False
        if options.seed not in (None, config.seed) or options.settings not in ({}, config.settings):
            raise OrisError(f"the world in {place} began with another --seed or --set; {_FRESH}")
        # A copy's files may all have new times, and format 1 did not note refused files at all.
        is_copy = Path(paths[0]).resolve() != Path(config.world[0]).resolve()
        self._may_be_unsaved = is_copy or config.format == 1
        config.world, config.allow_read = paths, options.readable()
        self.config = config
        self._persist(world, external)
        for note in player.notes:
            tell(f"warning: {note}")
        tell(f"resumed at cycle {world.clock} and edit {world.edit_count}, from {place}; {_FRESH}")
        if config.paused:
            tell("it is paused, as the host left it, until: oris host LINK resume")
        if config.speed != 1:
            tell(f"its speed is {config.speed:g}, as the host left it")
        return True

    def fork(self, played: Simulation, state: Path) -> None:
        """Continues `played`, a replay of the folder `state`, with new keys and no users."""
        config = read_config(state / self._config_file.name)
        self.config = replace(config, keys=None, port=0, paused=False, speed=1.0)
        self._save_config(self.config)
        self._persist(played, _source_for(config.world, config.allow_read))
        for user in self.world.present_users():
            self.world.post(user, Leave())
        self._apply_limits(Budgets())
        _apply_inputs(self.world)

    def _persist(self, simulation: Simulation, external: SystemSource) -> None:
        """Starts journalling a loaded world, and gives it its bridges and its file watcher."""
        external.allowed, external.read_rule = self._allowed, self._read_rule
        self.simulation = simulation
        self.world = PersistentWorld(simulation, self.folder, external)
        if isinstance(simulation, SingleWorld):  # Regions cannot use bridges.
            self._hide_state(external)
        self.watcher = FileWatcher(simulation, external, self.config.world[0], self._sources)

    def _read_rule(self) -> ReadRule:
        sources = (*self.config.world, *self.simulation.sources())
        return self.simulation.content.read_rule()._replace(sources=sources)

    def _hide_state(self, external: SystemSource) -> None:
        if self._allowed.keys().isdisjoint(PROCESS_BRIDGES):
            return
        state = self.folder.path.resolve()
        if reason := why_not_hidden(state, Path(self.config.world[0]).parent):
            tell(f"warning: the programs that bridges run can reach {state}, since {reason}")
        else:
            external.hidden = str(state)

    def _sources(self) -> list[str]:
        """Returns the sources that the world's description and the command line name now."""
        config = self.config
        try:
            spec, _ = load_spec(config.world, config.seed, allow_read=config.allow_read)
        except OrisError as error:
            tell(f"warning: the world goes on, though not all of its files can be read:\n{error}")
            return []
        if fingerprint(spec) != config.description:
            tell(f"warning: of what changed in {config.world[0]}, only sources apply; {_FRESH}")
        return [source.path for source in spec.sources]

    def _save_config(self, config: ServerConfig) -> None:
        replace_file(self._config_file, _json(replace(config, format=CONFIG_FORMAT)), private=True)

    def publish(self, keys: Mapping[Role, str], port: int, links: Mapping[Role, str]) -> None:
        """Saves the keys and the links. If that fails, a restart takes the old keys."""
        config = replace(self.config, keys=dict(keys), port=port)
        with replacing(self.links_file, private=True) as draft:
            draft.write_bytes(_json(dict(links)))
            self._save_config(config)
        self.config = config

    def save_pace(self, paused: bool | None, speed: float) -> None:
        """Stores the pause and the speed. A `paused` of None leaves the pause as it is stored.

        It syncs the journal too, so that a paused world resumes at the cycle that its host saw.
        """
        self.world.sync()
        config = self.config
        changed = replace(config, paused=config.paused if paused is None else paused, speed=speed)
        if changed != config:
            self._save_config(changed)
            self.config = changed

    def close(self) -> None:
        with suppress(OSError):
            self.links_file.unlink()
        self.world.close()
        tell(f"stopped after cycle {self.simulation.clock}, with digest {self.simulation.digest()}")

    def finish(self) -> int:
        """Runs `onRunEnd` after `exit`, and returns the exit status. None of that is journalled."""
        self.simulation.finish()
        _apply_inputs(self.simulation)
        return self.world.exit_status or 0


def write_links(path: Path, links: Mapping[Role, str]) -> None:
    replace_file(path, _json(dict(links)), private=True)


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _apply_inputs(world: ServedWorld) -> None:
    is_done = False
    while not is_done:
        is_done = world.apply_inputs(FUEL)
        for _, event in world.take_events():
            report(event)


def _identity(path: str) -> tuple[str, ...]:
    """Returns what identifies a world even after a move: its file's name.

    Every description is named world.xml, so there the folder's name counts too.
    """
    return Path(path).parts[-2:] if path.endswith(".xml") else Path(path).parts[-1:]


def _rebuild_config(options: WorldOptions, world: Simulation, loss: OrisError) -> ServerConfig:
    """Replaces a lost `server.json`. That costs only the keys, since snapshots hold the rest."""
    spec, _ = options.load()
    if not any(source.path in world.sources() for source in spec.sources):
        raise OrisError(f"{loss}, and the stored world has other files; {_FRESH}")
    tell(f"warning: {loss}; the world goes on, with new links")
    return options.config(spec)


def _source_for(world: Sequence[str], allow_read: Sequence[str]) -> SystemSource:
    folders = [*(Path(path).parent for path in world), *map(Path, allow_read)]
    return SystemSource(folders[0], folders)

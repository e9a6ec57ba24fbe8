"""This module has a served world's options, and `server.json`, which keeps them over restarts."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs
from msgspec.structs import astuple

from oris.common.errors import OrisError, cause_of
from oris.common.hashes import hash_of
from oris.loader import load_spec, locate
from oris.protocol.limits import MAX_SPEED
from oris.protocol.roles import Role
from oris.server.runtime.file_metadata import ReadPolicy
from oris.server.runtime.host_file_names import names_in_values
from oris.server.world.loading.spec import WorldSpec
from oris.system.external import SystemSource

CONFIG_FORMAT = 2


class _Format(msgspec.Struct):
    """This is the one field that every format of `server.json` has, so it is decoded first."""

    format: int = 1


class LaterFormatError(OrisError):
    """This error says that a later version of oris wrote `server.json`."""


class ServerConfig(msgspec.Struct):
    """The config says how the world was opened, how it is reached, and how fast it runs."""

    world: Annotated[list[str], msgspec.Meta(min_length=1)]  # The paths are absolute.
    seed: int
    settings: dict[str, str]  # These are the values of `--set`, by name.
    allow_read: list[str]
    description: str = ""  # It is the `fingerprint` of world.xml.
    keys: dict[Role, str] | None = None  # These are the secrets in the roles' links.
    port: int = 0  # A restart tries this port again, so that the links still work.
    paused: bool = False  # The host paused the world. `--paused` is not stored.
    speed: Annotated[float, msgspec.Meta(gt=0, le=MAX_SPEED)] = 1.0
    format: int = 1  # Files of the first format lack this field.


@dataclass
class WorldOptions:
    """The options are what the command line of `oris serve` says about its world."""

    world: tuple[str, ...]
    seed: int | None
    settings: dict[str, str]
    allow_read: tuple[Path, ...]

    def paths(self) -> list[str]:
        return [str(locate(name).absolute()) for name in self.world]

    def readable(self) -> list[str]:
        return [str(path.absolute()) for path in self.allow_read]

    def config(self, spec: WorldSpec) -> ServerConfig:
        paths = self.paths()
        return ServerConfig(paths, spec.seed, self.settings, self.readable(), fingerprint(spec))

    def load(self) -> tuple[WorldSpec, SystemSource]:
        return load_spec(self.world, self.seed, self.settings, self.readable())

    def default_folder(self) -> Path:
        """Returns a state folder named after the world's path, so that no two worlds share one."""
        first = Path(self.paths()[0]).resolve()
        name = first.parent.name if first.suffix == ".xml" else first.stem
        path_hash = hash_of(bytes(first))[:8]
        return platformdirs.user_data_path("oris") / "worlds" / f"{name}-{path_hash}"


def read_config(path: Path) -> ServerConfig:
    try:
        data = path.read_bytes()
        if (format := msgspec.json.decode(data, type=_Format).format) > CONFIG_FORMAT:
            raise LaterFormatError(
                f"{path} has format {format}, and this oris reads {CONFIG_FORMAT}: upgrade oris"
            )
        return msgspec.json.decode(data, type=ServerConfig)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise OrisError(f"cannot read {path}: {cause_of(error)}") from None


def read_policy(world: Sequence[str], allow_read: Sequence[str]) -> ReadPolicy:
    """Returns the policy that says which new files a served world may read.

    It lists each `--allow-read` folder in every form that a name in the world's code may give it:
    absolute and relative, with and without its links followed.
    """
    home, folders = locate(world[0]).absolute().parent, set[str]()
    for form in (os.path.normpath, os.path.realpath):
        for allowed in (Path(form(each)) for each in allow_read):
            folders.add(allowed.as_posix())
            with suppress(ValueError):  # On Windows, no path leads to another drive.
                folders.add(Path(os.path.relpath(allowed, form(home))).as_posix())
            if Path(form(home)).is_relative_to(allowed):
                folders.add(".")
    try:
        spec, _ = load_spec(world, allow_read=allow_read)
    except OrisError:
        spec = WorldSpec()  # A resumed world keeps running, and the error is reported elsewhere.
    settings = [*spec.settings, *(each for agents in spec.agents for each in agents.settings)]
    values = names_in_values(each.text for each in settings)
    return ReadPolicy(tuple(sorted(folders)), tuple(values))


def fingerprint(spec: WorldSpec) -> str:
    """Hashes all that a world.xml says other than its sources, to tell when that has changed."""
    mode = spec.mode and (spec.mode.quantum, spec.mode.slice, spec.mode.shuffled)
    agents = [
        (each.class_name, each.count, [(s.name, s.text) for s in each.settings])
        for each in spec.agents
    ]
    scenery = [(each.file, each.solid) for each in spec.scenery]
    settings = [(each.name, each.text) for each in spec.settings]
    described = spec.seed, spec.step, mode, spec.space, scenery, settings, agents
    # Stored hashes have this text, so it must not follow the names of the class and its fields.
    form = "Split(columns={}, rows={}, margin={})"
    split = form.format(*astuple(spec.split)) if spec.split else ""
    return hash_of((repr(described) + split).encode())

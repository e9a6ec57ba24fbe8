"""This module reads the world that a user names into a `WorldSpec`.

The name may be `.ors` files, a `world.xml` or its folder, or the name of a bundled world.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from oris.common.errors import OrisError, cause_of
from oris.protocol.errors import CodeError
from oris.protocol.exports import DESCRIPTION_FILE
from oris.protocol.source_text import decode_source
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean, whole_span
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.vm.code import Source
from oris.server.world.loading import scheduling
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.loading.world_xml import read_world_xml
from oris.system.external import SystemSource, bundled_folder

_MAX_TEXT_BYTES = 4 * MAX_SOURCE_LENGTH  # No character takes more than four bytes.


def bundled_worlds() -> dict[str, Path]:
    """Returns the path of each bundled world's `world.xml`, by the world's name."""
    paths = sorted(bundled_folder().glob(f"worlds/*/{DESCRIPTION_FILE}"))
    return {path.parent.name: path for path in paths}


def read_text_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise OrisError(f"cannot read {path}: {cause_of(error)}") from None
    if len(data) > _MAX_TEXT_BYTES:
        raise OrisError(f"{path} is too large: a text has at most {MAX_SOURCE_LENGTH:,} characters")
    return data


def load_spec(
    names: Sequence[str | os.PathLike[str]],
    seed: int | None = None,
    settings: Mapping[str, str] | None = None,
    allow_read: Sequence[str | os.PathLike[str]] = (),
    make_external: Callable[[Path, list[Path]], SystemSource] = SystemSource,
) -> tuple[WorldSpec, SystemSource]:
    """Returns a world's specification, and the source through which it may read its files."""
    paths = [locate(os.fspath(name)) for name in names]
    folder = paths[0].parent
    # A world may read the folder of each file that is named on the command line.
    external = make_external(folder, [*(path.parent for path in paths), *map(Path, allow_read)])

    def read_source(name: str, span: Span) -> Source:
        data = external.read(name)
        if isinstance(data, str):
            raise CompileError(span, f"cannot read '{name}': {data}")
        return Source(str(folder / name), decode_source(data, str(folder / name)), name)

    try:
        spec = _read_spec(paths, read_source)
        overrides = [_override(name, text) for name, text in (settings or {}).items()]
        for_scheduler = [*filter(scheduling.is_for_scheduler, overrides)]
        spec.scheduling = scheduling.parse_settings(for_scheduler)
    except CompileError as error:
        raise CodeError([error.diagnostic()]) from None
    spec.overrides = [each for each in overrides if not scheduling.is_for_scheduler(each)]
    spec.seed = spec.seed if seed is None else seed
    return spec, external


def _read_spec(paths: list[Path], read_source: Callable[[str, Span], Source]) -> WorldSpec:
    first, spec = paths[0], WorldSpec(paths[0].stem)
    if first.suffix.lower() == ".xml":
        spec = read_world_xml(read_text_file(first), str(first), read_source)
        paths = paths[1:]
    for path in paths:
        if path.suffix.lower() == ".xml":
            raise OrisError(f"{path}: a world has one description, and it comes first")
        name = _relative_name(first.parent, path)
        spec.sources.append(Source(str(path), decode_source(read_text_file(path), str(path)), name))
    return spec


def _relative_name(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path.absolute().as_posix()


def _override(name: str, text: str) -> VariableSetting:
    """Returns a value of `--set` as a setting, whose errors are reported as being in "--set"."""
    span = whole_span(Source("--set", ""))
    try:
        text.encode()
    except UnicodeError:
        raise CompileError(span, f"cannot set '{name}': the value is not UTF-8") from None
    return VariableSetting(name, text, span)


def locate(name: str) -> Path:
    """Returns the file that a world's name stands for."""
    path = Path(name)
    # Path's own methods raise for a name that is too long.
    if os.path.isfile(path / DESCRIPTION_FILE):  # noqa: PTH113
        return path / DESCRIPTION_FILE
    if os.path.isfile(path):  # noqa: PTH113
        return path
    if name in (bundled := bundled_worlds()):
        return bundled[name]
    if os.path.isdir(path):  # noqa: PTH112
        raise OrisError(f"{name} is a folder with no {DESCRIPTION_FILE}: name the .ors files in it")
    if not path.suffix and not os.path.lexists(path):
        hint = did_you_mean(name, bundled) or f"those are: {', '.join(bundled)}"
        raise OrisError(f"there is no file or bundled world called {name}; {hint}")
    return path

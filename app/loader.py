"""From what a user names as a world (files, `world.xml`, a folder, a bundled name) to its plan."""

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

_MAX_TEXT_BYTES = 4 * MAX_SOURCE_LENGTH  # No character takes more bytes.


def bundled_worlds() -> dict[str, Path]:
    folders = sorted((bundled_folder() / "worlds").iterdir())
    return {
        folder.name: folder / DESCRIPTION_FILE
        for folder in folders
        if (folder / DESCRIPTION_FILE).is_file()
    }


def read_text_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise OrisError(f"cannot read {path}: {cause_of(error)}") from None
    if len(data) > _MAX_TEXT_BYTES:
        raise OrisError(f"{path} is too large: a text has at most {MAX_SOURCE_LENGTH:,} characters")
    return data


def load_plan(
    names: Sequence[str | os.PathLike[str]],
    seed: int | None = None,
    settings: Mapping[str, str] | None = None,
    allow_read: Sequence[str | os.PathLike[str]] = (),
    make_external: Callable[[Path, list[Path]], SystemSource] = SystemSource,
) -> tuple[WorldSpec, SystemSource]:
    paths = [locate(os.fspath(name)) for name in names]
    folder = paths[0].parent
    # Naming a file on the command line is what allows its folder.
    external = make_external(folder, [*(path.parent for path in paths), *map(Path, allow_read)])

    def read_source(name: str, span: Span) -> Source:
        data = external.read(name)
        if isinstance(data, str):
            raise CompileError(span, f"cannot read '{name}': {data}")
        return Source(str(folder / name), decode_source(data, str(folder / name)), name)

    try:
        described = paths[0].suffix.lower() == ".xml"
        spec = (
            read_world_xml(read_text_file(paths[0]), str(paths[0]), read_source)
            if described
            else WorldSpec(paths[0].stem)
        )
    except CompileError as refusal:
        raise CodeError([refusal.diagnostic()]) from None
    for path in paths[described:]:
        if path.suffix.lower() == ".xml":
            raise OrisError(f"{path}: a world has one description, and it comes first")
        name = _name_from(folder, path)
        spec.sources.append(Source(str(path), decode_source(read_text_file(path), str(path)), name))
    spec.seed = spec.seed if seed is None else seed
    overrides = [_override(name, text) for name, text in (settings or {}).items()]
    spec.overrides = [each for each in overrides if not scheduling.is_for_scheduler(each)]
    try:
        spec.scheduling = scheduling.parse_settings(
            [*filter(scheduling.is_for_scheduler, overrides)]
        )
    except CompileError as refusal:
        raise CodeError([refusal.diagnostic()]) from None
    return spec, external


def _name_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path.absolute().as_posix()


def _override(name: str, text: str) -> VariableSetting:
    span = whole_span(Source("--set", ""))
    try:
        text.encode()
    except UnicodeError:
        refusal = CompileError(span, f"cannot set '{name}': the value is not UTF-8")
        raise CodeError([refusal.diagnostic()]) from None
    return VariableSetting(name, text, span)


def locate(name: str) -> Path:
    path, bundled = Path(name), bundled_worlds()
    if os.path.isfile(path / DESCRIPTION_FILE):  # noqa: PTH113 (Path's own raises for a name that is too long)
        return path / DESCRIPTION_FILE
    if name in bundled and not path.is_file():
        return bundled[name]
    if os.path.isdir(path):  # noqa: PTH112
        raise OrisError(f"{name} is a folder with no {DESCRIPTION_FILE}: name the .ors files in it")
    if not path.suffix and not os.path.lexists(path):
        hint = did_you_mean(name, bundled) or f"those are: {', '.join(bundled)}"
        raise OrisError(f"there is no file or bundled world called {name}; {hint}")
    return path

"""This module is a world's content-addressed store: every file that it has read, by name and hash.

A name is a POSIX path from the world's folder. Each file is read once, and changes only through a
journalled input, such as a hot reload. Only the host's code may read a new file from disk, and on a
server only by a name that the host wrote or allowed. Users' code reaches the files that are in the
store already, and the bundled ones.
"""

import posixpath
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Literal, TypeAlias, cast

import msgpack
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from oris.common.hashes import hash_of
from oris.protocol.picture import Asset, Part
from oris.protocol.source_text import decode_source
from oris.protocol.uploads import is_sound_name
from oris.server.interp.vm.code import Fault, Source
from oris.server.runtime.external import BUNDLED, MAX_NAME_LENGTH, MISSING
from oris.server.runtime.file_metadata import FileMetadata, ReadRule, TableOptions
from oris.server.runtime.subsystems import Subsystem

if TYPE_CHECKING:
    from oris.scene.model import Model

UPLOADS = "@uploads"  # This folder of the store has the files that users have uploaded.
_MODEL_CACHE_SIZE = 16
ONLY_WRITTEN = (
    "a served world reads only names that its host wrote, and folders given to --allow-read"
)

AssetKind: TypeAlias = Literal["model", "image", "sound"]
_KIND_NAMES: dict[AssetKind, str] = {"model": "a model", "image": "an image", "sound": "a sound"}


class StoredContent(Struct):
    """This record is the content store in a snapshot."""

    hashes: dict[str, str]  # Each name has the SHA-256 of its contents, in hex.
    blobs: dict[str, bytes]  # Each hash has its contents.
    found: dict[str, str]  # This is `ContentStore.resolved`.
    assets: dict[str, Asset]  # The keys are a kind and a name, as in "model sheep.wrl".
    # This is `ContentStore.metadata`, which snapshots of format 1 lack.
    notes: FileMetadata = msgspec.field(default_factory=FileMetadata)


class ContentStore(Subsystem):
    """The store resolves the names that code gives, keeps their bytes, and decodes the assets.

    `read` returns a file's bytes, or a text that says why it cannot. `written_names` returns the
    strings in the host's code, which are the names that a served world may read.
    """

    def __init__(
        self,
        read: Callable[[str], bytes | str],
        written_names: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self._read = read
        self._written_names = written_names
        self.revision = 0  # It counts the times that files were replaced, and is not stored.
        self.hashes: dict[str, str] = {}
        self.blobs: dict[str, bytes] = {}
        # These assets were decoded without error. The keys are a kind and a name.
        self.assets: dict[str, Asset] = {}
        self.resolved: dict[str, str] = {}  # It caches `find`, by its arguments joined as lines.
        self.metadata = FileMetadata()
        # This is set while a journal of format 1 plays: its `readTable` assumed a header.
        self.assumes_header = False
        self._models: dict[Asset, Model] = {}  # This LRU cache has the most recently used last.
        self._lengths: dict[Asset, float] = {}  # These are the sounds' lengths in seconds.
        self.warnings: list[str] = []  # The file readers' warnings wait here for the host.

    def save(self) -> StoredContent:
        return StoredContent(self.hashes, self.blobs, self.resolved, self.assets, self.metadata)

    def restore(self, stored: StoredContent) -> None:
        self.hashes, self.blobs, self.resolved = stored.hashes, stored.blobs, stored.found
        self.assets, self.metadata = stored.assets, stored.notes

    def scratch_copy(self, read: Callable[[str], bytes | str]) -> "ContentStore":
        """Returns a copy in which to read files that this store is not to remember."""
        copy = ContentStore(read)
        copy.hashes, copy.blobs = dict(self.hashes), dict(self.blobs)
        copy.resolved = dict(self.resolved)
        copy.metadata = FileMetadata(lacking=self.metadata.lacking)
        return copy

    def adopt(self, revised: "ContentStore") -> None:
        """Takes the files and assets of a scratch copy, and drops what they replace."""
        self.hashes = revised.hashes
        self.blobs = {digest: revised.blobs[digest] for digest in self.hashes.values()}
        self.assets |= revised.assets
        lacking = self.metadata.lacking | revised.metadata.lacking
        self.metadata = replace(self.metadata, lacking=lacking)
        self.warnings += revised.warnings
        self._models.clear()
        self._lengths.clear()
        self.revision += 1

    def read_rule(self) -> ReadRule:
        in_code = self._written_names() if self.metadata.policy else frozenset()
        return ReadRule(self.metadata, in_code)

    def add(self, name: str, data: bytes) -> None:
        digest = self.hashes[name] = hash_of(data)
        self.blobs[digest] = data

    def asset_bytes(self, digest: str) -> bytes | None:
        """Returns an asset's file by hash, but no source file, which clients may not fetch."""
        in_asset = any(digest == each for asset in self.assets.values() for _, each in asset.files)
        return self.blobs[digest] if in_asset else None

    def _contents(self, name: str, may_read: bool) -> bytes:
        """Returns a file's bytes, reading it if need be and allowed. Raises `OSError`."""
        if name not in self.hashes:
            # A forbidden file is not looked for, so no error tells whether it exists.
            answer = self._read(name) if may_read or name.startswith(f"{BUNDLED}/") else MISSING
            if isinstance(answer, str):
                raise (FileNotFoundError if answer == MISSING else OSError)(answer)
            self.add(name, answer)
        return self.bytes_of(name)

    def find(self, written: str, source: Source, bundled_folder: str, in_file: bool = False) -> str:
        """Resolves a name as code wrote it to a name in the store, and reads that file.

        It looks beside the source, then in the world's folder, then in `bundled_folder` of oris's
        own assets: "lib" for sources and tables, or "vrml" for models, images and sounds. With
        `in_file`, the name stands in a source file, so no creator can have chosen it.
        """
        if len(written) > MAX_NAME_LENGTH:
            raise Fault(f"there is no file '{written[:200]}', whose name is too long")
        folder = posixpath.dirname(source.path)
        key = f"{bundled_folder}\n{folder}\n{source.trusted}\n{written}"
        if key in self.resolved:
            return self.resolved[key]
        places = dict.fromkeys([folder, "", f"{BUNDLED}/{bundled_folder}"])
        names = [resolve_name(place, written) for place in places]
        may_read = [
            source.trusted and (in_file or self.read_rule().allows(written, name)) for name in names
        ]
        for name, may in zip(names, may_read, strict=True):
            try:
                self._contents(name, may)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise Fault(f"cannot read '{written}': {error}") from None
            return self.resolved.setdefault(key, name)
        looked_beside = may_read[0]
        where = "beside the code" if looked_beside else "among the world's files"
        hint = f"; {ONLY_WRITTEN}" if source.trusted and not looked_beside else ""
        raise Fault(f"there is no file '{written[:200]}' {where} or bundled with oris{hint}")

    def unique_data_file(self, written: str) -> str:
        """Returns the data file that a written name resolved to, or "" unless there is just one."""
        names = {name for asked, name in self.resolved_names("lib") if asked == written}
        return names.pop() if len(names) == 1 else ""

    def is_data_file(self, name: str) -> bool:
        return not name.endswith(".ors") and any(name == n for _, n in self.resolved_names("lib"))

    def resolved_names(self, bundled_folder: str = "") -> Iterator[tuple[str, str]]:
        """Yields each name as code wrote it, with the name in the store that it resolved to.

        Given a `bundled_folder`, it yields only the names that `find` was asked with that folder.
        """
        for key, name in self.resolved.items():
            folder, _, _, written = key.split("\n", 3)
            if bundled_folder in ("", folder):
                yield written, name

    def find_data(self, written: str, source: Source, in_file: bool = False) -> str:
        """Finds a table or a source. An upload is refused: only a worker parses untrusted files."""
        name = self.find(written, source, "lib", in_file)
        if name.startswith(f"{UPLOADS}/"):
            raise Fault(f"'{written}' was uploaded as a model or an image")
        return name

    def bytes_of(self, name: str) -> bytes:
        return self.blobs[self.hashes[name]]

    def record_table_options(self, name: str, options: TableOptions) -> None:
        """Notes how a table was read. A later version must be readable in that way too."""
        tables = self.metadata.tables
        if options not in (known := tables.get(name, ())):
            self.metadata = replace(self.metadata, tables=tables | {name: (*known, options)})

    def read_include(self, written: str, includer: Source) -> Source:
        """Returns an included source. Errors will name it by its path from the includer's name."""
        name = self.find_data(written, includer, in_file=bool(includer.path))
        is_relative = includer.path and not name.startswith(BUNDLED)
        shown = posixpath.join(posixpath.dirname(includer.name), written) if is_relative else name
        text = decode_source(self.bytes_of(name), shown)
        return Source(shown, text, name, includer.author, includer.trusted)

    def asset(self, kind: AssetKind, written: str, source: Source) -> Asset:
        """Finds a model, an image or a sound, and decodes it if this is its first use."""
        name = self.find(written, source, "vrml")
        if asset := self.assets.get(_asset_key(kind, name)):
            return asset
        if name.startswith(f"{UPLOADS}/"):  # A worker must decode an upload first.
            raise Fault(f"'{written}' was not uploaded as {_KIND_NAMES[kind]}")
        return self.load_asset(kind, name, source.trusted)

    def load_asset(self, kind: AssetKind, name: str, may_read: bool) -> Asset:
        """Decodes an asset, to refuse a broken file and to learn which other files it needs."""
        # NumPy and the readers are slow to import, and many worlds never need them.
        from oris.scene.errors import SceneError
        from oris.scene.loading import load_model, load_sound, load_texture

        needed: dict[str, str] = {}  # Each file that the reader got has its hash.
        sought: dict[str, None] = {}  # It asked for these, whether they exist or not.

        def read(other: str) -> bytes:
            sought[other] = None
            data = self._contents(other, may_read)
            needed[other] = self.hashes[other]
            return data

        try:
            model = load_model(name, read) if kind == "model" else None
            clip = load_sound(name, read) if kind == "sound" else None
            if kind == "image":
                load_texture(name, read)  # Only its errors, and the files that it reads, matter.
        except SceneError as error:
            raise Fault(str(error)) from None
        asset = self.assets[_asset_key(kind, name)] = Asset(name, tuple(needed.items()))
        if clip is not None:
            self._lengths[asset] = clip.seconds
        if model is not None:
            self.warnings += model.warnings
            self._cache_model(asset, model)
            lacking = tuple(each for each in sought if each not in needed)
            if may_read and lacking != self.metadata.lacking.get(name, ()):
                by_model = self.metadata.lacking | {name: lacking}
                self.metadata = replace(self.metadata, lacking=by_model)
        return asset

    def kinds_and_assets(self) -> list[tuple[AssetKind, Asset]]:
        return [(cast(AssetKind, key.split()[0]), each) for key, each in self.assets.items()]

    def seconds_of(self, clip: Asset) -> float:
        if clip not in self._lengths:
            from oris.scene.errors import SceneError
            from oris.scene.loading import load_sound

            try:
                self._lengths[clip] = load_sound(clip.entry, self._reader(clip)).seconds
            except SceneError as error:
                raise Fault(str(error)) from None
        return self._lengths[clip]

    def triangles(self, part: Part) -> Sequence[float]:
        """Returns a part's triangles, with nine coordinates for each.

        A model's coordinates are rounded to float32, since their lower bits may differ by machine.
        """
        import numpy as np

        from oris.scene import measure
        from oris.scene.faces import Faces

        if part.model is None:
            if not part.faces:
                return []
            corners = np.fromiter(chain.from_iterable(part.faces), np.int64)
            sizes = np.fromiter(map(len, part.faces), np.int64)
            faces = Faces(np.array(part.points, float), corners, sizes)
            return array("d", faces.positions[faces.triangulate()].tobytes())
        triangles = measure.triangles(self.model(part.model))
        return array("d", triangles.astype("f4").astype(float).tobytes())

    def model(self, asset: Asset) -> "Model":
        """Returns a decoded model, from the cache if it is still there."""
        from oris.scene.loading import load_model

        model = self._models.pop(asset, None) or load_model(asset.entry, self._reader(asset))
        return self._cache_model(asset, model)

    def _cache_model(self, asset: Asset, model: "Model") -> "Model":
        self._models[asset] = model
        if len(self._models) > _MODEL_CACHE_SIZE:
            del self._models[next(iter(self._models))]
        return model

    def _reader(self, asset: Asset) -> Callable[[str], bytes]:
        """Returns a function that reads the asset's files, as they were when it was loaded."""
        files = dict(asset.files)

        def read(name: str) -> bytes:
            if name not in files:
                raise FileNotFoundError(MISSING)
            return self.blobs[files[name]]

        return read

    def add_upload(self, files: Sequence[tuple[str, bytes]], is_model: bool) -> str:
        """Stores uploaded files, each a name and its bytes, and returns the first's stored name.

        Their folder is named for their contents, so that no name ever changes its meaning.
        """
        stamp = hash_of(msgpack.packb([list(each) for each in files]))[:8]
        named = [(f"{UPLOADS}/{stamp}/{name}", data) for name, data in files]
        for name, data in named:
            self.add(name, data)
        entry = named[0][0]
        asset = Asset(entry, tuple((name, self.hashes[name]) for name, _ in named))
        kind: AssetKind = "model" if is_model else "sound" if is_sound_name(entry) else "image"
        self.assets[_asset_key(kind, entry)] = asset
        return entry

    def uploaded_bytes(self) -> int:
        uploads = {digest for name, digest in self.hashes.items() if name.startswith(f"{UPLOADS}/")}
        return sum(len(self.blobs[digest]) for digest in uploads)


def resolve_name(folder: str, written: str) -> str:
    return posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))


def _asset_key(kind: AssetKind, name: str) -> str:
    return f"{kind} {name}"

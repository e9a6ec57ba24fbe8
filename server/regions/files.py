"""What one region reads, all have: so a file's first reading stands for the whole world."""

from itertools import islice
from typing import Any

from oris.server.regions.calls import ContentEntries
from oris.server.runtime.content import ContentStore


def all_files(content: ContentStore) -> ContentEntries:
    return ContentEntries(
        content.hashes, content.blobs, content.assets, content.resolved, content.metadata
    )


def add_files(content: ContentStore, files: ContentEntries) -> None:
    content.hashes |= files.hashes
    content.blobs |= files.blobs
    content.assets |= files.assets
    content.resolved |= files.found
    if files.notes is not None:
        content.metadata = content.metadata.merged(files.notes)


class NewFiles:
    """Reading only adds to a content store, so what is new is at its end."""

    def __init__(self, content: ContentStore) -> None:
        self._content = content
        self._counts = [*map(len, self._tables())]
        self._notes, self._revision = content.metadata, content.revision

    def files(self) -> ContentEntries | None:
        content = self._content
        if content.revision != self._revision:
            return None  # Files were replaced, by an input that every region applies for itself.
        hashes, blobs, assets, found = new = [
            dict(islice(table.items(), count, None)) if len(table) > count else {}
            for table, count in zip(self._tables(), self._counts, strict=True)
        ]
        notes = None if content.metadata is self._notes else content.metadata
        return ContentEntries(hashes, blobs, assets, found, notes) if any(new) or notes else None

    def _tables(self) -> list[dict[str, Any]]:
        content = self._content
        return [content.hashes, content.blobs, content.assets, content.resolved]

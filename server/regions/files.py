"""This module shares the files that one region reads with all, so each is read once for all."""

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
    content.resolved |= files.resolved
    if files.metadata is not None:
        content.metadata = content.metadata.merged(files.metadata)


class NewFiles:
    """This tracker finds the entries that a content store has gained since it was made.

    Reading only appends to the store's tables, so the new entries are at their ends.
    """

    def __init__(self, content: ContentStore) -> None:
        self._content = content
        self._counts = [*map(len, self._tables())]
        self._metadata, self._revision = content.metadata, content.revision

    def entries(self) -> ContentEntries | None:
        content = self._content
        if content.revision != self._revision:
            return None  # Files were replaced, by an input that every region applies for itself.
        hashes, blobs, assets, resolved = new = [
            dict(islice(table.items(), count, None)) if len(table) > count else {}
            for table, count in zip(self._tables(), self._counts, strict=True)
        ]
        changed = None if content.metadata is self._metadata else content.metadata
        entries = ContentEntries(hashes, blobs, assets, resolved, changed)
        return entries if any(new) or changed else None

    def _tables(self) -> list[dict[str, Any]]:
        content = self._content
        return [content.hashes, content.blobs, content.assets, content.resolved]

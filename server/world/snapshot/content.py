"""The files that a world has read, as a snapshot stores them."""

import msgspec
from msgspec import Struct

from oris.protocol.picture import Asset
from oris.server.runtime.content import ContentStore
from oris.server.runtime.file_metadata import FileMetadata


class StoredContent(Struct):
    hashes: dict[str, str]  # Each name has the SHA-256 of its contents, in hex.
    blobs: dict[str, bytes]  # Each hash has its contents.
    found: dict[str, str]  # Each name that code wrote in some folder has the name that it meant.
    assets: dict[str, Asset]  # The keys are a kind and a name, as in "model sheep.wrl".
    notes: FileMetadata = msgspec.field(default_factory=FileMetadata)  # Format 1 has none.


def content_data(content: ContentStore) -> StoredContent:
    return StoredContent(
        content.hashes, content.blobs, content.resolved, content.assets, content.metadata
    )


def restore_content(content: ContentStore, stored: StoredContent) -> None:
    content.hashes, content.blobs, content.resolved = stored.hashes, stored.blobs, stored.found
    content.assets, content.metadata = stored.assets, stored.notes

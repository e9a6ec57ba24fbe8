"""This module collects the tables, models, images and sounds that an export's code may name."""

import posixpath
from collections import defaultdict

from oris.protocol.exports import is_data_name
from oris.protocol.limits import MAX_ANSWER_BYTES
from oris.server.runtime.content import UPLOADS, ContentStore
from oris.server.runtime.external import BUNDLED

_MAX_TOTAL_BYTES = MAX_ANSWER_BYTES * 7 // 8  # The names need room in the answer too.


def data_files(content: ContentStore) -> dict[str, bytes | None]:
    """Returns each file under the name that code wrote, since an export's code is in one folder.

    The smallest are taken first. None stands for a file that does not fit, or whose name an export
    cannot have, or whose name has meant another file in another folder.
    """
    needed = {asset.entry: asset.files for asset in content.assets.values()}  # By main file.
    digests: dict[str, set[str]] = defaultdict(set)  # The hashes that each name has meant.
    for written, name in content.resolved_names():
        if not name.startswith((f"{BUNDLED}/", f"{UPLOADS}/")) and not name.endswith(".ors"):
            written = posixpath.normpath(written.replace("\\", "/"))
            digests[written].add(content.hashes[name])
            for other, digest in needed.get(name, ()):
                if not other.startswith(f"{BUNDLED}/"):
                    digests[_moved(other, name, written)].add(digest)
    files: dict[str, bytes | None] = {name: None for name, each in digests.items() if len(each) > 1}
    contents = {name: content.blobs[one] for name, (one, *others) in digests.items() if not others}
    room = _MAX_TOTAL_BYTES
    for name, data in sorted(contents.items(), key=lambda each: (len(each[1]), each[0])):
        files[name] = data if is_data_name(name) and len(data) <= room else None
        room -= len(files[name] or b"")
    return files


def _moved(part: str, old_model: str, new_model: str) -> str:
    """Returns the new name of a model's part, which is relative to the model and moves with it."""
    if old_model == new_model:
        return part
    relative = posixpath.relpath(f"/{part}", posixpath.dirname(f"/{old_model}"))
    return posixpath.normpath(posixpath.join(posixpath.dirname(new_model), relative))

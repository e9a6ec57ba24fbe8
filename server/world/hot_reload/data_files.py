"""This module hot-reloads tables, models, images and sounds, and updates whatever uses them."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from oris.protocol.events import HOST, Notice
from oris.protocol.picture import EFFECT_PART, Asset, FieldSetting, Shape
from oris.server.interp.vm.code import Fault
from oris.server.library.data import TableData, load_table, set_table_data
from oris.server.library.spatial.appearance import Appearance
from oris.server.library.spatial.models import Models
from oris.server.runtime.content import AssetKind, ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.external import MISSING
from oris.server.runtime.file_metadata import TableOptions
from oris.server.runtime.native_state import find_state


class FilesChanged(Struct, frozen=True, tag="FilesChanged"):
    """This input has the contents of each changed file, and of any others that those now need."""

    files: dict[str, bytes]


def with_files(
    content: ContentStore, files: Mapping[str, bytes], read: Callable[[str], bytes | str]
) -> ContentStore:
    """Returns a scratch copy of the store, in which those names have those contents."""
    revised = content.scratch_copy(read)
    for name, data in files.items():
        revised.add(name, data)
    return revised


def referenced_files(content: ContentStore, asset: Asset) -> set[str]:
    """Returns the names of the files that an asset uses, or has looked for and not found.

    An asset is a model, an image or a sound, and its `entry` is its main file.
    """
    return {*dict(asset.files), *content.metadata.lacking.get(asset.entry, ())}


def assets_using(content: ContentStore, names: Collection[str]) -> list[tuple[AssetKind, Asset]]:
    return [
        (kind, asset)
        for kind, asset in content.kinds_and_assets()
        if not referenced_files(content, asset).isdisjoint(names)
    ]


def reload_data_files(
    env: Environment, content: ContentStore, events: EventQueue, change: FilesChanged
) -> None:
    """Replaces the files. It reads nothing external, so all regions and replays agree."""
    revised = with_files(content, change.files, lambda name: MISSING)
    shown = ", ".join(change.files)
    try:
        replacements = {
            asset: revised.load_asset(kind, asset.entry, may_read=True)
            for kind, asset in assets_using(content, change.files)
        }
    except Fault as fault:
        events.send(HOST, Notice(f"the world keeps what it had of {shown}: {fault}"))
        return
    content.adopt(revised)
    env.singleton(Models).forget()
    events.send(HOST, Notice(f"the world now has the latest version of {shown}"))
    _update_tables(env, content, events, change.files)
    if replacements:
        _update_bodies(env, content, replacements)


def _update_tables(
    env: Environment, content: ContentStore, events: EventQueue, files: Mapping[str, bytes]
) -> None:
    read_again = cache(partial(load_table, content))
    for instance in env.instances(env.state.classes["@Table"]):
        if (old := find_state(instance, TableData)) is None:
            continue
        # A table from a snapshot of format 1 has only the name that was written, and no sheet.
        path = old.path or content.unique_data_file(old.file)
        if path not in files:
            continue
        try:
            if old.numbers and not old.path:
                raise Fault("it is not known which sheet that was, so call readTable again")
            new = read_again(old.file, path, TableOptions(old.sheet, old.has_header))
        except Fault as fault:
            notice = f"{instance.name} keeps the old rows of {path}: {fault}"
            events.send(HOST, Notice(notice))
        else:
            set_table_data(instance, new)  # Nothing changes a table's cells, so they can be shared.


def _update_bodies(
    env: Environment, content: ContentStore, replacements: Mapping[Asset, Asset]
) -> None:
    updated = cache(partial(_updated_shape, content, replacements))
    for body in env.space.bodies():
        if isinstance(old := body.shape, Shape) and (new := updated(old)) != old:
            body.shape = new
            env.space.mark_reshaped(body)
            if appearance := find_state(body.instance, Appearance):
                appearance.settings = len(new.settings)  # This count is charged as memory.


def _updated_shape(
    content: ContentStore, replacements: Mapping[Asset, Asset], shape: Shape
) -> Shape:
    def latest(asset: Asset | None) -> Asset | None:
        return asset and replacements.get(asset, asset)

    def still_fits(setting: FieldSetting) -> bool:
        """Accepts an effect's parameter, and a pose or animation that the new model can take."""
        if setting.part == EFFECT_PART:
            return True
        old, new = shape.parts[setting.part].model, parts[setting.part].model
        if new is None or new == old:
            return True
        rig = content.model(new).rig
        node = rig.behaviour.nodes.get(setting.node) if rig else None
        return node is not None and len(node.values.get(setting.field, ())) == len(setting.value)

    parts = tuple(
        replace(each, model=latest(each.model), texture=latest(each.texture))
        for each in shape.parts
    )
    return replace(
        shape,
        parts=parts,
        texture=latest(shape.texture),
        settings=tuple(filter(still_fits, shape.settings)),
        sounds=tuple(replace(each, clip=latest(each.clip)) for each in shape.sounds),
    )

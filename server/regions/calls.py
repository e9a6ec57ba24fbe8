"""All that passes between a region and whoever drives it. Only a `Step` changes a region."""

from typing import TypeAlias

from msgspec import Struct

from oris.protocol.events import Embodied, Event
from oris.protocol.picture import Asset
from oris.protocol.queries import Query
from oris.protocol.roles import Role
from oris.server.runtime.file_metadata import FileMetadata
from oris.server.world.journal import AnyInput
from oris.server.world.loading.spec import Split
from oris.server.world.world import Row

HOME = 0  # The region that has whatever is nowhere in space.


class RegionSpec(Struct, frozen=True):
    """What a region starts from."""

    index: int
    split: Split
    snapshot: bytes
    border: bytes = b""  # What it has from the others. With none, the snapshot is the whole world.
    step: int = 0  # The last that it has taken.


class ContentEntries(Struct, frozen=True):
    """Entries of a content store."""

    hashes: dict[str, str]
    blobs: dict[str, bytes]
    assets: dict[str, Asset]
    found: dict[str, str]
    notes: FileMetadata | None = None  # It is None if they have not changed.


class RunCycle(Struct, frozen=True):
    pass


class CheckEdit(Struct, frozen=True):
    """Checks an edit, and takes none of it."""

    user: int
    input: AnyInput


class ApplyInputs(Struct, frozen=True):
    """Each region does its own part of these inputs. The one that leads does what is no one's."""

    inputs: tuple[tuple[int, AnyInput], ...]
    leads: bool
    # Without it nobody crosses. All must agree, or one who has just crossed is in no view.
    refreshes_ghosts: bool = True


class MoveAvatar(Struct, frozen=True):
    """Sends a user's avatar to that region."""

    user: int
    region: int


class FinishRun(Struct, frozen=True):
    """Runs `onRunEnd`."""


StepTask: TypeAlias = RunCycle | CheckEdit | ApplyInputs | MoveAvatar | FinishRun


class RegionStep(Struct, frozen=True):
    """Takes in what the regions sent in the step before, and does the task. Gives a `Reply`."""

    number: int
    files: tuple[ContentEntries, ...]
    packets: tuple[bytes, ...]
    task: StepTask | None


class StepReply(Struct, frozen=True):
    packets: tuple[bytes, ...]  # One for each region, itself included; or none.
    files: ContentEntries | None  # Those that it has just read.
    events: list[tuple[int, Event]]
    row: Row
    agent_rows: dict[str, Row]
    results: Row
    failures: int
    avatars: dict[int, Embodied]  # By user.
    gauges: dict[str, float]
    exit_status: int | None
    can_run_again: bool
    accepts: bool  # The edit that it has vetted.
    can_change: bool = False  # Another cycle could change or record something.


class Save(Struct, frozen=True):
    """Gives a `RegionSpec`."""


class GetDigest(Struct, frozen=True):
    pass


class GetPicture(Struct, frozen=True):
    """Gives a `Picture` of its own bodies."""


class GetPanels(Struct, frozen=True):
    pass


class GetFiles(Struct, frozen=True):
    """Gives all its `ContentEntries`."""


class RunQuery(Struct, frozen=True):
    """Gives a finding, or the text of a denial."""

    role: Role
    query: Query


class ContinueJobs(Struct, frozen=True):
    """Does a slice of the background jobs. Gives their answers, and whether any job is left."""


class Find(Struct, frozen=True):
    """Gives whether it has each of these instances, by name, or flows, by number."""

    wanted: tuple[str | int, ...]


class GetInfo(Struct, frozen=True):
    """Gives `WorldInfo`."""


class WorldInfo(Struct, frozen=True):
    """What all regions agree on, and only an input can change."""

    step_seconds: float
    edits: int
    users: list[int]
    last_user: int
    sources: dict[str, str]  # The texts of the world's own files, by path.
    included_in_vain: set[str]
    notes: list[str]  # What it could not keep of another engine's snapshot.
    share: int  # Each user's share of a cycle, in micro-instructions.


RegionQuery: TypeAlias = (
    Save | GetDigest | GetPicture | GetPanels | GetFiles | RunQuery | ContinueJobs | Find | GetInfo
)
RegionCall: TypeAlias = RegionStep | RegionQuery

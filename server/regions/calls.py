"""This module defines the calls that a coordinator makes on a region, and their results.

Only a `RegionStep` changes a region's state, so a snapshot and the steps since then restore it.
"""

from typing import TypeAlias

from msgspec import Struct

from oris.protocol.events import Embodied, Event
from oris.protocol.picture import Asset
from oris.protocol.queries import Query
from oris.protocol.roles import Role
from oris.server.runtime.file_metadata import FileMetadata
from oris.server.runtime.recorder import Row
from oris.server.world.journal import AnyInput
from oris.server.world.loading.spec import Split

HOME = 0  # This region owns whatever has no position, and runs `onCycleEnd` and `onRunEnd`.


class RegionSpec(Struct, frozen=True):
    """A spec is all that a region starts from, whether it is new or restored."""

    index: int
    split: Split
    snapshot: bytes
    border: bytes = b""  # The saved `BorderExchange`. Without one, the snapshot is the whole world.
    step: int = 0  # The number of the last step that the region has taken.


class ContentEntries(Struct, frozen=True):
    """These entries of one region's content store are shared with the other regions.

    `hashes` has each file's hash by its name, and `blobs` its bytes by that hash. `assets` has the
    files that were decoded, and `resolved` the file that each name in code was found to mean.
    """

    hashes: dict[str, str]
    blobs: dict[str, bytes]
    assets: dict[str, Asset]
    resolved: dict[str, str]
    metadata: FileMetadata | None = None  # None means that it has not changed.


class RunCycle(Struct, frozen=True):
    """This task runs one cycle."""


class CheckEdit(Struct, frozen=True):
    """This task checks an edit and commits none of it: the first phase of a two-phase commit."""

    user: int
    input: AnyInput


class ApplyInputs(Struct, frozen=True):
    """This task has a region apply its own part of these inputs, each of which is with its user.

    An input's lead is the region that owns what the input is about, or else the home region.
    """

    inputs: tuple[tuple[int, AnyInput], ...]
    leads: bool  # The lead region also does the part that belongs to no instance.
    # Without a refresh no agent migrates. All regions must be given the same value, or an agent
    # that has just migrated would be in no view.
    refreshes_ghosts: bool = True


class MoveAvatar(Struct, frozen=True):
    """This task migrates a user's avatar to the given region, wherever the avatar stands."""

    user: int
    region: int


class FinishRun(Struct, frozen=True):
    """This task runs `onRunEnd`."""


StepTask: TypeAlias = RunCycle | CheckEdit | ApplyInputs | MoveAvatar | FinishRun


class RegionStep(Struct, frozen=True):
    """A step has a region apply the packets of the previous step, and then do a task.

    Its result is a `StepReply`. A region that is given its last step again repeats its reply.
    """

    number: int
    files: tuple[ContentEntries, ...]
    packets: tuple[bytes, ...]
    task: StepTask | None


class StepReply(Struct, frozen=True):
    """A reply has all that a region produced in one step, and its status afterwards."""

    packets: tuple[bytes, ...]  # There is one for each region, the sender included, or none.
    files: ContentEntries | None  # The files that the region read in this step.
    events: list[tuple[int, Event]]  # Each comes with its audience.
    row: Row  # This and the next two hold what `record` and `result` were given in this step.
    agent_rows: dict[str, Row]
    results: Row
    failures: int  # The number of run-time errors in this step.
    avatars: dict[int, Embodied]  # By user.
    gauges: dict[str, float]  # The region's metrics, by name.
    exit_status: int | None
    can_run_again: bool  # Some flow can run again with no more input.
    accepts: bool  # It is False only if the task was `CheckEdit`, and the edit was refused.
    can_change: bool  # Another cycle could change or record something.


class Save(Struct, frozen=True):
    """This query returns a `RegionSpec` of the region as it is now."""


class GetDigest(Struct, frozen=True):
    """This query returns a hash of the region's state, with its undelivered messages."""


class GetPicture(Struct, frozen=True):
    """This query returns a `Picture` of the region's own bodies, without its ghosts."""


class GetPanels(Struct, frozen=True):
    """This query returns the region's panels, by user."""


class GetFiles(Struct, frozen=True):
    """This query returns the region's whole content store, as `ContentEntries`."""


class RunQuery(Struct, frozen=True):
    """This query returns the result of a user's query, or its `Denied` error."""

    role: Role
    query: Query


class ContinueJobs(Struct, frozen=True):
    """This query runs a slice of the background jobs, and returns their answers and whether any job
    is left.
    """


class Find(Struct, frozen=True):
    """This query returns whether the region owns each instance, by name, or flow, by number."""

    wanted: tuple[str | int, ...]


class GetInfo(Struct, frozen=True):
    """This query returns `WorldInfo`."""


class WorldInfo(Struct, frozen=True):
    """This record has the facts that all regions agree on, and that only an input can change."""

    step_seconds: float
    edits: int  # The number of the latest edit.
    users: list[int]  # The users who are present.
    last_user: int  # The highest number that any user has had.
    sources: dict[str, str]  # The texts of the world's own files, by path.
    refused_includes: set[str]
    notes: list[str]  # Each names something that was lost from another engine's snapshot.
    share: int  # Each user's share of a cycle, in micro-instructions.


RegionQuery: TypeAlias = (
    Save | GetDigest | GetPicture | GetPanels | GetFiles | RunQuery | ContinueJobs | Find | GetInfo
)
RegionCall: TypeAlias = RegionStep | RegionQuery

"""What a world is loaded from: the same whether it came from files, `world.xml` or options."""

from dataclasses import dataclass, field

from msgspec import Struct

from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.code import Source
from oris.server.scheduler.scheduler import SchedulingMode


class AgentsSpec(Struct, frozen=True):
    class_name: str
    count: int
    settings: tuple[VariableSetting, ...]  # Named by attribute alone.
    span: Span


class ScenerySpec(Struct, frozen=True):
    file: str
    solid: bool
    span: Span


class Split(Struct, frozen=True):
    """Of space, into equal regions."""

    columns: int
    rows: int
    margin: float  # How far each sees past its borders.

    @property
    def count(self) -> int:
        return self.columns * self.rows


@dataclass
class WorldSpec:
    name: str = "world"
    seed: int = 0
    sources: list[Source] = field(default_factory=list)
    addons: Source | None = None  # In place of the default dialect.
    scenery: list[ScenerySpec] = field(default_factory=list)
    step: float | None = None
    mode: SchedulingMode | None = None
    space: tuple[float, float, bool] | None = None
    split: Split | None = None
    settings: list[VariableSetting] = field(default_factory=list)
    agents: list[AgentsSpec] = field(default_factory=list)
    overrides: list[VariableSetting] = field(
        default_factory=list
    )  # They win over all other settings.
    scheduling: dict[str, str] = field(default_factory=dict)  # Those of them for the scheduler.
    is_closed: bool = False  # It has no users, so only its own code will make instances.

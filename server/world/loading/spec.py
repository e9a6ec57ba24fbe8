"""This module defines the spec that a world is loaded from."""

from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.code import Source
from oris.server.scheduler.scheduler import SchedulingMode


class AgentsSpec(Struct, frozen=True):
    """An agents spec is an `<agents>` element: how many instances of a class to make at first."""

    class_name: str
    count: int
    settings: tuple[VariableSetting, ...]  # Their names are bare attributes.
    span: Span

    def qualified_settings(self) -> list[VariableSetting]:
        """Returns the settings with the class in their names, as in `Sheep.energy`."""
        prefix = f"{self.class_name}."
        return [replace(each, name=prefix + each.name.strip()) for each in self.settings]


class AgentGroup(Struct, frozen=True):
    """An agent group is an `<agents>` element that has been resolved against the program."""

    spec: AgentsSpec
    class_key: str
    presets: dict[str, str]  # The values that its instances get, after any overrides.


class ScenerySpec(Struct, frozen=True):
    """A scenery spec is a `<scene>` element: a model file that is part of the surroundings."""

    file: str
    solid: bool
    span: Span


class Split(Struct, frozen=True):
    """A split divides space into a grid of equal regions."""

    columns: int
    rows: int
    margin: float  # How far each region sees past its borders.

    @property
    def count(self) -> int:
        return self.columns * self.rows


@dataclass
class WorldSpec:
    """A world spec is all that loading needs, whether from source files, `world.xml` or options."""

    name: str = "world"
    seed: int = 0
    sources: list[Source] = field(default_factory=list)
    addons: Source | None = None  # This source replaces the default add-ons.
    scenery: list[ScenerySpec] = field(default_factory=list)
    step: float | None = None  # Seconds of world time in a cycle.
    mode: SchedulingMode | None = None
    space: tuple[float, float, bool] | None = None  # Its width, its height and whether it wraps.
    split: Split | None = None
    settings: list[VariableSetting] = field(default_factory=list)  # From `world.xml`.
    agents: list[AgentsSpec] = field(default_factory=list)
    overrides: list[VariableSetting] = field(default_factory=list)  # From options, which win.
    scheduling: dict[str, str] = field(default_factory=dict)  # The `scheduler.*` settings.
    is_closed: bool = False  # A closed world has no users, so only its own code makes instances.

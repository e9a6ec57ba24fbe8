"""This module is a world's composition root: it constructs the subsystems and connects them.

Only code that coordinates several subsystems takes the whole set. Other functions take the ones
that they use, and no native can import this module.
"""

from dataclasses import dataclass, field
from functools import partial

from oris.server.library.catalog import TOPICS
from oris.server.library.plugins.objects import PluginObjects
from oris.server.library.plugins.registry import Plugins
from oris.server.library.reflexes import ReflexCode
from oris.server.library.spatial.models import Models
from oris.server.library.subscriptions import MessageBus
from oris.server.library.users import Users
from oris.server.runtime.background_jobs import BackgroundJobs
from oris.server.runtime.budget_enforcer import BudgetEnforcer
from oris.server.runtime.buffered_recorder import BufferedRecorder
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.external import ExternalSource
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.garbage_collector import GarbageCollector
from oris.server.runtime.history import EditHistory
from oris.server.runtime.hooks import install_hooks
from oris.server.runtime.host_file_names import HostFileNames
from oris.server.runtime.installer import Installer
from oris.server.runtime.recorder import RowRecorder
from oris.server.runtime.subsystems import SubsystemRegistry


@dataclass
class WorldSetup:
    """The setup is how a world was opened, which its snapshots and exports repeat.

    `default_addons` is false if `world.xml` has replaced the library's default add-ons.
    `scheduling` has the `scheduler.*` settings, which override the program's mode.
    """

    seed: int
    default_addons: bool = True
    scheduling: dict[str, str] = field(default_factory=dict)
    split: tuple[int, int, float] | None = None  # A split world's columns, rows and margin.


class Subsystems(SubsystemRegistry):
    """This registry names the subsystems that the world's own code uses. It has no other state."""

    def __init__(self, seed: int, source: ExternalSource, plugins: Plugins) -> None:
        super().__init__(Environment(seed, lambda part: self.content.triangles(part)))
        self.setup = WorldSetup(seed)
        self.plugins = plugins
        self.jobs = BackgroundJobs()
        self.external = self.add(ExternalIO(source))
        self.events = self[EventQueue]
        self.history = self[EditHistory]
        self.recorder = self.add(BufferedRecorder(self.env.state), RowRecorder)
        self.failures = self[FailureTracker]
        self.budgets = self[BudgetEnforcer]
        self.collector = self[GarbageCollector]
        self.users = self[Users]
        self.bus, self.reflex_code = (
            self[MessageBus],
            self[ReflexCode],
        )  # Compiled natives use these.
        host_names = HostFileNames(self.env.program, self.history)
        read = partial(self.external.ask, "file")
        self.content: ContentStore = self.add(ContentStore(read, host_names.current))
        Models(self.env, self.content)
        topics = [*TOPICS, *plugins.topics.values()]
        self.installer = self.add(Installer(self, topics, plugins.find_library))
        self.add(PluginObjects(plugins.classes))
        install_hooks(self)

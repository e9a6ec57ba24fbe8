"""The panels with which a world is read and changed from inside. Nothing here knows of a window."""

from oris.client.ui.workbench.layout import DockLayout
from oris.client.ui.workbench.workbench import Workbench

__all__ = ["DockLayout", "Workbench"]

"""This package is the workbench: the dockable panels that inspect and change a running world.

It depends on no window, so the headset shows it too.
"""

from oris.client.ui.workbench.layout import DockLayout
from oris.client.ui.workbench.workbench import Workbench

__all__ = ["DockLayout", "Workbench"]

"""This package is the workbench: the dockable panels that inspect and change a running world.

It depends on no window, so the headset shows it too.
"""

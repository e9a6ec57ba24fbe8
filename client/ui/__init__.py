"""This package is the desktop client's user interface, much of which the headset shares.

`window` and `viewer` run the frame loops. `windowing` wraps GLFW, `interaction` turns input into
camera moves and intents, `overlay` wraps Dear ImGui, and `workbench` has the panels.
"""

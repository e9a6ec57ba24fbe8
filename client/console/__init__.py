"""This package runs console entries for both `oris console` and the workbench's console panel.

An entry is oRis code or a `:` command. Nothing here needs OpenGL or a terminal.
"""

"""This package changes the program of a running world.

A user's text first becomes a `draft`, which is parsed and aimed at its target. `commit` then
compiles and installs it, checks for conflicts and records it in the history. `undo` commits the
inverse of an earlier edit.
"""

"""This package is live coding: it changes the program of a running world.

A user's text first becomes a `draft`, which is rewritten for its target and parsed. `commit`
then compiles and installs it, checks for conflicts and records it in the history. `undo` commits
the inverse of an earlier edit. The hot reload of saved files, in `hot_reload`, commits edits too.
"""

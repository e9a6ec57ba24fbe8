"""This package is the terminal's side of `oris console`: an interactive prompt, or a pipe.

The commands themselves are in `oris.client.console`, which the workbench shares.
"""

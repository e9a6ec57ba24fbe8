"""This package turns the Python functions and classes of plug-ins into natives."""

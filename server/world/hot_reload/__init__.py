"""This package is hot reload: it applies the source and data files that the host has saved."""

"""This package holds the workbench's panels, one in each module."""

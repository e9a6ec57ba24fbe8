"""This package has one module for each render effect. `base` says how to write one."""

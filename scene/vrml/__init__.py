"""This package reads VRML97 (ISO/IEC 14772-1) in three passes.

`parser` turns each file into a node graph, `linker` expands the PROTOs and Inlines in that graph,
and `flatten` turns it into a model. During the last pass, `routing` turns the ROUTEs into the
model's behaviour.
"""

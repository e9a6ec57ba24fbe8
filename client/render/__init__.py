"""Draws pictures with ModernGL.

A `Stage` turns a picture into a `Scene` of placed figures, with no GL. A `Renderer` draws that
scene as a `Camera` sees it.

A `BakedMesh` is geometry that moves as one, and an `InstanceBatch` is its instances.
A model is an `AnimatedModel`:
a `Skeleton` of the joints that move, with a figure on each, posed for all its bodies at once.
"""

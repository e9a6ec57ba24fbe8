"""This package is the kernel language: a typed subset of Python that compiles to machine code.

The interpreter, the scheduler and the hot natives are written in it, over records in a flat heap.
`docs/engine.md` is its manual. `records.py` and `directives.py` are what kernel code is written
with, `heap.py` allocates, `lowering/` translates to LLVM's IR, and `units.py` links the result.
"""

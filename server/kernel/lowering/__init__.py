"""This package lowers kernel code from Python's syntax tree to LLVM's IR, in one pass.

`compiler.py` is the way in. `statements.py` and `expressions.py` walk a function, `operators.py`
has the arithmetic, and `values.py` the conversions. It is imported only when the cache misses.
"""

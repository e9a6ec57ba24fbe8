"""This package says what each instruction does, once, as a kernel function.

The interpreter's cases and the JIT's machine code are both generated from these functions.
`table.py` has the rules that they follow, and `catalog.py` numbers them.
"""

"""This package is the just-in-time compiler, which turns hot routines into machine code.

`tiering.py` decides when. `plan.py` gathers all that the code will depend on, `liveness.py` and
`escapes.py` analyse that, and `codegen.py` writes the IR, as calls of the same kernel functions
that the interpreter runs. LLVM inlines those. `vm/machine_code.py` has the contract that the code
keeps.
"""

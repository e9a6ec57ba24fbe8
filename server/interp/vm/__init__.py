"""This package is the virtual machine's data and its interpreter, written in the kernel language.

`operations/` defines what each instruction does. `decoder.py` turns bytecode into the steps that
`interpreter.py` runs, and the package `jit` beside this one compiles the hot ones.
"""

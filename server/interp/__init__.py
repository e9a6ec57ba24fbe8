"""This package is the oRis compiler and virtual machine.

An edit passes through `preprocessor` (includes), `syntax` (lexer and parser), `check` (type
checker) and `emit` (code generator), all driven by `compiler`. Then `linker` installs the result in
`vm`, which runs it. `instructions` declares the instruction set, `portable` gives code a stored
form, and `disassembler` lists it.
"""

FUEL = 250_000  # The micro-instructions, about 2 ms, that run between event loop passes.

"""This package is the oRis compiler and virtual machine.

An edit passes through `preprocessor` (includes), `syntax` (lexer and parser), `check` (type
checker) and `emit` (code generator), all driven by `compiler`. Then `linker` installs the result in
`vm`, which runs it. `portable` gives code a stored form, and `instructions` declares the
instruction set.
"""

FUEL = 250_000  # The micro-instructions, about 2 ms, that run between event loop passes.

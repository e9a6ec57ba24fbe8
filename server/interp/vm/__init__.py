"""This package is the virtual machine, a register machine, and its heap. mypyc compiles it."""

"""This package is the code generator, from typed trees to bytecode."""

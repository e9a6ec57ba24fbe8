"""This package defines portable code, a form of bytecode that outlives the engine that made it.

The VM's code packs opcodes into words, and refers to members and functions by numbers that one
world gave out. A portable routine names all of them, so another region or a later engine can
assemble it again, and go on with a flow that had stopped inside it.
"""

"""This package is the just-in-time compiler, which turns hot routines into machine code.

Read `vm/machine_code.py` first, for the contract that the code keeps, and then these.

    tiering.py    decides when to compile, and forgets code whose assumptions have failed
    plan.py       gathers all that a routine's code will depend on
    compiled.py   keeps each plan's code for later worlds
    codegen.py    writes the IR, as calls of the kernel functions that the interpreter runs
    frames.py     writes the IR that counts the budget, and that hands a frame back
    liveness.py   finds the registers that such an exit must write
    escapes.py    finds the arrays that can be freed at once
    choices.py    finds the `if` statements that need no branch
    loops.py      finds the loops whose first round is worth running apart
    support.py    has the few kernel functions that only machine code calls

`docs/engine.md` follows one loop through them.
"""

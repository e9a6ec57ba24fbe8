"""This package makes random well-typed programs, and compares the ways of running them.

`programs` and `edges` write those whose output the `evaluator` predicts, and `wild` and `models`
those that have next to no prediction. `ways` runs a batch of them in one world, and `comparison`
judges the outcomes. `tools/differential.py` does so for any range of seeds, in `workers`.
"""

"""This package is the simulation: a pure function of its seed and its ordered inputs.

`loading` builds a world at clock 0. Each input then enters through `input`. Code goes on to
`edits`, where it is drafted and committed, and saved files go to `hot_reload`. `inspection`,
`export` and `snapshot` read the world out, as answers, as source files and as bytes.
"""

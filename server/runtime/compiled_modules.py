"""This module lists the modules that mypyc compiles. `setup.py` and the Makefile run it too.

The engine also reads the list, so that a native is bound and priced alike in an uncompiled build.
"""

# These are only what a model's inner loops pass through, since each line slows every build.
COMPILED = {
    "server/interp/vm": "*",
    "server/scheduler": "*",
    "server/space": "algebra body broad_phase contour convex double_double elementary kd_tree "
    "lattice mesh plane pose_buffers query_results solids space",
    "server/runtime": "binding environment hooks native_state occupancy",
    "server/library": "containers flows maths objects randomness vectors",
    "server/library/spatial": "colors grid kinematics layer perception poses",
}


def is_in_compiled_module(function: object) -> bool:
    package, _, module = str(getattr(function, "__module__", "")).rpartition(".")
    names = COMPILED.get(package.removeprefix("oris.").replace(".", "/"), "").split()
    return module in names or "*" in names

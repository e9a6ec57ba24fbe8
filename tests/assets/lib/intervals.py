"""Allen's relations, straight from their definitions."""

DEFINITIONS = {
    ("before", "after"): lambda a, b, c, d: b < c,
    ("meets", "met-by"): lambda a, b, c, d: b == c,
    ("overlaps", "overlapped-by"): lambda a, b, c, d: a < c < b < d,
    ("starts", "started-by"): lambda a, b, c, d: a == c and b < d,
    ("during", "contains"): lambda a, b, c, d: c < a and b < d,
    ("finishes", "finished-by"): lambda a, b, c, d: c < a and b == d,
    ("equals", "equals"): lambda a, b, c, d: a == c and b == d,
}
RELATIONS = sorted({name for pair in DEFINITIONS for name in pair})


def relation(first, second):
    for (name, inverse), holds in DEFINITIONS.items():
        if holds(*first, *second):
            return name
        if holds(*second, *first):
            return inverse
    raise AssertionError(f"{first} or {second} is no interval")

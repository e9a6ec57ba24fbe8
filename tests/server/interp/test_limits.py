"""Source past a limit is refused at once. Source just under it works, at a cost linear in size."""

import sys

import pytest

import oris
from oris.server.interp.check.hierarchy import MAX_ANCESTORS
from oris.server.interp.syntax.cursor import MAX_CHAIN_LENGTH, MAX_NESTING, MAX_TYPE_DEPTH
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.vm.opcodes import MAX_REGISTERS
from tests.support import world_of


def each(template, count):
    return "".join(template.replace("#", str(n)).replace("^", str(n + 1)) for n in range(count))


def shown(expression):
    return f"int same(int n) {{ return n; }} execute {{ int n = 1; println({expression}); }}"


# A program of a given size that prints 1, the size that is refused, and the reason.
BOUNDED = {
    "length": (lambda n: shown("1").ljust(n), MAX_SOURCE_LENGTH + 1, "characters"),
    "parentheses": (lambda n: shown("(" * n + "1" + ")" * n), MAX_NESTING, "nested"),
    "calls": (lambda n: shown("same(" * n + "1" + ")" * n), MAX_NESTING, "nested"),
    "prefixes": (lambda n: shown("+ " * n + "n"), MAX_NESTING, "nested"),
    "choices": (lambda n: shown("n < 0 ? 0 : " * n + "1"), MAX_NESTING, "nested"),
    "assignments": (lambda n: shown("n *= " * n + "1"), MAX_NESTING, "nested"),
    "blocks": (lambda n: "execute " + "{" * n + "println(1);" + "}" * n, MAX_NESTING, "nested"),
    "ifs": (lambda n: f"execute {{ {'if (true) ' * n} println(1); }}", MAX_NESTING, "nested"),
    "sum": (lambda n: shown("1" + " + 0 * n" * n), MAX_CHAIN_LENGTH + 1, "chains"),
    "joins": (lambda n: shown("1" + ' + ""' * n), MAX_CHAIN_LENGTH + 1, "chains"),
    "logic": (
        lambda n: shown("true" + " && n > 0" * n + " ? 1 : 0"),
        MAX_CHAIN_LENGTH + 1,
        "chains",
    ),
    "accesses": (
        lambda n: shown("vec2(1, 0)" + ".normalized" * n + ".x > 0 ? 1 : 0"),
        MAX_CHAIN_LENGTH,
        "chains",
    ),
    "type": (
        lambda n: f"int{'[]' * n} a; execute {{ println(a.size + 1); }}",
        MAX_TYPE_DEPTH + 1,
        "nested",
    ),
    "locals": (
        lambda n: f"execute {{ {each('int v#;', n)} println(1); }}",
        MAX_REGISTERS + 1,
        "at once",
    ),
    "ancestors": (
        lambda n: "class C0 { }" + each("class C^ : C# { }", n) + shown("1"),
        MAX_ANCESTORS,
        "ancestors",
    ),
}

# These have no limit but the text's length.
UNBOUNDED = {
    "statements": lambda n: f"execute {{ int n; {each('n += #;', n)} }}",
    "else_ifs": lambda n: f"execute {{ int n; {each('if (n == #) n++; else ', n)} n--; }}",
    "cases": lambda n: f"execute {{ switch (1) {{ {each('case #: break;', n)} }} }}",
    "elements": lambda n: f"int[] a = [{each('#, ', n)}];",
    "arguments": lambda n: f"execute {{ int n; format({each('n, ', n)} n++); }}",
    "functions": lambda n: each("int f#(void) { return f^(); }", n) + f"int f{n}(void);",
    "globals": lambda n: each("def g# = g^;", n) + f"int g{n};",
    "attributes": lambda n: f"class C {{ {each('int a# = #;', n)} }} execute {{ new C; }}",
    "methods": lambda n: f"class C {{ {each('void m#(void) { }', n)} }}",
    "blocks": lambda n: each("execute { }", n),
    "instances": lambda n: "class C { }" + each("execute { new C; } int C.^::own;", n),
}


@pytest.mark.parametrize("shape", BOUNDED)
def test_at_the_limit_it_is_refused_and_just_under_it_works(shape):
    text_of, too_large, reason = BOUNDED[shape]
    with pytest.raises(oris.CodeError, match=reason):
        world_of(text_of(too_large))
    assert world_of(text_of(too_large - 5)).report.lines == ["1"]


@pytest.mark.parametrize(
    "opening", ["(", "[", "-", "{", "start {", "new int[", "(int)", "map<", "f("]
)
def test_nesting_far_past_the_limit_is_refused(opening):
    with pytest.raises(oris.CodeError):
        world_of("execute { " + opening * 10_000)


def test_a_comment_that_never_ends_is_refused_where_it_begins():
    with pytest.raises(oris.CodeError, match="1:8: error: this comment never ends"):
        world_of("int n; " + "/* " * 100_000)


def work_to_load(text):
    """Returns the count of Python and C calls, which does not depend on the machine."""
    world, calls = world_of(), []
    sys.setprofile(lambda frame, event, argument: calls.append(None))
    try:
        world.parse(text)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("shape", [*UNBOUNDED, "sum", "joins", "logic", "accesses", "locals"])
def test_cost_is_linear_in_size(shape):
    text_of = UNBOUNDED.get(shape) or BOUNDED[shape][0]
    assert work_to_load(text_of(400)) < 4.5 * work_to_load(text_of(100))

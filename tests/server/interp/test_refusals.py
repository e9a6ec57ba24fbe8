"""Rare mistakes are refused with a message that points at the text at fault."""

import pytest

import oris
from tests.support import world_of


@pytest.mark.parametrize(
    ("text", "culprit", "message"),
    [
        ("Object o = Object.01;", "Object.01", "they count from Object.1"),
        ("int n = 9223372036854775809;", "9223372036854775809", "does not fit in an int"),
        ("float x = 1e999;", "1e999", "does not fit in a float"),
        ("int n = 2 \u00d7 3;", "\u00d7", "U+00D7 (multiplication sign)"),
        ("Object.1::main { }", "main", "expected 'start' or 'execute'"),
        ("class A { const static int n = 1; }", "static", "write 'static' before 'const'"),
        ("static int n;", "static", "only a class's attribute can be static"),
        ("void f(void) = 0;", "0", 'expected native "name"'),
        ("void f(int a[]) { }", "[", "brackets go after the type"),
        ("map<int> m;", "map<int>", "a map has two types"),
        ("map<int[], int> m;", "int[]", "a map's key cannot be"),
        ("void f(List<int> a) { }", "List<int>", "takes no types in <>"),
        ("class A : int { }", "int", "'int' is not a class"),
    ],
)
def test_the_error_underlines_the_culprit(text, culprit, message):
    with pytest.raises(oris.CodeError) as refused:
        world_of(text)
    (diagnostic,) = refused.value.diagnostics
    assert message in diagnostic.message
    assert text[diagnostic.column - 1 :][: diagnostic.length] == culprit

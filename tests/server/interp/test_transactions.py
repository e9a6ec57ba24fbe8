"""A dry run and a refused edit both leave the program as it was."""

from contextlib import nullcontext

import pytest

from oris.protocol.errors import CodeError
from oris.server.interp.check.program import Program
from oris.server.interp.compiler import compile_edit
from oris.server.interp.vm.code import Source


def contents(program):
    numbers = {name: list(table.items) for name, table in program.numbers.tables().items()}
    return numbers, list(program.definitions()), dict(program.compiled), dict(program.enums)


def compile_text(program, text, **options):
    return compile_edit(program, None, [Source("edit", text)], **options)


@pytest.mark.parametrize(("ending", "commit"), [("", False), ("int h(void) { }", True)])
def test_nothing_of_the_edit_stays(ending, commit):
    program = Program()
    compile_text(program, "int f(void) { return 1; }")
    before = contents(program)
    text = "enum E { A } float x; float f(void) { return x; } float g(void) { return f(); }"
    with pytest.raises(CodeError) if ending else nullcontext():
        edit = compile_text(program, text + ending, commit=commit)
        assert edit.recompiled == {("", "f"), ("", "g")}
    assert contents(program) == before
    compile_text(program, text)
    assert contents(program) != before

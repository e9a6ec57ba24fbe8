"""All that the compiler emits is verified, and code that would break the engine's trust is not."""

import pytest
from msgspec.structs import replace

import oris
from oris.loader import bundled_worlds
from oris.server.interp.linker import Linker
from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.routine import (
    BaseMethodRef,
    BlockRef,
    FunctionRef,
    Instruction,
    LineEntry,
    LocalEntry,
    MemberRef,
    MethodRef,
    PortableRoutine,
    TypeRef,
)
from oris.server.interp.portable.verifier import verify
from oris.server.interp.portable.well_formed import InvalidCode
from tests.server.interp.test_cases import CASES
from tests.support import EventLog, world_of

INTS, STRINGS = ["array", "int"], ["array", "string"]
OBJECT, COLOR = ["class", "Object"], ["enum", "Color"]


def verify_all(program, codes, verified):
    exporter = Exporter(program)
    for code in codes:
        if code is not None and code.native is None:
            exporter.export(code)
    for index, routine in enumerate(exporter.routines):
        key = exporter.fingerprints[index], repr(routine.lines), repr(routine.locals)
        if key not in verified:
            assert verify(program, exporter.routines, index, 1).routine.lines == routine.lines
            verified.add(key)


@pytest.mark.parametrize("paths", [CASES, sorted(bundled_worlds())], ids=["cases", "worlds"])
def test_what_the_compiler_emits_passes(paths, monkeypatch):
    link, verified = Linker.link, set()

    def link_and_verify(linker, edit, *resolved):
        result, compiled = link(linker, edit, *resolved), linker.program.compiled
        codes = [getattr(effect, "code", None) for effect in edit.effects]
        codes += [code for code, _ in result.initialisers]
        codes += [kind.destructor for kind in linker.state.classes.values()]
        codes += [each.code for (owner, _), each in compiled.items() if owner[:1] != "@"]
        verify_all(linker.program, codes, verified)
        return result

    monkeypatch.setattr(Linker, "link", link_and_verify)
    for path in paths:
        try:
            oris.World.open(path, report=EventLog()).close()
        except oris.CodeError:
            assert "refused at" in path.read_text("utf-8")
    assert len(verified) > len(paths)


def test_the_library_passes():
    linker, verified = world_of().engine.env.linker, set()
    codes = [each.code for each in linker.program.compiled.values()]
    codes += [each.watched for each in codes] + [*map(linker.setter, linker.state.members)]
    verify_all(linker.program, codes, verified)
    assert len(verified) > len(linker.state.members)


@pytest.fixture(scope="module")
def program():
    return world_of("enum Color { red, green } class A { void f(void) { } }").engine.env.program


def op(name, a=0, b=0, c=0, d=0):
    return Instruction(name, a, b, c, d)


def routine(*instructions, parameters=(), roots=None, **fields):
    """It ends with a `return`. Its stack map has its reference parameters, or `roots` by start."""
    references = [each for each in parameters if each not in ("int", "float", "vec2", COLOR)]
    roots = {0: range(len(references))} | (roots or {})
    plain = PortableRoutine(
        name="f",
        parameters=[*parameters],
        result="void",
        has_this=False,
        is_block=False,
        removes_this=False,
        registers=(3, 3, 3),
        instructions=[*instructions, op("return")],
        handlers=[],
        lines=[LineEntry(start, 0, 1, [*each]) for start, each in roots.items()],
        locals=[],
        definition=None,
    )
    return replace(plain, **fields)


def on_array(owner, name, *parameters, result="void"):
    return op("call", d=FunctionRef(owner, name, [*parameters], result, "T[]", f"@{name}"))


TEXT, YIELD = op("load_ref", d="text"), FunctionRef("", "yield", [], "void", "", "")
SKIP = op("jump_bool", c=1, d=2)
METHOD = op("call_method", d=MethodRef("f", [], "void"))
AS_COLOR = op("to_text", d=TypeRef(COLOR))
REFUSED = {
    "no such instruction": routine(op("explode")),
    "a cannot be 4096": routine(op("load_small", 4096)),
    "a cannot be -1": routine(op("load_small", -1)),
    "c cannot be 2": routine(op("jump_bool", c=2), parameters=["int"]),
    "d cannot be 524288": routine(op("load_small", d=1 << 19)),
    "d cannot be 9223372036854775808": routine(op("load_int", d=1 << 63)),
    "b is of the wrong kind": routine(op("move_int", b=0.0), parameters=["int"]),
    "d is no text": routine(op("load_ref", d=5)),
    "jump: d cannot be 2": routine(op("jump", d=2)),
    "jump: d cannot be -1": routine(op("jump", d=-1)),
    "move_vector: d cannot be 4": routine(op("move_vector", d=4)),
    "it has 0 instructions": routine(instructions=[]),
    "runs past its end": routine(instructions=[op("load_small")]),
    "a handler lies outside": routine(handlers=[(0, 1)]),
    "do not cover the code": routine(lines=[]),
    "a line is in no source": routine(lines=[LineEntry(0, 1, 1, [])]),
    "is no type": routine(parameters=[["class", 5]]),
    "no parameter can be a void": routine(parameters=[["array", "void"]]),
    "new_container: it cannot take a string": routine(op("new_container", d=TypeRef("string"))),
    "there is no enum Gone": routine(op("to_enum", d=TypeRef(["enum", "Gone"]))),
    "calls a builder": routine(op("new", d=BaseMethodRef("A", METHOD.d))),
    "i3 lies outside the frame": routine(op("load_small", 3)),
    "f2 lies outside the frame": routine(op("get_global_floats", 2, 0, 2, MemberRef("v", "vec2"))),
    "its window is outside the frame": routine(op("call", 4, d=YIELD)),
    "a vec2 is not 3 wide": routine(op("get_global_floats", 0, 0, 3, MemberRef("v", "vec2"))),
    "get_global_ref: it cannot take a int": routine(op("get_global_ref", d=MemberRef("n", "int"))),
    "get_element_ref: it cannot take a int": routine(
        op("get_element_ref"), parameters=[INTS, "int"]
    ),
    "it is given no map": routine(op("get_entry"), parameters=[INTS, "int"]),
    "fail: r0 may be unset": routine(SKIP, TEXT, op("fail"), parameters=["int"]),
    "i1 may be unset": routine(op("move_int", 0, 1)),
    "i0 may be unset": routine(op("call", d=YIELD), op("leave"), parameters=["int"]),
    "leave: i1 may be unset": routine(
        op("load_small"), op("next", 1, 0, 0, 1), op("leave", b=1), parameters=[INTS]
    ),
    "instruction 2, fail: r0 may be unset": routine(
        TEXT, op("return"), op("fail"), handlers=[(0, 2)]
    ),
    "r0 may hold string, and no Object": routine(SKIP, TEXT, METHOD, parameters=["int", OBJECT]),
    "r0 may hold NONE, and no string": routine(op("load_ref", d=None), op("fail"), roots={1: [0]}),
    "i0 may hold 2, and no Color": routine(op("load_small", d=2), AS_COLOR),
    "i0 may hold int, and no Color": routine(AS_COLOR, parameters=["int"]),
    "i0 may hold -1, and no index": routine(
        op("load_small", d=-1), op("next", 1, 0, 0, 1), parameters=[INTS]
    ),
    "the stack map names r1, which may be unset": routine(roots={0: [1]}),
    "whose kind depends on a path": routine(SKIP, TEXT, parameters=["int", INTS]),
    "the stack map lacks r0$": routine(op("fail"), parameters=["string"], roots={0: []}),
    "lacks r0, a root of instruction 1": routine(
        op("load_small"), parameters=["string"], roots={0: [], 1: [0]}
    ),
    "names a register outside the frame": routine(roots={0: [3]}),
    r"r0 may hold int\[\], and no string\[\]": routine(
        on_array("string[]", "clear"), parameters=[INTS]
    ),
    "the call does not fit 'push'": routine(
        on_array("string[]", "push", "int"), parameters=[STRINGS, "int"]
    ),
    "the call does not fit 'pop'": routine(
        on_array("int[]", "pop", result="string"), parameters=[INTS]
    ),
    "A is a class": routine(
        op("call", d=FunctionRef("A", "f", [], "void", "", "")), parameters=["int"]
    ),
    "start: r0 may hold string, and no Object": routine(
        op("start", d=BlockRef(0)), parameters=["string"]
    ),
    "the routine's result is string": routine(result="string"),
    "the routine's result is void": routine(op("return_int"), parameters=["int"]),
    "return_ref: r0 may hold Object, and no string": routine(
        op("return_ref"), parameters=[OBJECT], result="string"
    ),
    "its `this` is no instance": routine(parameters=["string"], has_this=True),
    "it assigns `this`": routine(op("load_ref", d=None), parameters=[OBJECT], has_this=True),
    "its window overlaps `this`": routine(METHOD, parameters=[OBJECT], has_this=True),
    r"r0 may hold string, and no int\[\]": routine(
        parameters=["string"], locals=[LocalEntry("x", INTS, 0, 0, 1)]
    ),
    "two variables share a register": routine(
        parameters=["int"], locals=[LocalEntry(name, "int", 0, 0, 1) for name in "xy"]
    ),
}


@pytest.mark.parametrize("problem", REFUSED)
def test_unsafe_code_is_refused(program, problem):
    table = [routine(parameters=[OBJECT]), REFUSED[problem]]
    verify(program, table, 0, 1)
    with pytest.raises(InvalidCode, match=f"the code of 'f' is invalid: .*{problem}"):
        verify(program, table, 1, 1)


def test_a_root_after_a_call_is_dropped_if_a_jump_does_not_bring_it(program):
    """The first compiler made this of `if (b) { string s = "text"; yield(); }`."""
    body = op("jump_bool", d=3), TEXT, op("call", 1, 0, 1, YIELD)
    table = [routine(*body, parameters=["int"], roots={2: [0]})]
    lines = verify(program, table, 0, 1).routine.lines
    assert [(each.start, each.roots) for each in lines] == [(0, []), (2, [0]), (3, [])]


def test_old_code_may_pass_on_an_array_of_a_removed_enum(program):
    gone = [["array", ["enum", "Gone"]]]
    table = [routine(on_array("Gone[]", "clear"), parameters=gone, roots={1: []})]
    assert sorted(verify(program, table, 0, 1).before) == [0, 1]

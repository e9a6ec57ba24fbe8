"""The importer gives back what the emitter knew of a routine."""

from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.importer import Importer
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import ENGINE_SOURCE
from tests.support import world_of

TEXT = """
float total(map<string, vec3> places) {
    for (string name : ["a"]) places[name] = places["b"];
    return 0.0;
}
"""


def containers_of(code):
    return [
        (op.decode(code.instructions[at])[0], str(type))
        for at, type in sorted(code.containers.items())
    ]


def test_both_record_the_type_of_each_container():
    program = world_of(TEXT).engine.env.program
    code, exporter = program.compiled["", "total"].code, Exporter(program)
    index = exporter.export(code)
    exporter.routines[index].definition = None  # Otherwise the program's own code is used.
    copy = Importer(program, exporter.routines, [ENGINE_SOURCE]).load(index).code
    assert copy is not code
    assert containers_of(copy) == containers_of(code)
    assert containers_of(code) == [
        (op.PUSH, "string[]"),
        (op.GET_ENTRY, "map<string, vec3>"),
        (op.SET_ENTRY, "map<string, vec3>"),
        (op.NEXT, "string[]"),
    ]

"""These tests cover what a case's output cannot show: includes, call stacks and observations."""

import pytest

import oris
from oris.protocol.events import Plotted
from tests.support import EventLog, world_of


def opened(folder, **texts):
    for name, text in texts.items():
        path = folder / f"{name.replace('_', '/')}.ors"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return oris.World.open(folder / "main.ors", report=EventLog())


def test_an_include_is_relative_to_its_file_and_read_once(tmp_path):
    world = opened(
        tmp_path,
        main='include "lib/a.ors"; include "lib/b.ors"; include "./lib/../lib/a.ors";'
        'execute { println("main"); parse("include \\"lib/b.ors\\";"); }',
        lib_a='include "b.ors"; include "../main.ors"; execute { println("a", later()); }',
        lib_b='int later(void) { return 1; } execute { println("b"); }',
        b='execute { println("never"); }',
    )
    assert world.report.lines == ["b", "a1", "main"]


def test_an_include_falls_back_to_the_standard_library(tmp_path):
    world = opened(tmp_path, main='include "addons.ors"; execute { println([1.0, 2.0].mean); }')
    assert world.report.lines == ["1.5"]


def test_a_refusal_names_the_included_file(tmp_path):
    with pytest.raises(oris.CodeError, match=r"a\.ors:2:9: error: expected int"):
        opened(tmp_path, main='include "lib/a.ors";', lib_a='\nint n = "";')


def test_a_failure_has_the_whole_call_stack():
    world = world_of(
        "int ratio(int d) {\n return 1 / d; }\n"
        "class Pump { void main(void) {\n\n ratio(0); } }\n"
        "execute { new Pump; }"
    )
    world.step()
    (failure,) = world.report.failures
    assert failure.owner == "Pump.1"
    assert [(call.function, call.line) for call in failure.stack] == [
        ("ratio", 2),
        ("Pump::main", 5),
    ]


def test_record_fills_the_cycles_row_and_the_last_write_wins():
    world = world_of("""
        execute { record("a", 1); record("a", 2.5); }
        start { record("b", true); yield(); yield(); record("a", bounded(9, 0, 1)); }
        void onCycleEnd(void) { if (getClock() == 3) record("c", "end"); }
    """)
    world.run()
    assert world.table == [
        {"cycle": 0, "a": 2.5},
        {"cycle": 1, "b": True},
        {"cycle": 3, "a": 1.0, "c": "end"},
    ]


def test_recorded_texts_outlast_collections_and_the_last_wins_whatever_its_length():
    world = world_of("""
        start {
          string long = "é";
          for (int i = 0; i < 9; i++) long += long;
          record("a", "cell ", 1); record("b", "short"); record("b", long);
          record("c", long); record("c", "cell ", 2);
          for (int i = 0; i < 300000; i++) format("other ", i);
        }
    """)
    world.run()
    assert world.table == [{"cycle": 1, "a": "cell 1", "b": "é" * 512, "c": "cell 2"}]


def test_result_keeps_the_last_value():
    world = world_of('execute { result("n", 1); } void onRunEnd(void) { result("n", 2); }')
    world.run()
    assert world.results == {"n": 2}


def test_plot_stamps_its_point_with_the_cycle():
    world = world_of('start { yield(); plot("flock", "sheep", 3); }')
    world.run()
    assert world.report == [Plotted("flock", "sheep", 2, 3.0)]

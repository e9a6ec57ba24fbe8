"""Output that waits in the kernel comes out as if each call had gone straight to the queue."""

import oris
from oris.protocol.events import HOST, Output
from oris.server.runtime.event_queue import OUTPUT_BURST
from tests.server.world.harness import WorldHarness
from tests.support import world_of


def test_output_keeps_its_place_among_other_events():
    world = world_of('start { print("a€"); plot("c", "s", 1); println("b"); error("stop"); }')
    world.step()
    events = [
        each.text if isinstance(each, Output) else type(each).__name__ for each in world.report
    ]
    assert events == ["a€", "Plotted", "b\n", "Failure"]


def test_much_output_comes_out_whole():
    world = world_of('execute { for (int i = 0; i < 30000; i++) { println(i); print(""); } }')
    assert world.report.lines == [*map(str, range(30_000))]


def test_the_rate_limit_drops_exactly_the_calls_that_do_not_fit():
    line = "x" * 999
    harness = WorldHarness(f'start {{ for (int i = 0; i < 2000; i++) println("{line}"); }}')
    harness.step()
    printed = "".join(each.text for each in harness.told(HOST, Output))
    assert printed == f"{line}\n" * (OUTPUT_BURST // 1000)
    assert "output is being dropped" in harness.reasons(HOST)


def test_the_first_text_that_a_world_prints_may_be_empty(capsys):
    world = oris.World()
    world.parse('execute { print(""); }')
    world.parse('execute { print("a"); }')
    assert capsys.readouterr().out == "a"

"""The workbench and the profiler see the frames and the variables of running flows."""

import oris
from oris.server.world.inspection.sampler import ProfileSampler


def locals_of(world):
    (flow,) = world.engine.env.flow_table.flows.values()
    return [{name: value for name, _, value in frame.locals()} for frame in flow.frames()]


def test_each_frame_shows_the_variables_in_scope():
    world = oris.World()
    world.parse("""
        void inner(vec2 v, string s) { { int gone = 1; } bool b = true; yield(); int later = 2; }
        start { float x = 1.5; for (int n : [7, 8]) inner(vec2(x, n), "hi"); }
    """)
    world.step(1)
    assert locals_of(world) == [{"v": (1.5, 7.0), "s": "hi", "b": True}, {"x": 1.5, "n": 7}]


def test_a_flow_stopped_at_any_instruction_shows_only_values_that_were_given():
    world = oris.World()
    world.parse("""
        execute { setDeepParallel(1); }
        int twice(int n) { int result = 2 * n; return result; }
        start { for (int i = 10; i < 13; i++) { int a = twice(i); if (a > 21) { int b = -a; } } }
    """)
    seen = {}
    while world.engine.env.flow_table.flows:
        for frame in locals_of(world):
            for name, value in frame.items():
                seen.setdefault(name, set()).add(value)
        world.step(1)
    assert seen["n"] == {10, 11, 12}
    assert seen["a"] == seen["result"] == {20, 22, 24}
    assert seen["i"] - {13} == {10, 11, 12}


COSTS = """int spin(int rounds) {
  int total = 0;
  for (int i = 0; i < rounds; i++) total += i;
  return total;
}
void light(void) { spin(1000); }
void heavy(void) { spin(3000); }
class Worker { void main(void) { light(); heavy(); } }
execute { for (int i = 0; i < 10; i++) new Worker; }
"""


def profiled(text, cycles):
    world, profile = oris.World(), ProfileSampler(period=500)
    world.parse(text)
    world.engine.env.scheduler.meter.set_sampler(profile)
    world.step(cycles)
    return world, profile


def test_a_profile_shares_out_the_work_by_function_and_line():
    world, profile = profiled(COSTS, 20)
    assert 0.95 < profile.total / world.engine.env.scheduler.executed < 1.05
    assert 2.6 < profile.with_calls["heavy"] / profile.with_calls["light"] < 3.4
    assert profile.own["spin"] > 0.98 * profile.total
    ((_, line), work), *_ = profile.lines.most_common()
    assert line == 3
    assert work > 0.98 * profile.total


def test_a_natives_work_goes_to_the_line_that_called_it():
    text = """Layer field = new Layer(200, 200);
        start { while (true) {
          field.diffuse(0.5);
          yield(); } }"""
    _, profile = profiled(text, 5)
    assert [line for (_, line), _ in profile.lines.most_common(1)] == [3]


def test_profiling_changes_nothing():
    world = oris.World()
    world.parse(COSTS)
    world.step(3)
    assert profiled(COSTS, 3)[0].digest() == world.digest()

"""A profile shares out real time, whatever the code was charged. The tests supply the clock."""

import pytest

from oris.cli.profiler import TimedProfile
from tests.server.interp.generator.ways import jit_policy
from tests.support import world_of

PROGRAM = """
Layer field = new Layer(300, 300);
void spin(void) { for (int i = 0; i < 200000; i++) { } }
void sum(void) { for (int i = 0; i < 4; i++) field.sum(); }
void ask(void) { for (int i = 0; i < 100; i++) getWallTime(); }
void onCycleEnd(void) { spin(); sum(); ask(); }
"""


def shares(monkeypatch, policy, step_ns, kernel_ns, python_ns):
    """Returns each function's share by the profile, and by the clock."""
    with jit_policy(policy):
        env = (world := world_of(PROGRAM)).engine.env
    world.step()
    real = {"spin": 0.0, "sum": 0.0, "ask": 0.0}
    meter, source, seen = env.scheduler.meter, world.engine.systems.external.source, {}

    def ask(*question):
        real["ask"] += python_ns
        return 0.0

    class Clocked(TimedProfile):
        def sample(self, flow, excess):
            steps, seen["steps"] = env.scheduler.executed - seen["steps"], env.scheduler.executed
            real["spin"] += step_ns * steps
            real["sum"] += kernel_ns * max(self._interval + excess - steps, 0)
            return super().sample(flow, excess)

    seen["steps"] = env.scheduler.executed
    monkeypatch.setattr("oris.cli.profiler._PYTHON_CALL_NS", 0)  # It takes none by this clock.
    monkeypatch.setattr(source, "answer", ask)
    monkeypatch.setattr("time.perf_counter_ns", lambda: round(sum(real.values())))
    meter.set_sampler(profile := Clocked(env))
    world.step(100)
    found = {name: profile.own[name] / profile.total for name in real}
    return found, {name: spent / sum(real.values()) for name, spent in real.items()}


@pytest.mark.parametrize(
    "speeds",
    [
        pytest.param(("NEVER", 2.5, 2.5, 1000), id="as priced"),
        pytest.param(("NEVER", 2.5, 15, 1000), id="a slow native in the kernel"),
        pytest.param(("NEVER", 2.5, 2.5, 20_000), id="a slow native in Python"),
        pytest.param(("ALWAYS", 0.4, 2.5, 2000), id="machine code"),
    ],
)
def test_each_function_gets_its_share_of_the_time(monkeypatch, speeds):
    found, real = shares(monkeypatch, *speeds)
    assert found == pytest.approx(real, abs=0.1)

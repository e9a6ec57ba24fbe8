"""The result depends on the seed and the split alone."""

import pickle
from contextvars import ContextVar

import pytest

import oris
from oris import natives, workers
from oris.protocol import intents, queries
from oris.protocol.events import HOST
from oris.server.regions.calls import RegionStep, Save
from oris.server.regions.region import Region
from oris.server.world.budgets import Budgets
from tests.server.regions.worlds import FLOCK, WALKER, describe, errors, regions_of
from tests.support import EventLog, command

BUSY = (
    FLOCK.replace("120", "40")
    + """
    class Chirp : Message { Bird[] about; }
    int cycles;
    void onCycleEnd(void) { cycles++; }
    string[] Bird::songs = ["la"];
    void Bird::hear(Chirp chirp) { flown += chirp.about.size() + cycles; }
    void Bird::live(void) {
      setSensitivity("Chirp", "hear");
      start {
        while (true) {
          waitCycles(1 + (int) random(0, 9));
          Chirp chirp = new Chirp; chirp.about = [this];
          if (random(0, 1) < 0.2) chirp.broadcast(); else chirp.sendTo(getInstances("Bird")[0]);
          if (random(0, 1) < 0.1) { (new Bird).live(); delete this; }
        }
      }
    }
    execute { for (Bird bird : getInstances("Bird")) bird.live(); }
    """
)
EDIT = "int bonus = 3; int Bird::extra = bonus; void Bird::hear(Chirp chirp) { flown += extra; }"
LAYOUT = 'columns="2" rows="2" margin="5"'


def digest_of(world, between=lambda world: None):
    for cycle in range(24):
        world.step()
        if cycle == 9:
            world.parse(EDIT)
        between(world)
    assert errors(world) == []
    return world.digest()


@pytest.fixture
def unbroken(split):
    return digest_of(split(BUSY, LAYOUT))


def test_it_depends_on_the_seed_and_not_on_looking_or_fuel(split, unbroken, monkeypatch):
    def look(world):
        world.engine.picture()
        world.engine.answer_query("host", queries.ListInstances(0))
        world.eval('countInstances("Bird")')

    assert digest_of(split(BUSY, LAYOUT, seed=1)) != unbroken
    monkeypatch.setattr("oris.world._FUEL", 700)
    assert digest_of(split(BUSY, LAYOUT), look) == unbroken


class FlakyWorkers:
    """These workers pickle all they pass, call each step twice, and keep killing a region."""

    def __init__(self, specs, read):
        self.revived = lambda spec: Region(spec, read, natives.plugins())
        self.regions = [*map(self.revived, specs)]
        self.specs, self.journals = list(specs), [[] for _ in specs]

    def run(self, calls, fuel):
        yield
        return [self.result(at, pickle.loads(pickle.dumps(c))) for at, c in enumerate(calls)]

    def result(self, at, call):
        if isinstance(call, RegionStep):
            if call.number % 11 == at:
                self.regions[at] = self.revived(self.specs[at])
                for step in self.journals[at]:
                    self.regions[at].call(step)
            self.regions[at].call(call)
            self.journals[at].append(call)
            if call.number % 7 == at:
                self.specs[at], self.journals[at] = self.regions[at].call(Save()), []
        return call and pickle.loads(pickle.dumps(self.regions[at].call(call)))


def test_a_killed_region_returns_from_its_snapshot_and_steps(split, unbroken, monkeypatch):
    factory = ContextVar("factory", default=lambda specs, read, plugins: FlakyWorkers(specs, read))
    monkeypatch.setattr(workers, "worker_factory", factory)
    assert digest_of(split(BUSY, LAYOUT)) == unbroken


def test_a_saved_world_goes_on_alike(split, tmp_path):
    world = split(BUSY, LAYOUT)
    world.step(7)
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved", report=EventLog())
    assert digest_of(twin) == digest_of(world)


def test_a_loaded_world_still_knows_of_remote_flows_once_the_code_that_asked_is_gone(
    split, tmp_path
):
    text = "int far; execute { new Walker(80); } Walker.1::start { far = getFlow(); sleep(1e6); }"
    world = split(WALKER + text + "bool ask(void) { return isFlowAlive(far); }")
    world.step(2)
    world.parse("bool ask(void) { return false; }")
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved", report=EventLog())
    for each in (world, twin):
        each.step()
        assert each.eval("[isFlowAlive(far), isFlowAlive(99)]") == [True, False]


def test_one_that_left_and_came_back_between_cycles_is_saved_once(split, tmp_path):
    world = split(WALKER + "execute { new Walker(10, 1); }")
    world.eval("Walker.1.forward(60)")
    world.eval("Walker.1.forward(-60)")
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved", report=EventLog())
    world.step()
    twin.step()
    assert twin.digest() == world.digest()


def test_a_step_out_of_turn_is_refused(split):
    with pytest.raises(oris.OrisError, match="was given 99"):
        regions_of(split(WALKER))[0].call(RegionStep(99, (), (), None))


def test_nothing_is_saved_once_a_region_has_failed_in_a_step(split, monkeypatch):
    world = split(WALKER)
    with monkeypatch.context() as patch:
        patch.setattr(regions_of(world)[1], "work_on", lambda *call: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            world.step()
    with pytest.raises(oris.OrisError, match="out of step"):
        world.engine.save()


def test_one_user_s_many_requests_do_not_hold_up_a_cycle(split):
    world = split(WALKER)
    world.engine.post(HOST, Budgets())
    for number in range(30):
        world.engine.post(1, intents.Evaluate(number, "println(getClock())"))
    world.step(3)
    assert len(world.report.lines) == 30
    assert set(world.report.lines) == {"0", "1", "2"}


def test_an_edit_is_applied_everywhere_or_nowhere(split):
    world = split(WALKER + "execute { new Walker(10); new Walker(70); }")
    before = world.digest()
    with pytest.raises(oris.CodeError, match=r"Walker\.9 does not exist"):
        world.parse("void Walker::main(void) { forward(1); } void Walker.9::main(void) { }")
    assert world.digest() == before
    world.parse(
        """float drawn = random(1, 2); float Walker::gift = drawn;
        void Walker::main(void) { println(getClock(), " ", gift); }
        class Late { } execute { println(new Late); }"""
    )
    world.step()
    assert world.report.lines == ["Late.1", *[f"1 {world.eval('drawn')}"] * 2]


def test_an_edit_that_one_region_cannot_take_is_taken_by_none(split, tmp_path):
    world = split(WALKER + "execute { new Walker(10); new Walker(70); }")
    (tmp_path / "more.ors").write_text("void Walker::main(void) { forward(1); }")
    regions_of(world)[1]._world.systems.external.source._read = lambda name: "the disk is gone"
    with pytest.raises(oris.CodeError, match="the disk is gone"):
        world.parse('include "more.ors";')
    world.step()
    assert world.eval("Walker.1.getX()") == 10


def test_oris_run_prints_the_digest(split, tmp_path):
    world = split(FLOCK)
    world.run(5)
    run = command("run", tmp_path / "world.xml", "--cycles", 5, "--digest")
    assert (run.returncode, run.stdout, run.stderr) == (0, world.digest() + "\n", "")


@pytest.mark.parametrize(
    ("regions", "error"),
    [
        ('columns="2"', "<regions> needs the attribute 'margin'"),
        ('columns="0" margin="1"', "'columns' must be from 1 to 64"),
        ('columns="9" rows="9" margin="1"', "that is 81 regions"),
        ('columns="2" margin="1"/><scheduler mode="preemptive"', "cannot be preemptive"),
    ],
)
def test_a_split_that_cannot_work_is_refused(split, regions, error):
    with pytest.raises(oris.OrisError, match=error):
        split("", regions)


def test_space_must_have_bounds_by_the_end_of_loading(tmp_path):
    path = describe(tmp_path, "")
    path.write_text('<world><regions rows="2" margin="1"/><source file="model.ors"/></world>')
    with pytest.raises(oris.OrisError, match="add <space>, or call setSpace"):
        oris.World.open(path)
    (tmp_path / "model.ors").write_text("execute { setSpace(9, 9); }")
    assert oris.World.open(path).engine.gauges()["regions"] == 2

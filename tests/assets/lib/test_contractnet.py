"""The Contract Net, step by step as FIPA's protocol has it, and with everything going wrong."""

from collections import Counter

import pytest

import oris
from tests.assets.lib.libraries import printed, world_with
from tests.support import EventLog

FIRMS = """
class Task {
  void onAct(ContractAct act, Contractor party) { println(act, " ", party); }
}
class Firm : Contractor {
  float cost;
  int cycles = 3;
  void new(float asked) { cost = asked; }
  float bid(Task task) { return cost; }
  bool perform(Task task) { waitCycles(cycles); return true; }
  void onCancel(Task task) { println(this, " stops"); }
}
class Buyer {
  void buy(Task task) {
    bool done = task.delegate(getInstances("Firm"));
    println(done, " ", task.contractor, " ", task.failed);
  }
}
execute { setRandomOrder(false); new Buyer; new Firm(30); new Firm(10); new Firm(NO_BID); }
"""
CALLS = ["CALL Firm.1", "CALL Firm.2", "CALL Firm.3"]
FIRST_ROUND = [
    *CALLS,
    *("PROPOSE Firm.1", "PROPOSE Firm.2", "REFUSE Firm.3", "REJECT Firm.1", "ACCEPT Firm.2"),
]
SECOND_ROUND = [
    *("CALL Firm.1", "CALL Firm.3", "PROPOSE Firm.1", "REFUSE Firm.3"),
    *("ACCEPT Firm.1", "DONE Firm.1", "true Firm.1 [Firm.2]"),
]


def trade(change="", setting="", **options):
    buying = f"start {{ Task task = new Task; {setting} Buyer.1.buy(task); }}"
    return printed("contractnet", FIRMS + change + buying, **options)


def test_the_lowest_bid_wins():
    assert trade() == [*FIRST_ROUND, "DONE Firm.2", "true Firm.2 []"]


def test_the_task_knows_its_manager_and_price():
    world = world_with("contractnet", FIRMS + "Task job = new Task; start { Buyer.1.buy(job); }")
    world.step(20)
    assert world.eval("format(job.manager, job.price)") == "Buyer.110.0"


@pytest.mark.parametrize(
    ("body", "failures"),
    [
        ("return false;", []),
        ("delete this; return true;", []),
        ('error("jammed");', ["jammed"]),
    ],
)
def test_a_failed_contractor_loses_the_task(body, failures):
    lines = trade(f"bool Firm.2::perform(Task task) {{ {body} }}", failures=failures)
    assert lines == [*FIRST_ROUND, "FAIL Firm.2", *SECOND_ROUND]


def test_a_contractor_that_misses_the_deadline_is_stopped():
    slow = 'bool Firm.2::perform(Task task) { sleep(600); println("too late"); return true; }'
    lines = trade(slow, "task.deadline = 500;")
    lines.remove("Firm.2 stops")
    assert lines == [*FIRST_ROUND, "CANCEL Firm.2", *SECOND_ROUND]


def test_a_late_bid_is_rejected_however_good():
    lines = trade("float Firm.2::bid(Task task) { sleep(2000); return 1; }")
    assert lines[-4:] == ["DONE Firm.1", "true Firm.1 []", "PROPOSE Firm.2", "REJECT Firm.2"]


@pytest.mark.parametrize(
    ("change", "failures"),
    [
        ("execute { Firm.2.suspend(); }", []),
        ('float Firm.2::bid(Task task) { error("no idea"); }', ["no idea"]),
        ("float Firm.1::bid(Task task) { waitCycles(3); delete Firm.2; return 30; }", []),
    ],
)
def test_a_silent_or_vanished_bidder_is_passed_over(change, failures):
    assert trade(change, failures=failures)[-1] == "true Firm.1 []"


def test_it_gives_up_when_all_have_failed():
    lines = trade('execute { parse("bool Firm::perform(Task task) { return false; }"); }')
    assert lines[-3:] == ["CALL Firm.3", "REFUSE Firm.3", "false NONE [Firm.2, Firm.1]"]


def test_a_manager_may_choose_otherwise():
    picky = "Contractor Task::choose(map<Contractor, float> bids) { return NONE; }"
    assert trade(picky)[-3:] == ["REJECT Firm.1", "REJECT Firm.2", "false NONE []"]


SHOP = """
int busy, mostBusy, done;
class Lathe : Contractor {
  int made;
  float bid(Task task) { return backlog().size(); }
  bool perform(Task task) {
    execute { mostBusy = max(mostBusy, ++busy); }
    waitCycles(20);
    execute { busy--; made++; }
    return true;
  }
}
void order(void) { start { if (new Task.delegate(getInstances("Lathe"))) execute { done++; } } }
"""


@pytest.mark.parametrize("mode", ["setCooperative()", "setDeepParallel(7)"])
def test_a_contractor_does_one_task_at_a_time(mode):
    orders = f"execute {{ {mode}; new Lathe; for (int i = 0; i < 5; i++) order(); }}"
    world = world_with("contractnet", SHOP + orders)
    world.step(600)
    assert world.eval("[done, mostBusy, Lathe.1.backlog().size()]") == [5, 1, 0]
    assert not world.report.failures


def test_equal_bids_win_equally_often_and_nothing_is_left_behind():
    orders = """execute { setRandomOrder(false); new Lathe; new Lathe; new Lathe; }
    start { for (int i = 0; i < 300; i++) { order(); waitCycles(30); } }"""
    world = world_with("contractnet", SHOP + orders)
    world.step(9000)
    made = Counter({n: world.eval(f"Lathe.{n}.made") for n in (1, 2, 3)})
    assert made.total() == 300
    assert min(made.values()) > 75
    world.parse("execute { collect(); }")
    assert world.eval('countInstances("Task")') <= 3


def test_a_negotiation_goes_on_from_a_snapshot(tmp_path):
    world = world_with("contractnet", FIRMS + "start { Buyer.1.buy(new Task); }")
    world.step(2)
    world.save(tmp_path / "saved")
    restored = oris.World.load(tmp_path / "saved", report=EventLog())
    restored.step(20)
    assert restored.report.lines[-1] == "true Firm.2 []"

import math

import pytest

from oris.protocol.events import Speech
from oris.protocol.intents import Click, Key, Leave
from tests.assets.worlds.bundled import BundledWorld

REFUSAL = "Only the officer opens this door"


def said(run):
    return [event.text for event in run.report if isinstance(event, Speech)]


def run_until(run, condition, seconds=90):
    for _ in range(seconds):
        if run.eval(condition):
            return
        run.wait(1)
    raise AssertionError(f"never {condition}: {said(run)}")


def drilled(run):
    run_until(run, "drill.won + drill.lost > 0")
    return run.eval("drill.failure")


def do(run, user, intent):
    run.engine.post(user, intent)
    run.step(3)


def stand(run, user, x, y):
    run.eval(f"Avatar.{user}.setPosition(vec3({x}, 0, {-y}));")


@pytest.mark.parametrize("seed", [1, 2])
def test_the_team_keeps_to_the_plan_and_saves_everyone(seed):
    run = BundledWorld("firefighters", seed)
    assert drilled(run) == ""
    began, ended = (
        {
            name: run.eval(f'drill.actions["{name}"].{end}')
            for name in run.eval("drill.actions.keys()")
        }
        for end in ("began", "ended")
    )
    assert ended["shutGas"] == began["openDoor"]
    assert ended["openDoor"] < began["knockDown"] < ended["knockDown"] < began["rescue"]
    assert began["cool"] < began["openDoor"] < ended["putOut"] < ended["cool"]
    assert max(run.column("flames")) > 3
    assert run.eval("flames()") == 0
    assert run.eval("casualty.isSafe() && casualty.health > 50 && !valve.isOpen")
    assert run.finish() == {"won": 1, "lost": 0}


def test_without_water_the_plan_is_of_no_use():
    assert drilled(BundledWorld("firefighters", pressure=0)) == "the tank burst"


def test_the_door_opens_for_the_officer_alone():
    run = BundledWorld("firefighters", pace=0.5)
    run.join(at=(-1, 3))
    do(run, 1, Click(run.eval("door.leaf.getName()")))
    run.eval("Firefighter.2.use(door);")
    assert said(run).count(REFUSAL) == 2
    assert not run.eval("door.isOpen")
    do(run, 1, Click("Firefighter.1"))
    do(run, 1, Click(run.eval("door.leaf.getName()")))
    assert run.eval("door.isOpen")


def test_two_users_do_their_parts_while_the_team_waits_and_does_the_rest():
    run = BundledWorld("firefighters")
    run.join(), run.join()
    do(run, 1, Click("Firefighter.1"))
    do(run, 2, Click("Firefighter.2"))
    run.wait(10)
    do(run, 1, Click("Valve.1"))
    assert run.eval('valve.isOpen && drill.actions["openDoor"].began < 0'), "it is out of reach"
    for name, place in (("Valve.1", (7.6, 2)), ("Door.1", (-1, 3))):
        stand(run, 1, *place)
        do(run, 1, Click(name))

    do(run, 2, Key("e", True))
    stand(run, 2, -2.8, 3.5)
    run.wait(3)
    assert run.eval("Blaze.1.heat") == 1, "a window is in the way"
    for number in (1, 2, 3, 4):
        x, _, z = run.eval(f"Blaze.{number}.getPosition()")
        stand(run, 2, x, -z - 1.5)
        run_until(run, f"Blaze.{number}.heat == 0")
    run_until(run, "flames() == 0", 1)
    assert drilled(run) == ""
    assert {"Shut the gas valve", "Open the door", "Put out the other fires"} <= set(said(run))


def test_a_team_mate_steps_back_in_when_a_user_leaves():
    run = BundledWorld("firefighters")
    run.join()
    run.eval("Board.1.roles.keys()[0].onPress(Avatar.1);")
    run.wait(10)
    assert run.eval("valve.isOpen")
    assert "shutGas: user1" in run.eval("Board.1.progress.label")
    do(run, 1, Leave())
    assert drilled(run) == ""


def test_the_jet_goes_where_the_hose_points():
    run = BundledWorld("firefighters")
    run_until(run, "Firefighter.3.hose.jet.isEmitting()")
    jet = "Firefighter.3.hose.jet"
    x, _, z = run.eval(f"{jet}.toWorld(vec3(0, 1, 0)) - {jet}.getPosition()")
    to_x, _, to_z = run.eval(f"{jet}.offsetTo(tank)")
    assert math.atan2(z, x) == pytest.approx(math.atan2(to_z, to_x), abs=0.15)


def test_a_reckless_hose_loses_the_tank():
    run = BundledWorld("firefighters")
    run.edit("reckless")
    assert drilled(run) == "the tank burst"


def test_an_impatient_plan_is_refused_until_it_is_mended():
    run = BundledWorld("firefighters")
    run.wait(1)
    run.edit("impatient")
    run.wait(20)
    clash = "openDoor before knockDown; knockDown before rescue; rescue before openDoor"
    assert said(run)[-1] == f"The plan is refused: these cannot all hold: {clash}"
    assert run.eval("valve.isOpen")
    run.eval('drill.unrelate("rescue", "openDoor");')
    run_until(run, "drill.won == 1")


def test_a_reserve_finishes_the_work():
    run = BundledWorld("firefighters")
    run.edit("reserve")
    assert drilled(run) == ""
    assert run.eval('drill.holder("attack") == Firefighter.5')

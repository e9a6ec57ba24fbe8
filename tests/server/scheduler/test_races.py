"""At one micro-instruction a turn, a deletion may land between any two steps of the library's."""

import pytest

from tests.support import world_of

CAST = """
class Tank { int level; void onMessage(void) { } void react(Message m) { } }
class Spy : Reflex { void before(void) { } void after(void) { } }
Tank tank = new Tank;
Message note = new Message;
execute { setDeepParallel(1); }
"""
# What is set up, what one flow does, and what another deletes meanwhile.
RACES = {
    "link": ('new Spy(tank, "level")', "tank.level = 1", "Spy.1"),
    "subscriber": ('tank.setSensitivity("Message", "react")', "note.broadcast()", "tank"),
    "mailbox": ('tank.setSensitivity("Message")', "note.broadcast()", "tank"),
}


@pytest.mark.parametrize("race", RACES)
def test_what_is_deleted_meanwhile_is_skipped(race):
    setup, action, victim = RACES[race]
    world = world_of(CAST)
    for delay in range(90):
        world.parse(f"""
            execute {{
              tank = new Tank;
              {setup};
              Object victim = {victim.replace(".1", f".{delay + 1}")};
              start {{ {action}; println("done"); }}
              start {{ waitCycles({delay}); delete victim; }}
            }}""")
        while world.engine.can_run_again():
            world.step()
    assert world.report.failures == []
    assert world.report.lines == ["done"] * 90

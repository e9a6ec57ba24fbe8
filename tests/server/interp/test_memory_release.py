"""What is no longer in use is freed, compiled or not."""

import gc
import sys
import weakref

from tests.support import world_of


def test_a_dropped_world_is_freed():
    world = world_of("class Cell { void main(void) { sqrt(2); } } execute { new Cell; }")
    world.step(2)
    systems = weakref.ref(world.engine.systems)
    del world
    gc.collect()
    assert systems() is None


def test_edits_leave_no_old_tables_behind():
    world = world_of(
        "class Cell { void kept(void) { } } int kept(void) { return 1; } int n = kept();"
    )
    compiled = world.engine.systems.env.program.compiled
    codes = [compiled["Cell", "kept"].code, compiled["", "kept"].code]

    def holders_after_edits():
        for _ in range(5):
            world.parse("void Cell::other(void) { } void other(void) { }")
        gc.collect()
        return [sys.getrefcount(code) for code in codes]

    assert holders_after_edits() == holders_after_edits()

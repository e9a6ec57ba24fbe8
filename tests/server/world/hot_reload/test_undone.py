"""A file can still be edited and reloaded after one of its saves has been undone."""

import pytest

from oris import CodeError
from oris.protocol.events import HOST, Rejection
from tests.server.world.harness import ADA

FIRST = "enum Mood { CALM } class Sheep { } int level = 5; int seen(void) { return 0; }\n"
ADDED = """include "allen.ors";
enum Mood { ANGRY }
int height(void) { return 30; }
int spare = 1;
class Bird { int wings = 2; }
class Hawk : Bird { int dive(void) { return height() + wings; } int rest(void) { return 4; } }
"""
SECOND = FIRST.replace("enum Mood { CALM }", "") + ADDED.replace("ANGRY", "CALM, ANGRY")


async def undone(served_folder, user=HOST):
    harness = served_folder.start(FIRST)
    await served_folder.watch(("model.ors", SECOND))
    harness.undo(user, 1)
    return harness


@pytest.mark.parametrize(
    ("old", "new", "expression", "value"),
    [
        ("height() + wings", "height() * wings", "(new Hawk).dive() + (new Hawk).rest()", 64),
        ("Hawk : Bird", "Hawk : Bird, Sheep", "(new Hawk).dive()", 32),
        ("class Bird", "class Bird : Sheep", "(new Bird).wings", 2),
        ("return 0;", "return height();", "seen()", 30),
        ("return 0;", "return (int) Mood.ANGRY;", "seen()", 1),
        ("int spare", "execute { level = (new Hawk).rest(); } int spare", "level", 4),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_change_brings_back_what_it_needs(
    served_folder, restarts, old, new, expression, value
):
    harness = await undone(served_folder)
    if restarts:
        harness = served_folder.start(SECOND.replace(old, new))
    else:
        await served_folder.watch(("model.ors", SECOND.replace(old, new)))
    assert harness.told(HOST, Rejection) == []
    assert harness.eval(expression) == value
    with pytest.raises(CodeError):
        harness.eval("spare")


async def test_a_change_that_needs_none_of_it_leaves_it_undone(served_folder):
    harness = await undone(served_folder)
    await served_folder.watch(
        ("model.ors", SECOND.replace("return 0;", "int spare = 8; return spare;"))
    )
    assert harness.eval("seen()") == 8
    assert harness.inquire(HOST, "history")[-1]["changed"] == ["seen"]


async def test_another_users_undo_is_overruled_only_by_a_second_save(served_folder):
    harness, text = await undone(served_folder, ADA), SECOND.replace("return 4", "return 5")
    await served_folder.watch(("model.ors", text))
    assert "ada changed" in harness.told(HOST, Rejection)[0].diagnostics[0].message
    await served_folder.watch(("model.ors", text))
    assert harness.eval("(new Hawk).rest()") == 5

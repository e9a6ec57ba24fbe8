"""Every input and query reaches a handler, and a refused or checked one changes nothing."""

from contextlib import suppress
from typing import get_args

import pytest
from msgspec import NODEFAULT, structs

from oris.protocol import intents, queries
from oris.protocol.client_message import messages_among
from oris.protocol.errors import Denied
from oris.protocol.events import HOST, Answer, Call, Notice, Rejection
from oris.server.world.hot_reload.data_files import FilesChanged
from oris.server.world.hot_reload.sources import Reloaded
from oris.server.world.input import system
from oris.server.world.input.dispatch import check_input, find_handler
from oris.server.world.journal import AnyInput
from tests.server.world.harness import ADA, BOB, FUEL, WorldHarness, loaded


def test_every_input_has_a_handler():
    kinds = get_args(AnyInput)
    assert intents.Submit in kinds
    assert all(callable(find_handler(kind).apply) for kind in kinds)


def test_an_input_with_no_handler_is_an_error_that_names_it():
    class Wave(intents.Gesture, frozen=True):
        pass

    with pytest.raises(NotImplementedError, match="Wave has no handler"):
        find_handler(Wave)


@pytest.mark.parametrize("kind", messages_among(vars(queries).values()))
def test_every_query_is_answered_or_denied(sheep_world, kind):
    samples = {"request": 1, "edit": 1, "flow": 1, "call": Call("main", "none.ors", 1)}
    required = [each.name for each in structs.fields(kind) if each.default is NODEFAULT]
    query, finding = kind(**{name: samples.get(name, "Sheep") for name in required}), "denied"
    with suppress(Denied):
        finding = sheep_world.world.answer_query("host", query)
    assert finding is not None


@pytest.mark.parametrize(
    "edit",
    [
        intents.Submit(9, "int b = 2; execute { a = 5; }"),
        intents.Evaluate(9, "a = 5;"),
        intents.Evaluate(9, "a"),
        intents.Undo(9),
        Reloaded((("world.ors", "int a = 7;"),)),
        intents.Assign(9, "", "a", "5"),
    ],
)
def test_checking_an_acceptable_input_changes_and_answers_nothing(edit):
    harness = WorldHarness("int a = 1;")
    harness.submit(HOST, "int f(void) { return 1; }")
    before = harness.world.digest()
    assert check_input(harness.world.systems, HOST, edit)
    assert harness.world.apply_inputs(FUEL)
    assert (harness.world.digest(), harness.world.take_events()) == (before, [])


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (intents.Submit(9, "int b = missing;"), Answer),
        (intents.Undo(9, edit=4), Answer),
        (Reloaded((("world.ors", "int a = missing;"),)), Rejection),
    ],
)
def test_checking_a_bad_edit_tells_its_author_once(edit, told):
    harness = WorldHarness("int a = 1;")
    harness.step()
    assert not check_input(harness.world.systems, HOST, edit)
    assert [(user, type(event)) for user, event in harness.world.take_events()] == [(HOST, told)]


def test_an_upload_past_the_worlds_limit_is_refused_and_not_kept(monkeypatch):
    monkeypatch.setattr(system, "MAX_UPLOADS_SIZE", 10)
    harness = WorldHarness("")
    harness.ask(ADA, intents.Uploaded, (("a.png", b"123456"),), False)
    with pytest.raises(Denied, match="MiB of uploads"):
        harness.ask(BOB, intents.Uploaded, (("b.png", b"abcdef"),), False)
    assert harness.world.systems.content.uploaded_bytes() == 6


def test_a_changed_model_that_does_not_load_leaves_the_old_one(tmp_path):
    (tmp_path / "a.wrl").write_text("#VRML V2.0 utf8\nShape { geometry Box {} }")
    text = 'class A : Object3d { } execute { A a = new A; a.loadShape("a.wrl"); }'
    harness = WorldHarness(loaded(text, tmp_path))
    harness.step()
    before = dict(harness.world.systems.content.hashes)
    harness.world.post(HOST, FilesChanged({"a.wrl": b"#VRML V2.0 utf8\nShape {"}))
    harness.step()
    assert harness.world.systems.content.hashes == before
    assert harness.told(HOST, Notice)[-1].text.startswith("the world keeps what it had of a.wrl")

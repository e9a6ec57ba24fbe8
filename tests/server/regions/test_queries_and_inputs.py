"""Users' queries and inputs reach every region that they concern, and have one answer."""

import pytest

import oris
from oris.protocol import intents, queries
from oris.protocol.events import HOST
from tests.server.regions.worlds import WALKER, errors

PAIR = WALKER + "execute { new Walker(10); new Walker(70); }"


def test_classes_are_listed_and_counted_as_in_a_single_world(split):
    text = PAIR + "execute { (new Object3d).setPosition(vec3(70, 0, -20)); }"
    worlds = split(text), split(text, "")
    pages = [each.engine.answer_query("host", queries.ListClasses(0)) for each in worlds]
    assert sorted(pages[0].items, key=str) == sorted(pages[1].items, key=str)
    assert {"Walker": 2, "Object3d": 1}.items() <= {
        e.name: e.instances for e in pages[0].items
    }.items()


def test_a_profile_weighs_each_region_by_its_work(split):
    world = split(
        PAIR
        + """void Walker.1::main(void) { for (int i = 0; i < 30000; i++) pace += 0; }
        void Walker.2::main(void) { for (int i = 0; i < 90000; i++) pace += 0; }"""
    )
    world.engine.answer_query("host", queries.GetProfile(0))
    world.step(10)
    heavy, light = world.engine.answer_query("host", queries.GetProfile(0)).functions[:2]
    assert (heavy.name, light.name) == ("Walker.2::main", "Walker.1::main")
    assert (heavy.fraction, light.fraction) == pytest.approx((0.75, 0.25), abs=0.05)


def test_a_click_on_a_remote_agent_runs_once_where_it_lives(split):
    world = split(
        PAIR
        + """void Avatar::onJoin(void) { setPosition(vec3(10, 0, -20)); }
        void Walker::onClick(Avatar by) { println(this, " ", by.getUser(), " ", isFar(by)); }"""
    )
    world.engine.post(1, intents.Join("ada", "actor"))
    world.step()
    world.engine.post(1, intents.Click("Walker.2"))
    world.step(2)
    assert (world.report.lines, errors(world)) == (["Walker.2 ada true"], [])


def test_an_assignment_to_a_class_reaches_all_its_instances_and_a_static_once(split):
    world = split(PAIR + "static int Walker::level;")
    world.engine.post(HOST, intents.Assign(1, "Walker", "pace", "2"))
    world.engine.post(HOST, intents.Assign(2, "Walker", "level", "7"))
    world.step()
    assert [world.eval(f"[Walker.{n}.pace, Walker.{n}.level]") for n in (1, 2)] == [[2, 7]] * 2
    assert errors(world) == []


def test_an_agent_whose_native_object_is_not_plain_data_stays_and_is_reported(split, monkeypatch):
    monkeypatch.setattr(oris.natives, "_registered", oris.natives._registered.copy())

    @oris.native
    class Handle:
        def open(self) -> None:
            self.file = object()

    world = split(PAIR + "Handle Walker::handle = new Handle;")
    world.parse("Walker.1::execute { handle.open(); pace = 45; }")
    world.step()
    assert [each.partition(":")[0] for each in errors(world)] == ["Walker.1 cannot cross a border"]
    assert world.eval("Walker.1.getX()") == 55


def test_a_checked_include_is_not_taken_for_a_refused_one(split, tmp_path):
    world = split(PAIR)
    (tmp_path / "more.ors").write_text("int more = 3;")
    world.parse('include "more.ors";')
    assert (world.eval("more"), world.engine.refused_includes()) == (3, set())

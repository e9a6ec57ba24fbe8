"""Worlds that open the same text share its code, and nothing that one does shows in another."""

import gc
import weakref

import pytest

import oris
from oris.server.interp import precompiled
from oris.server.interp.jit import tiering
from oris.server.runtime.binding import PythonNative

MODEL = """
include "gain.ors";
int herd = 3;
string label = "sheep";
class Sheep {
  int wool;
  void main(void) { for (int i = 0; i < 3; i++) wool += gain() + randomInt(0, 9); }
}
int total(void) { int sum; for (Sheep each : getInstances("Sheep")) sum += each.wool; return sum; }
execute { for (int i = 0; i < herd; i++) new Sheep; start { label += "!"; } }
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(precompiled, "_compilations", {})
    (tmp_path / "gain.ors").write_text("int gain(void) { return 1; }")
    (tmp_path / "model.ors").write_text(MODEL)
    return tmp_path / "model.ors"


def code_of(world, name="total"):
    return world.engine.env.linker.function(name)


def outcome(world):
    world.step(3)
    return world.eval("total()"), world.eval("label"), world.digest(), world.engine.save()


@pytest.mark.parametrize("policy", [tiering.Policy.NEVER, tiering.Policy.ALWAYS])
@pytest.mark.parametrize(
    "edit",
    [
        "int gain(void) { return 100; }",
        "class Sheep { float age = 2; } int herd = 9; enum Colour { RED }",
        "void Sheep.1::main(void) { wool = 1000; } float sqrt(float x) { return 0; }",
    ],
)
def test_a_later_world_shares_the_code_and_sees_no_edit(model, monkeypatch, policy, edit):
    monkeypatch.setattr(tiering, "POLICY", policy)
    first, edited = oris.World.open(model), oris.World.open(model)
    assert code_of(first) is code_of(edited)
    edited.step()
    edited.parse(edit)
    after_edit = outcome(edited)
    assert outcome(oris.World.open(model)) == outcome(first)
    precompiled._compilations.clear()
    alone = oris.World.open(model)
    assert code_of(alone) is not code_of(first)
    alone.step()
    alone.parse(edit)
    assert outcome(alone) == after_edit


def test_an_included_file_is_read_again(model):
    assert oris.World.open(model).eval("gain()") == 1
    assert oris.World.open(model).has_read(model.parent / "gain.ors")
    (model.parent / "gain.ors").write_text("int gain(void) { return 2; }")
    assert oris.World.open(model).eval("gain()") == 2
    (model.parent / "gain.ors").unlink()
    with pytest.raises(oris.CodeError, match=r"model\.ors:2.*gain\.ors"):
        oris.World.open(model)


def test_each_world_has_its_own_settings(model):
    chosen = [{"herd": 5}, {"herd": 7, "Sheep.wool": 40}, {}, {"Sheep.wool": 2}]
    worlds = [oris.World.open(model, set=each) for each in chosen]
    assert [each.eval("total()") for each in worlds] == [0, 7 * 40, 0, 3 * 2]
    assert [each.eval('countInstances("Sheep")') for each in worlds] == [5, 7, 3, 3]
    assert len({*map(code_of, worlds)}) == 1


def test_a_dead_setting_is_refused_every_time(model):
    model.write_text("int size = 1; execute { size = 2; }")
    for _ in range(2):
        with pytest.raises(oris.CodeError, match="overwrites it"):
            oris.World.open(model, set={"size": 5})


def test_a_plug_in_that_is_registered_again_takes_effect(model, monkeypatch):
    monkeypatch.setattr(oris.natives, "_registered", oris.natives._registered.copy())
    model.write_text("int answer = supplied();")

    def answer_with(value):
        @oris.native
        def supplied() -> int:
            return value

        return oris.World.open(model).eval("answer")

    assert (answer_with(1), answer_with(2)) == (1, 2)


def test_a_native_that_one_world_replaces_stays_in_the_others(model):
    model.write_text("float root(void) { return sqrt(16); }")
    changed = oris.World.open(model)
    assert changed.eval("root()") == 4
    linker = changed.engine.env.linker
    usual = linker.function("@sqrt").native
    linker.replace_natives({usual: PythonNative(lambda x: -x)})
    assert (changed.eval("root()"), oris.World.open(model).eval("root()")) == (-16, 4)


def test_what_is_shared_keeps_no_world_alive(model):
    world = oris.World.open(model)
    outcome(world)
    systems = weakref.ref(world.engine.systems)
    del world
    gc.collect()
    assert systems() is None


@pytest.mark.parametrize(("limit", "value"), [("MAX_COMPILATIONS", 3), ("MAX_CHARACTERS", 900)])
def test_only_so_much_is_kept(model, monkeypatch, limit, value):
    monkeypatch.setattr(precompiled, limit, value)
    codes = []
    for version in range(5):
        model.write_text(f"{MODEL} // {version}")
        codes.append(weakref.ref(code_of(oris.World.open(model))))
    gc.collect()
    assert [each() is not None for each in codes] == [False, False, False, True, True]

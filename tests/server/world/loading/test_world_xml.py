"""A `world.xml` describes a world, and each mistake in it is refused with its line."""

import codecs

import pytest

from tests.server.world.folders import opened, refusal, write

ANIMALS = """
int regrowth = 10;
class Wolf : Object2d {
  static int packs = 1;
  def delta = [0.0, 50.0].number(2.0);
  string name = "wolf";
  void new() { println(this, " ", delta, " ", name, " ", regrowth); }
}
class Cub : Wolf { }
class Needy { void new(int a) { } }
execute { println("loaded ", regrowth, " ", countInstances("Wolf")); }
"""
FIELD = "#VRML V2.0 utf8\nTransform { translation 0 0 -5 children Shape { geometry Box { } } }"
PASTURE = """<?xml version="1.0"?>
<!-- Un pré. -->
<world name="pasture" seed="1" step="0.05">
  <source file="animals.ors"/>  <scene file="field.wrl"/>
  <scheduler mode="cooperative" order="random"/>  <space width="100" height="50" wrap="true"/>
  <set name="regrowth" value="30"/>
  <agents class="Wolf" count="2"><set name="delta" value="2.5"/></agents>
  <agents class="Cub"><set name="name" value="Zoé &amp; &#8364;"/></agents>
</world>
"""
PASTURE_LINES = ["loaded 30 0", "Wolf.1 2.5 wolf 30", "Wolf.2 2.5 wolf 30", "Cub.1 2.0 Zoé & € 30"]


def folder_with(folder, description, **more):
    files = {"world.xml": description, "animals.ors": ANIMALS, "field.wrl": FIELD}
    return write(folder, files | more)


def test_every_element_takes_effect(tmp_path):
    world = opened(folder_with(tmp_path, PASTURE) / "world.xml")
    assert world.report.lines == PASTURE_LINES
    assert world.eval("getStep()") == 0.05
    world.parse("execute { Wolf.1.setPosition(vec2(-1, -1)); }")
    assert world.eval("Wolf.1.getPosition()") == (99, 49)
    assert world.eval('Wolf.2.throwRay("Scenery", vec2(0, 1), 9).distance') == 4
    assert world.eval("(new Wolf).delta") == 2.0


def test_every_element_is_optional(tmp_path):
    world = opened(folder_with(tmp_path, "<world/>"))
    assert world.eval("getStep()") == 1 / 30


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PASTURE.replace("\n", "\r\n").encode(),
        PASTURE.replace("\n", "\r").replace('"', "'").encode(),
        PASTURE.encode("utf-16"),
        PASTURE.replace('"1.0"', '"1.0" encoding="ISO-8859-1"').encode("latin-1"),
    ],
    ids=["BOM and CRLF", "CR and apostrophes", "UTF-16", "declared Latin-1"],
)
def test_it_is_read_as_people_save_it(tmp_path, saved):
    assert opened(folder_with(tmp_path / "prés d'été", saved)).report.lines == PASTURE_LINES


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    description = r'<world><source file=".\bêtes\a.ors"/><source file="bêtes/b.ors"/></world>'
    files = {"bêtes/a.ors": 'include "b.ors"; int a = b + 1;', "bêtes/b.ors": "int b = 1;"}
    write(tmp_path / "forêt", {"plan.XML": description, **files})
    monkeypatch.chdir(tmp_path)
    assert opened("forêt/plan.XML").eval("a") == 2


def test_options_win_over_the_file(tmp_path):
    folder = folder_with(tmp_path, PASTURE)
    world = opened(folder, set={"regrowth": 7, "Wolf.delta": 9})
    assert world.report.lines[1:] == [
        "Wolf.1 9.0 wolf 7",
        "Wolf.2 9.0 wolf 7",
        "Cub.1 9.0 Zoé & € 7",
    ]
    draws = [opened(folder, seed=seed).eval("random()") for seed in (None, 1, 0)]
    assert draws[0] == draws[1] != draws[2]


def test_an_option_for_a_base_wins_over_the_files_setting_for_a_subclass(tmp_path):
    description = '<world><source file="animals.ors"/><set name="Cub.delta" value="5"/></world>'
    folder = folder_with(tmp_path, description)
    both = "[(new Wolf).delta, (new Cub).delta]"
    assert opened(folder).eval(both) == [2, 5]
    assert opened(folder, set={"Wolf.delta": 9}).eval(both) == [9, 9]


@pytest.mark.parametrize(
    ("scheduler", "is_in_order", "is_cut"),
    [
        ("", False, False),
        ('order="fixed"', True, False),
        ('mode="deep-parallel" quantum="1"', False, True),
        ('mode="deep-parallel" quantum="1000" order="fixed"', True, False),
        ('mode="preemptive" slice="1e6" order="fixed"', True, False),
    ],
)
def test_the_scheduler(tmp_path, scheduler, is_in_order, is_cut):
    description = f"""<world><scheduler {scheduler}/><source file="a.ors"/>
        <agents class="A" count="9"/></world>"""
    source = "class A { void main() { print(getName().at(2)); } }"
    world = opened(write(tmp_path, {"world.xml": description, "a.ors": source}))
    world.step()
    assert (world.report.lines == ["123456789"]) == is_in_order
    assert (world.report.lines == []) == is_cut


def test_addons_give_another_dialect(tmp_path):
    files = {
        "world.xml": '<world><addons file="fr.ors"/><source file="a.ors"/></world>',
        "fr.ors": "bounded float[]::nombre() { return bounded(this[1], this[0], this[1]); }",
        "a.ors": "def x = [0.0, 5.0].nombre; execute { x += 9; }",
    }
    world = opened(write(tmp_path, files))
    world.save(tmp_path / "saved")
    assert type(world).load(tmp_path / "saved").eval("x + [1.0, 2.0].nombre") == 7
    write(tmp_path, {"a.ors": "def x = [0.0, 5.0].random;"})
    assert "random" in refusal(tmp_path).message


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ("<sorce file='a.ors'/>", "unknown element <sorce> in <world>"),
        ("<space width='1' height='1'><set/></space>", "unknown element <set> in <space>"),
        ("<world/>", "unknown element <world>"),
        ("<space width='1' heigth='1'/>", "<space> has no attribute 'heigth'"),
        ("<space width='1'/>", "<space> needs the attribute 'height'"),
        ("<space width='1,5' height='1'/>", "write decimals with a point"),
        ("<space width='0' height='1'/>", "'width' must be from"),
        ("<space width='1' height='1' wrap='yes'/>", "'yes' is not a value of type bool"),
        ("<scheduler/><scheduler/>", "there is a <scheduler> already"),
        ("<scheduler mode='fast'/>", "'mode' is one of cooperative, preemptive, deep-parallel"),
        ("<scheduler order='sorted'/>", "'order' is one of random, fixed"),
        ("<scheduler quantum='3'/>", "'quantum' is for mode=\"deep-parallel\""),
        ("<scheduler mode='deep-parallel' quantum='0'/>", "'quantum' must be from 1"),
        ("<source file=''/>", "'file' is empty"),
        ("<source file='lost.ors'/>", "cannot read 'lost.ors': no such file"),
        ("<addons file='lost.ors'/>", "cannot read 'lost.ors': no such file"),
        ("<source file='../outside.ors'/>", "outside the world's folder"),
        ("<scene file='lost.wrl'/>", "there is no file 'lost.wrl'"),
        ("<scene file='animals.ors'/>", "animals.ors"),
        ("<set name='regrwoth' value='1'/>", "there is no global 'regrwoth'"),
        ("<set name='regrowth' value='1.5'/>", "'1.5' is not a value of type int"),
        ("<agents class='Wolff'/>", "Wolff"),
        ("<agents class='Needy'/>", "needs arguments"),
        ("<agents class='Wolf' count='-1'/>", "'count' must be from 0"),
        ("<agents class='Wolf'><set name='detla' value='1'/></agents>", "no attribute 'detla'"),
        ("<agents class='Wolf'><set name='packs' value='1'/></agents>", "is static"),
        ("<agents class='Cub'><set name='delta' value='51'/></agents>", "outside its range"),
        ("<set name='regrowth' value='&big;'/>", "undefined entity"),
        ("<set name='regrowth' value='1' value='2'/>", "duplicate attribute"),
        ("<set name='regrowth'>3</set>", "needs the attribute 'value'"),
        ("regrowth = 3", "unexpected text"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, element, message):
    description = f"<world>\r\n<source file='animals.ors'/>\r\n{element}\r\n</world>"
    diagnostic = refusal(folder_with(tmp_path, description))
    assert message in diagnostic.message
    assert (diagnostic.source, diagnostic.line) == (str(tmp_path / "world.xml"), 3)
    assert diagnostic.excerpt == element


@pytest.mark.parametrize(
    ("description", "line", "column", "message"),
    [
        ('<world name="é>"\n  sede="1"/>', 2, 3, "no attribute 'sede'"),
        ('\ufeff<world name="é" step="0"/>', 1, 17, "'step' must be from"),
        ('<world name="été"><x/></world>', 1, 19, "unknown element <x>"),
        ('<world seed="one"/>', 1, 8, "not a value of type int"),
        ("\n<monde/>", 2, 1, "at the top, where <world> must be"),
        ("<world>\n<space>", 2, 1, "needs the attribute"),
        ("<world>\n</word>", 2, 3, "mismatched tag"),
        ("", 1, 1, "no element found"),
        ('<world name="é"/>'.encode("latin-1"), 1, 14, "not well-formed"),
        ('<?xml version="1.0" encoding="klingon"?><world/>', 1, 1, "encoding cannot be read"),
    ],
)
def test_a_mistake_is_placed_exactly(tmp_path, description, line, column, message):
    diagnostic = refusal(folder_with(tmp_path, description))
    assert message in diagnostic.message
    assert (diagnostic.line, diagnostic.column) == (line, column)


@pytest.mark.parametrize("entity", ['"aaaa"', 'SYSTEM "animals.ors"'])
def test_entities_are_refused(tmp_path, entity):
    description = f'\n<!DOCTYPE world [<!ENTITY a {entity}>]>\n<world name="&a;"/>'
    diagnostic = refusal(folder_with(tmp_path, description))
    assert (diagnostic.line, "entities" in diagnostic.message) == (2, True)


def test_an_agent_whose_constructor_fails_does_not_stop_the_others(tmp_path):
    files = {
        "world.xml": '<world><source file="a.ors"/><agents class="A" count="3"/></world>',
        "a.ors": 'class A { void new() { assert(getName() != "A.2"); } }',
    }
    world = opened(write(tmp_path, files))
    assert world.eval('getInstances("A")') == ["A.1", "A.3"]
    assert len(world.report.failures) == 1

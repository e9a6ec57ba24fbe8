"""A setting that the program is sure to overwrite unread is refused, and no other is."""

import pytest

import oris
from oris.loader import load_spec
from oris.server.world.world import SingleWorld
from tests.server.world.folders import opened, refusal, write
from tests.support import command


def wolf(members="", rest="execute { new Wolf; }"):
    return f"class Wolf {{ float gain = 1; {members} }} {rest}"


def constructing(body, rest=""):
    return wolf(f"void new(bool b = false) {{ {body} }}", f"{rest} execute {{ new Wolf; }}")


def running(body, rest=""):
    return wolf(rest=f"{rest} execute {{ {body} }}")


ATTRIBUTES_LOST = {
    "constructor": constructing("gain = 5;"),
    "no instance yet": wolf("void new(float g) { this.gain = g; }", ""),
    "read afterwards": constructing("gain = 5; println(gain);"),
    "both branches": constructing("if (b) gain = 5; else { gain = 6; return; }"),
    "or an error": constructing('if (b) error("no"); else gain = 5;'),
    "switch": constructing("switch (b) { case true: println(1); default: gain = 5; }"),
    "do": constructing("do { gain = 5; } while (b);"),
    "endless loop": constructing("while (true) { gain = 5; if (b) break; }"),
    "function": constructing("fit(this);", "void fit(Wolf w) { Wolf v = w; v.gain = 5; }"),
    "after recursion": constructing("f(3); gain = 5;", "void f(int n) { if (n > 0) f(n - 1); }"),
    "by name": constructing('setAttribute("gain", "5");'),
    "another class's": constructing("gain = (new Cfg).gain;", "class Cfg { float gain; }"),
    "method": wolf("void new(void) { reset(); } void reset(void) { gain = 5; }"),
    "later initialiser": wolf("float other = gain = 5;"),
    "base": "class A { float gain; void new(void) { gain = 5; } } class Wolf : A { }",
    "called base": """class A { float gain; void new(float g) { gain = g; } }
        class Wolf : A { void new(void) { A::new(5); } }""",
    "override": """class A { float gain; void new(void) { fit(); } void fit(void) { } }
        class Wolf : A { void fit(void) { gain = 5; } }""",
    "situated": """class Wolf : Object2d { float gain;
        void new(void) { circle(1); setPosition(vec2(random(), 0)); gain = 5; } }""",
    "bounded": "class Wolf { def gain = [0.0, 9.0].number; void new(void) { gain = gain.high; } }",
    "all subclasses": wolf(
        rest="class Grey : Wolf { void new(void) { gain = 5; } } execute { new Grey; }"
    ),
    "redeclared": wolf(rest="class Grey : Wolf { float gain = 5; } execute { new Grey; }"),
    "block": running("for (int i = 0; i < 9; i++) { Wolf w = new Wolf; w.gain = i; }"),
    "by its name": running("new Wolf; new Wolf; Wolf.1.gain = 5; Wolf.2.gain = 6;"),
    "through a global": running("w.gain = 5;", "Wolf w = new Wolf;"),
    "factory": running("make().gain = 5;", "Wolf make(void) { return new Wolf; }"),
    "each instance": running('new Wolf; new Wolf; for (Wolf w : getInstances("Wolf")) w.gain = 5;'),
    "each of an array": running("Wolf[] a; a.push(new Wolf); for (Wolf w : a) w.gain = 5;"),
    "start": wolf(rest="start { Wolf w = new Wolf; w.gain = 5; }"),
    "endless births": wolf(
        "int f = start { (new Wolf).gain = 5; };", "start { (new Wolf).gain = 5; }"
    ),
    "main": wolf("void main(void) { gain = 5; }"),
}
ATTRIBUTES_KEPT = {
    "read first": constructing("println(gain); gain = 5;"),
    "compound": constructing("gain *= 2;"),
    "one branch": constructing("if (b) gain = 5;"),
    "early return": constructing("if (b) return; gain = 5;"),
    "short circuit": constructing("b = b && (gain = 5) > 0;"),
    "choice": constructing("float x = b ? gain = 5 : 0.0;"),
    "loop": constructing("while (b) gain = 5;"),
    "break": constructing("do { if (!b) break; gain = 5; } while (b);"),
    "continue": constructing("for (int i = 0; i < 2; i++) { if (!b) continue; gain = 5; }"),
    "switch": constructing("switch (b) { case false: break; default: gain = 5; }"),
    "a local": constructing("float gain; gain = 5;"),
    "a parameter": wolf("void new(float gain = 0) { gain = 5; }"),
    "read by a function": constructing("f(); gain = 5;", "void f(void) { println(Wolf.1.gain); }"),
    "read by name": constructing('println(getAttribute("gain")); gain = 5;'),
    "read by an initialiser": wolf("float twice = 2 * gain; void new(void) { gain = 5; }"),
    "read by an override": """class Wolf { float gain; void f(void) { }
          void new(void) { f(); gain = 5; } }
        class Grey : Wolf { void f(void) { println(gain); } } execute { new Grey; }""",
    "read by a link": constructing(
        'new Link(this, "gain"); gain = 5;',
        "class Link : Reflex { void before(void) { println(Wolf.1.gain); } }",
    ),
    "another instance": constructing("Wolf w = this; w = Wolf.9; if (w != NONE) w.gain = 5;"),
    "its parent's": wolf("void new(Wolf w) { w.gain = 5; }", ""),
    "a later flow": constructing("start { gain = 5; }"),
    "one subclass": running("new Wolf; new Grey;", "class Grey : Wolf { float gain = 5; }"),
    "one instance": running("new Wolf; (new Wolf).gain = 5;"),
    "one by its name": running("new Wolf; new Wolf; Wolf.2.gain = 5;"),
    "the last one": running("Wolf w; for (int i = 0; i < 2; i++) w = new Wolf; w.gain = 5;"),
    "the first of all": running(
        'new Wolf; new Wolf; for (Wolf w : getInstances("Wolf")) { w.gain = 5; break; }'
    ),
    "taken out": running(
        "Wolf[] a; a.push(new Wolf); drop(a); for (Wolf w : a) w.gain = 5;",
        "void drop(Wolf[] a) { a.pop(); }",
    ),
    "born later": wolf("void main(void) { new Wolf; }", "execute { (new Wolf).gain = 5; }"),
    "born in a flow": running("(new Wolf).gain = 5; start { start { new Wolf; } }"),
    "born of parse": running('(new Wolf).gain = 5; parse("execute { new Wolf; }");'),
    "too many paths to follow": running(
        "Wolf w = new Wolf;"
        + "".join(f"Wolf w{n}; if (random() < 0.5) w{n} = w;" for n in range(60))
    ),
    "used by main": wolf("void main(void) { println(gain); gain = 5; }"),
}
GLOBALS_LOST = {
    "block": "float g; execute { g = 5; println(g); }",
    "function": "float g; void setUp(void) { g = 5; } execute { println(1); } execute { setUp(); }",
    "initialiser": "float g; float h = g = 5;",
    "start": """float g; class A { void main(void) { println(g); } }
        start { g = 5; new A; }""",
    "constructor": """float g; class A { void new(void) { g = 5; } }
        execute { for (int i = 0; i < 3; i++) new A; }""",
    "after a start": "float g; start { println(g); } execute { g = 5; }",
}
GLOBALS_KEPT = {
    "before its initialiser": "execute { g = 5; } float g;",
    "read first": "float g; float h = g; execute { g = 5; }",
    "a default": "float g; execute { if (g == 0) g = 5; }",
    "by a switch": "float g; bool demo; execute { if (demo) g = 5; }",
    "a default argument": "float g; void f(float x = g) { } execute { f(); g = 5; }",
    "never called": "float g; void reset(void) { g = 5; }",
    "after a wait": "float g; start { sleep(50); g = 5; }",
    "another flow": "float g; start { g = 5; } start { println(g); }",
    "a main": """float g; class A { void main(void) { println(g); } }
        execute { new A; } start { g = 5; }""",
    "a message": """float g; class A { void onMessage(void) { println(g); } }
        execute { (new Message).sendTo(new A); g = 5; }""",
    "a destructor": """float g; class A { void delete(void) { println(g); } }
        execute { delete new A; g = 5; }""",
    "parse": 'float g; execute { parse("execute { println(g); }"); g = 5; }',
    "a failure": 'float g; execute { error("no"); g = 5; }',
    "each cycle": "float g; void onCycleEnd(void) { g = 5; }",
}


def cases(attributes, variables):
    tables = {"Wolf.gain": attributes, "g": variables}
    return [
        pytest.param(name, text, id=f"{name}: {case}")
        for name, table in tables.items()
        for case, text in table.items()
    ]


def model(folder, text):
    return write(folder, {"m.ors": text}) / "m.ors"


@pytest.mark.parametrize(("name", "text"), cases(ATTRIBUTES_LOST, GLOBALS_LOST))
def test_a_setting_that_is_overwritten_unread_is_refused(tmp_path, name, text):
    message = refusal(model(tmp_path, text), set={name: 2}).message
    assert message.startswith(f"cannot set '{name}': {tmp_path / 'm.ors'}:")
    assert message.endswith("overwrites it before anything reads it")


@pytest.mark.parametrize(("name", "text"), cases(ATTRIBUTES_KEPT, GLOBALS_KEPT))
def test_a_setting_that_may_count_is_taken(tmp_path, name, text):
    world = opened(model(tmp_path, text), set={name: 2})
    assert [*world.engine.systems.env.program.settings.values()] == ["2"]


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("A::n", 2, "class A { static int n; void new(void) { n = 5; } } execute { new A; }"),
        ("a", [2], "int[] a; execute { a.clear(); a.push(1); }"),
        ("s", "x", 'string s; execute { s = "y"; }'),
    ],
)
def test_statics_and_other_types(tmp_path, name, value, text):
    assert "overwrites it" in refusal(model(tmp_path, text), set={name: value}).message


@pytest.mark.parametrize(
    "elements",
    [
        '<set name="Wolf.gain" value="2"/>',
        '<agents class="Wolf"><set name="gain" value="2"/></agents>',
        '<set name="g" value="2"/><agents class="Wolf"/>',
    ],
)
def test_a_description_is_refused_at_its_line(tmp_path, elements):
    text = wolf("void new(void) { gain = g = 5; }", "float g;")
    description = f'<world><source file="m.ors"/>\n{elements}</world>'
    diagnostic = refusal(write(tmp_path, {"m.ors": text, "world.xml": description}))
    assert (diagnostic.line, "overwrites it" in diagnostic.message) == (2, True)


def test_agents_of_a_description_keep_what_a_block_overwrites_in_others(tmp_path):
    description = '<world><source file="m.ors"/><agents class="Wolf"/></world>'
    folder = write(tmp_path, {"m.ors": running("(new Wolf).gain = 5;"), "world.xml": description})
    assert opened(folder, set={"Wolf.gain": 2}).eval("Wolf.2.gain") == 2


def test_a_served_world_keeps_a_setting_for_the_instances_that_its_users_make(tmp_path):
    path = model(tmp_path, running("(new Wolf).gain = 5;"))
    world = SingleWorld.from_spec(*load_spec([path], settings={"Wolf.gain": "2"}))
    assert world.systems.env.program.settings == {("Wolf", "gain"): "2"}
    with pytest.raises(oris.CodeError):
        opened(path, set={"Wolf.gain": 2})


@pytest.mark.parametrize("case", ["constructor", "block"])
def test_a_sweep_that_would_vary_nothing_is_refused_before_it_starts(tmp_path, case):
    model(tmp_path, ATTRIBUTES_LOST[case])
    done = command("sweep", "m.ors", "--vary=Wolf.gain=1,2", "--csv=out.csv", cwd=tmp_path)
    assert done.stderr.startswith("--vary: error: cannot set 'Wolf.gain': m.ors:1 overwrites it")
    assert (done.returncode, (tmp_path / "out.csv").exists()) == (2, False)

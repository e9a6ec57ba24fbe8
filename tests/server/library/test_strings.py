"""The natives of strings give what Python's methods do, and long strings cost by their length."""

import json
import random
import sys

import pytest

import oris
from tests.server.world.harness import ADA, WorldHarness
from tests.support import world_of

ALPHABETS = "ab", "aA b\t", "aé ÿ", "a€\N{EM SPACE}é", "ΣσİßЖж a", "\U0001f411aÿ"
EXPECTED = {
    "s.find(p)": lambda s, p: s.find(p),
    "s.split(p)": lambda s, p: s.split(p) if p else [*s],
    's.replace(p + "a", p.upper())': lambda s, p: s.replace(p + "a", p.upper()),
    's.replace("€", p) == s.split("€").join(p)': lambda s, p: True,
    "[s.startsWith(p), s.endsWith(p)]": lambda s, p: [s.startswith(p), s.endswith(p)],
    "[s < p, s == p, p < s, s + p < p + s]": lambda s, p: [s < p, s == p, p < s, s + p < p + s],
    "(s + p).substring(s.size()) == p": lambda s, p: True,
    "[s.trim(), s.lower(), s.upper()]": lambda s, p: [s.strip(), s.lower(), s.upper()],
    "s.words()": lambda s, p: s.split(),
}
LONG = """
string s = "ab "; string x; string y; string[] all; map<string, int> m;
execute {
  for (int i = 0; i < 18; i++) s += s;
  x = s + "x"; y = s + "y";
  for (int i = 0; i < 20000; i++) all.push(i % 2 == 0 ? x : y);
}
"""
LENGTH = 3 << 18


def literal(value):
    return json.dumps(value, ensure_ascii=False)


def random_strings(rng, count):
    alphabet = rng.choice(ALPHABETS)
    return ["".join(rng.choices(alphabet, k=rng.choice([0, 1, 2, 5, 9, 70]))) for _ in range(count)]


@pytest.mark.parametrize("expression", EXPECTED)
def test_a_native_agrees_with_python(expression):
    rng = random.Random(0)
    pairs = [random_strings(rng, 2) for _ in range(300)]
    pairs += [[text, text[start : start + 6]] for text, _ in pairs for start in (3, 64)]
    world = world_of(f"""execute {{
      for (string[] pair : {literal(pairs)}) {{
        string s = pair[0]; string p = pair[1];
        print([{expression}], "\\n");
      }}
    }}""")
    printed = "".join(each.text for each in world.report).split("\n")[:-1]
    assert [*map(json.loads, printed)] == [[EXPECTED[expression](*pair)] for pair in pairs]


def test_each_character_has_the_case_and_the_spacing_that_python_gives_it():
    spaces = [each for each in map(chr, range(sys.maxunicode + 1)) if each.isspace()]
    characters = [*map(chr, range(0x600)), *spaces, "\u200b", "\u180e"]
    world = world_of(
        "string[] all; string[] f(string c) { return [c.lower(), c.upper(), c.trim()]; }"
    )
    references = world.engine.env.state.globals.references()
    next(each for each in references if getattr(each, "length", None) == 0).replace(characters)
    world.parse("string[][] results; execute { for (string c : all) results.push(f(c)); }")
    assert world.eval("results") == [[c.lower(), c.upper(), c.strip()] for c in characters]


def test_strings_sort_by_their_code_points_and_ties_keep_their_order():
    rng = random.Random(1)
    keys = [start + end for start in random_strings(rng, 8) for end in random_strings(rng, 40)]
    keys += ["ÿa", "ÿb", "€a", "Āb", "aÿ", "a"]
    rng.shuffle(keys)
    world = world_of(f"int[] a = {[*range(len(keys))]}; execute {{ a.sortBy({literal(keys)}); }}")
    assert world.eval("a") == sorted(range(len(keys)), key=keys.__getitem__)


def test_strings_that_extend_the_same_one_stay_apart():
    world = world_of("""string[] all; execute {
      string s;
      for (int i = 0; i < 400; i++) {
        all.push(s + "<"); s += i; all.push(s + (i == 300 ? "€" : ">")); all.push(s);
        if (i == 350) s += "€";
      }
    }""")
    world.engine.env.state.free_unused_blocks()
    expected, text = [], ""
    for i in range(400):
        expected += [text + "<", (text := text + str(i)) + ("€" if i == 300 else ">"), text]
        text += "€" * (i == 350)
    assert world.eval("all") == expected


def work_of(harness, statement):
    harness.submit(ADA, f"start {{ {statement}; }}")
    harness.step()
    return harness.world.env.state.accounts[ADA].spent


@pytest.mark.parametrize(
    "statement",
    [
        "bool b = x == y",
        "bool b = x == x",
        "bool b = x < y",
        "m[x] = 1; m.clear()",
        "m.has(x)",
        "m.remove(y)",
        "[x, y].sort()",
        "[x].contains(y)",
        'x.find("y")',
        "x.startsWith(s)",
        "x.endsWith(y)",
        "x.upper()",
        "x.words()",
        "format([x])",
    ],
)
def test_work_on_a_long_string_is_charged_by_its_length(statement):
    harness = WorldHarness(LONG)
    first = work_of(harness, statement)
    assert LENGTH // 40 < first < 4 * LENGTH
    assert work_of(harness, statement) == first  # A remembered hash makes it no cheaper.


@pytest.mark.parametrize("statement", ["all.sort()", "all.contains(s + 1)", "format(all)"])
def test_work_on_many_long_strings_is_refused_on_a_server(statement):
    harness = WorldHarness(LONG)
    with pytest.raises(oris.RunError, match="too much work for one turn"):
        harness.submit(ADA, f"execute {{ {statement}; }}")


def test_a_search_among_near_matches_takes_linear_work():
    harness = WorldHarness('string s = "a"; execute { for (int i = 0; i < 16; i++) s += s; }')
    part = 's.substring(0, 9000) + "b" + s.substring(0, 900)'
    assert harness.eval(f'(s + "b" + s).find({part})') == (1 << 16) - 9000
    assert 1 << 16 < work_of(harness, f"s.find({part})") < 2 << 16

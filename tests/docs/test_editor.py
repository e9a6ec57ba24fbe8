"""The TextMate grammar keeps to the lexer. Its patterns use only what Python's `re` also reads."""

import json
import re

import pytest

from oris.common.keywords import KEYWORDS
from oris.server.interp.syntax.lexer import tokenize
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.types import BUILT_IN
from tests.docs.pages import ROOT

EXTENSION = ROOT / "editors" / "vscode"


def read(name):
    return json.loads((EXTENSION / name).read_text(encoding="utf-8"))


GRAMMAR = read("syntaxes/oris.tmLanguage.json")


def scopes_of(text, rules=GRAMMAR["patterns"], at=0, end=None):
    """(start, end, scope) as an editor finds them: the earliest match, and then the first rule.

    Inside a rule with an `end`, it stops there and returns where.
    """
    rules = [*([{"match": end}] if end else []), *rules]
    patterns = [re.compile(rule.get("match") or rule["begin"], re.MULTILINE) for rule in rules]
    upcoming = [pattern.search(text, at) for pattern in patterns]
    while any(upcoming):
        start, index = min((each.start(), index) for index, each in enumerate(upcoming) if each)
        rule, at = rules[index], upcoming[index].end()
        if end and index == 0:
            return at
        if "begin" in rule:
            at = yield from scopes_of(text, rule.get("patterns", []), at, rule["end"])
        yield start, at, rule["name"].removesuffix(".oris")
        upcoming = [
            pattern.search(text, at) if each and each.start() < at else each
            for pattern, each in zip(patterns, upcoming, strict=True)
        ]
    return len(text)


def coloured(text):
    return {text[start:end]: scope for start, end, scope in scopes_of(text)}


def test_the_extension_names_its_files():
    (language,), (grammar,) = read("package.json")["contributes"].values()
    assert language["extensions"] == [".ors"]
    assert read(language["configuration"])["comments"]["lineComment"] == "//"
    assert grammar["language"] == language["id"]
    assert read(grammar["path"])["scopeName"] == grammar["scopeName"]


def test_its_keywords_are_the_lexers():
    lists = [
        re.fullmatch(r"\\b\(\?:([\w|]+)\)\\b", rule.get("match", ""))
        for rule in GRAMMAR["patterns"]
    ]
    assert {word for each in lists if each for word in each[1].split("|")} == KEYWORDS


def test_it_knows_the_built_in_types():
    assert coloured(" ".join(BUILT_IN)) == dict.fromkeys(BUILT_IN, "storage.type.primitive")


@pytest.mark.parametrize(
    ("text", "part", "scope"),
    [
        ("Sheep.3.energy", "Sheep.3", "variable.other.constant.instance"),
        ("void Chèvre.12::main(void)", "Chèvre.12", "variable.other.constant.instance"),
        ("class Sheep : Object2d {", "Object2d", "entity.name.type"),
        ("if (x) graze(1);", "graze", "entity.name.function"),
        ("if (x) graze(1);", "if", "keyword.control"),
        ("State.ILL", "ILL", "variable.other.constant"),
        ("x = 1.5e-3;", "1.5e-3", "constant.numeric"),
        ("x = 0xFF;", "0xFF", "constant.numeric"),
        ("2.km", "2", "constant.numeric"),
        ("Sheep.3::start {", "start", "keyword.control.flow"),
        ("execute\n{", "execute", "keyword.control.flow"),
        ('include "a.ors";', "include", "keyword.control.import"),
        ('float f() = native "f";', "native", "keyword.control.import"),
        ("Money operator+(Money m)", "operator", "keyword.other.operator"),
        ("map<string, int> m;", "map", "storage.type.primitive"),
        (r'"a\"b // c" + d', r'"a\"b // c"', "string.quoted.double"),
        (r'"caf\u00e9"', r"\u00e9", "constant.character.escape"),
        (r'"\q"', r"\q", "invalid.illegal.escape"),
        ('"open\nreturn', "return", "keyword.control"),
        ('x =/* "if\n*/ 1', '/* "if\n*/', "comment.block"),
        ('x; // "if', '// "if', "comment.line.double-slash"),
    ],
)
def test_scope(text, part, scope):
    assert coloured(text)[part] == scope


def test_names_that_look_like_keywords_stay_plain():
    assert coloured("start, execute, map, include, native, operator, iffy, renew, x2;") == {}


@pytest.mark.parametrize("path", sorted(ROOT.glob("assets/lib/*.ors")), ids=lambda path: path.name)
def test_it_cuts_real_code_where_the_lexer_does(path):
    text = path.read_text(encoding="utf-8")
    scopes = {(start, end): scope for start, end, scope in scopes_of(text)}
    kinds = {"int": "constant.numeric", "float": "constant.numeric", "string": "string.quoted"}
    for token in tokenize(Source(path.name, text, library=True)):
        if token.kind in kinds or token.kind in KEYWORDS:
            scope = scopes[token.span.start, token.span.end]
            assert scope.startswith(kinds.get(token.kind, "")), token

"""docs/library.md is what tools/reference.py prints, and leaves no public name unexplained."""

import runpy
from types import SimpleNamespace

import pytest

from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.topic import Topic
from tests.docs.pages import ROOT


@pytest.fixture(scope="module")
def reference():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "tools" / "reference.py")))


def test_the_page_is_current(reference):
    written = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    assert written == reference.page(), "run: make docs"


def test_every_public_name_has_a_description(reference):
    assert [row.names for row in reference.all_rows() if not row.doc] == []


def test_only_natives_of_one_name_share_a_description(reference):
    for row in reference.all_rows():
        assert len({name.rpartition("::")[2] for name in row.names}) == 1, row


def test_natives_share_the_next_doc_and_private_ones_are_left_out(reference):
    topic = Topic("farm", "Farming")
    topic.add("int weigh(int x)", "", print)
    topic.add("float weigh(float x)", "Its weight.", print, host_only=True)
    topic.add("void Barn::_sweep()", "", print)
    topic.add("void forgotten()", "", print)
    rows = [(row.names, row.doc, row.note) for row in reference.rows_of_topic(topic)]
    assert rows == [(("weigh", "weigh"), "Its weight.", "**Host only.**"), (("forgotten",), "", "")]


def test_library_files_give_headings_and_comments(reference):
    text = """//// Barns
        class Barn : Object3d {
          /// Called when
          /// it is full.
          void onFull(void) { }
          // Not for the manual.
          static int count = 1;
          void _sweep(void) { }
        }"""
    items = parse_items(Source("farm.ors", text, library=True))
    rows = list(reference.rows_of_items(items, "farm.ors"))
    assert {row.heading for row in rows} == {"Barns"}
    assert [(*row.signatures, row.doc, row.note) for row in rows] == [
        ("class Barn : Object3d", "", ""),
        ("void Barn::onFull()", "Called when it is full.", "**Callback.**"),
        ("static int Barn::count", "", ""),
    ]


def test_a_class_is_described_once_with_its_constructor(reference):
    text = """class Barn { }
        /// It holds hay.
        class Barn {
          void new(int bales) { bales++; }
        }"""
    items = parse_items(Source("farm.ors", text, library=True))
    (row,) = reference.with_classes_gathered(list(reference.rows_of_items(items, "Barns")))
    assert row.signatures == ("class Barn", "void Barn::new(int bales)")
    assert row.doc == "It holds hay."

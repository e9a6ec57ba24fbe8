"""What every bundled world has, and the commands and the page that show them."""

import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

import oris
from oris.gallery import edits_in, examples, opening_comment
from oris.protocol.errors import check_answer
from oris.protocol.events import HOST, Answer, Plotted
from oris.protocol.intents import Join, Submit
from oris.server.world.budgets import Budgets
from tests.assets.worlds.bundled import BundledWorld
from tests.docs.pages import ROOT
from tests.support import EventLog

DOCS = ROOT / "docs"
TOOL = runpy.run_path(str(ROOT / "tools" / "gallery.py"))
every_world = pytest.mark.parametrize("world", examples(), ids=lambda world: world.name)


@every_world
def test_it_describes_itself(world):
    assert re.fullmatch(r"[^:]+: .+\.", world.headline)
    assert len(world.headline) <= 80
    assert opening_comment(world.model).startswith(f"{world.headline}\n\n")
    assert TOOL["sliders"](world)
    assert Image.open(DOCS / "images" / "gallery" / f"{world.name}.jpg").size == TOOL["SAVED"]


@every_world
def test_its_edits_are_described_and_tested(world):
    tests = Path(__file__).with_name(f"test_{world.name}.py").read_text(encoding="utf-8")
    edits = edits_in(world.folder)
    assert len(edits) >= 2
    assert [edit for edit in edits if not opening_comment(edit)] == []
    assert [edit for edit in edits if f'"{edit.stem}"' not in tests] == []


@every_world
def test_a_copy_runs_alone_with_plots_results_and_all_its_edits(world, tmp_path):
    world.copy_to(tmp_path)
    copy = oris.World.open(tmp_path, report=EventLog())
    copy.engine.post(HOST, Budgets())  # As when it is served, and a pupil sends them.
    copy.engine.post(1, Join("Ada", "creator"))
    edits = edits_in(tmp_path)
    for number, edit in enumerate(edits):
        copy.engine.post(1, Submit(number, edit.read_text(encoding="utf-8")))
    events, take_events = [], copy.engine.take_events
    copy.engine.take_events = lambda: events.extend(taken := take_events()) or taken
    copy.run(100)
    answers = [event for _, event in events if isinstance(event, Answer)]
    assert [check_answer(answer).request for answer in answers] == list(range(len(edits)))
    assert copy.report.failures == []
    assert any(isinstance(event, Plotted) for event in copy.report)
    assert copy.results
    parts = [part for shape in copy.engine.picture().shapes.values() for part in shape.parts]
    models = {copy.engine.systems.content.model(part.model) for part in parts if part.model}
    assert [warning for model in models for warning in model.warnings] == []


@every_world
def test_no_slider_breaks_it_at_either_end(world):
    run = BundledWorld(world.name)
    names = [name.strip("`") for name, *_ in TOOL["sliders"](world) if "." not in name]
    for end in "low", "high":
        for name in names:
            run.slide(name, run.eval(f"{name}.{end}"))
        run.step(20)


def test_the_page_is_current():
    written = (DOCS / "gallery.md").read_text(encoding="utf-8")
    assert written == TOOL["page"](), "run: make docs"

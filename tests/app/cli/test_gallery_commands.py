import shlex

import pytest
from click.testing import CliRunner

from oris.cli import commands
from oris.gallery import example, examples
from tests.support import command


@pytest.fixture
def oris(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(commands, arguments)


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_the_list_has_each_world_and_its_summary(oris):
    listed = oris("demo", "--list")
    assert listed.exit_code == 0
    rows = [tuple(line.split(None, 1)) for line in listed.stdout.splitlines()]
    assert rows[:-2] == [(each.name, each.headline) for each in examples()]


def test_a_new_world_is_a_whole_copy_and_its_advice_works(oris, tmp_path):
    made = oris("new", "race", "term 1/my race")
    folder = tmp_path / "term 1" / "my race"
    assert made.exit_code == 0
    assert contents(folder) == contents(example("race").folder)
    assert "oris send LINK 'term 1/my race/edits/lottery.ors'" in made.stdout
    model = folder / "race.ors"
    model.write_text(model.read_text("utf-8").replace("oldestShare", "mine"), "utf-8")
    (advice,) = [line for line in made.stdout.splitlines() if "oris run" in line]
    ran = command(*shlex.split(advice)[1:5])
    assert (ran.returncode, "result mineFixed = 1.0" in ran.stderr) == (0, True)


@pytest.mark.parametrize("taken", ["race", "race/race.ors", "race/notes.txt"])
def test_nothing_is_replaced_or_mixed_in(oris, tmp_path, taken):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_text("mine")
    before = contents(tmp_path)
    refused = oris("new", "race")
    assert refused.exit_code == 2
    assert "race is there already" in refused.stderr
    assert contents(tmp_path) == before


def test_an_empty_folder_will_do(oris, tmp_path):
    assert oris("new", "race", ".").exit_code == 0
    assert (tmp_path / "world.xml").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wolfs"], "did you mean 'wolves'"),
        (["epidemic"], "those are: ants, "),
        (["race", "file/under"], "cannot copy race to file/under: "),
        (["race", "x" * 300], "cannot copy race to "),
    ],
)
def test_a_mistake_is_explained(oris, tmp_path, arguments, message):
    (tmp_path / "file").touch()
    refused = oris("new", *arguments)
    assert (refused.exit_code, message in refused.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]

"""These tests cover the tables that `record` fills: `--csv`, `--parquet` and `--agents`."""

import csv
import os
import signal
import sys
import tracemalloc
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from oris import World
from oris.common.csv_cells import unlimited_cell_size
from oris.output import tables
from tests.app.commands import model, oris, records, started, terminal_shows
from tests.support import command, wait_until

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

DRIFTING = """start {
  record("n", 1); record("mixed", 1); record("flag", true); record("long", 9007199254740993);
  yield();
  record("n", 2.5); record("mixed", true); record("long", 0.5);
  yield();
  record("late", -3); record("mixed", "=x");
}"""
HERD = """class Ewe {
  int weight = 40;
  void main(void) { record(this, "weight", weight++); if (this == Ewe.2) delete this; }
}
execute { new Ewe; new Ewe; setRandomOrder(false); }
void onCycleEnd(void) { if (getClock() == 2) record(Ewe.1, "mood", "calm ", 1); }"""


def test_columns_that_come_late_or_change_type():
    assert oris("run", model(DRIFTING), "--csv", "out.csv", "--parquet", "out.dat").exit_code == 0
    assert records() == [
        ["cycle", "n", "mixed", "flag", "long", "late"],
        ["1", "1", "1", "true", "9007199254740993", ""],
        ["2", "2.5", "true", "", "0.5", ""],
        ["3", "", "'=x", "", "", "-3"],
    ]
    table = parquet.read_table("out.dat")
    assert " ".join(map(str, table.schema.types)) == "int64 double string bool string int64"
    assert table.to_pydict() == {
        "cycle": [1, 2, 3],
        "n": [1.0, 2.5, None],
        "mixed": ["1", "true", "=x"],
        "flag": [True, None, None],
        "long": ["9007199254740993", "0.5", None],
        "late": [None, None, -3],
    }


def test_the_agents_table():
    for name in ("out.csv", "out.parquet"):
        assert oris("run", model(HERD), "--cycles", 2, "--agents", name).stderr == ""
    assert records() == [
        ["cycle", "agent", "weight", "mood"],
        ["1", "Ewe.1", "40", ""],
        ["1", "Ewe.2", "40", ""],
        ["2", "Ewe.1", "41", "calm 1"],
    ]
    assert parquet.read_table("out.parquet")["agent"].to_pylist() == ["Ewe.1", "Ewe.2", "Ewe.1"]


def test_a_run_that_records_nothing_gives_headers():
    result = oris("run", model(""), "--csv", "out.csv", "--agents", "out.parquet")
    assert "record(agent, column, value)" in result.stderr
    assert records() == [["cycle"]]
    assert parquet.read_table("out.parquet").to_pydict() == {"cycle": [], "agent": []}


FORMULAS = ["=1+1", "+1", "-x", "@a", "\tx", "\rx", " =1", "\n=1", "\uff1d1", "'tis"]
NUMBERS = ["007", "1.10", "12E3", "1,234", "5%", "$5", "(5)", "9" * 30, "TRUE", "#N/A", "'007"]
DATES = ["1-2", "3/4", "12:30", "9 pm", "MARCH1", "Jan 5, 2020", "1-Sep", "2024-01-31T10:00:00Z"]
HARMLESS = ["Ewe.1", "A1", "3 sheep", "(1.0, -2.0)", "[1, 2]", "May", "market 1", "#1"]


@pytest.mark.parametrize("text", HARMLESS)
def test_other_text_is_written_as_it_is(text):
    assert tables.csv_cell(text) == text


def test_read_table_gives_back_the_text_that_was_recorded():
    texts = ["=1+1", "'tis", *NUMBERS, *DATES, *HARMLESS]
    table = tables.open_table(Path("out.csv"), [])
    table.add([{"cycle": cycle, "007": text} for cycle, text in enumerate(texts)])
    table.close()
    assert World().eval('readTable("out.csv").getStrings("007")') == texts


@pytest.mark.parametrize("text", [*FORMULAS, *NUMBERS, *DATES])
def test_text_stays_text_in_a_spreadsheet(text):
    table = tables.open_table(Path("out.csv"), [])
    table.add([{text: text, "int": -1, "float": -1e-7}])
    table.add([{"late": "a-b"}])
    table.close()
    assert records() == [
        [f"'{text}", "int", "float", "late"],
        [f"'{text}", "-1", "-1e-07", ""],
        ["", "", "", "a-b"],
    ]


def test_a_new_column_in_every_row_does_not_copy_the_table_each_time(monkeypatch):
    copied, replacing = [], tables.replacing

    def counting(path):
        copied.append(path.stat().st_size if path.exists() else 0)
        return replacing(path)

    monkeypatch.setattr(tables, "replacing", counting)
    table = tables.open_table(Path("out.csv"), [])
    for number in range(400):
        table.add([{f"c{number}": "x" * (200_000 if number == 399 else 1)}])
    table.close()
    assert sum(copied[:-2]) < 8 * 400 * 400
    with Path("out.csv").open(newline="") as file, unlimited_cell_size():
        assert [len(row) for row in csv.reader(file)] == [400] * 401


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_memory_does_not_grow_with_the_rows(name, monkeypatch):
    monkeypatch.setattr(tables, "_CELLS_PER_GROUP", 1000)

    def peak(count):
        tracemalloc.start()
        table = tables.open_table(Path(name), ["cycle"])
        for cycle in range(count):
            table.add([{"cycle": cycle, "text": f"{cycle:1000}"}])
        table.add([{"cycle": "changed", "late": 1}])
        table.close()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # Imports are not the table's memory.
    assert peak(10_000) < 1.5 * peak(2500)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_keeps_its_rows(ending):
    text = 'start { record("a", 1); yield(); record("b", 2); yield(); while (true) { } }'
    files = ["--csv", "out.csv", *["--parquet", "out.parquet"] * (ending != signal.SIGKILL)]
    with started("run", model(text), *files) as process:
        wait_until(lambda: Path("out.csv").exists() and len(records()) == 3)
        os.kill(process.pid, ending)
        assert process.communicate() == ("", "")
    assert records() == [["cycle", "a", "b"], ["1", "1", ""], ["2", "", "2"]]
    if ending != signal.SIGKILL:
        assert process.returncode == 130
        assert parquet.read_table("out.parquet")["b"].to_pylist() == [None, 2]


def test_a_recorded_column_never_takes_the_place_of_a_built_in_one():
    text = """class A { void main(void) {
          record("cycle", 7); record("record:cycle", 8); record("agent", 9);
          record(this, "agent", "buyer"); record(this, "cycle", 5);
        } }
        execute { new A; }"""
    options = ["--csv=out.csv", "--parquet=out.parquet", "--agents=agents.csv", "--plot=out.svg"]
    oris("run", model(text), "--cycles=1", *options)
    row = {"cycle": 1, "record:cycle": 7, "record:record:cycle": 8, "agent": 9}
    agent = {"cycle": 1, "agent": "A.1", "record:agent": "buyer", "record:cycle": 5}
    assert records() == [[*row], [*map(str, row.values())]]
    assert records("agents.csv") == [[*agent], [*map(str, agent.values())]]
    assert parquet.read_table("out.parquet").to_pylist() == [row]
    assert "<!-- record:cycle -->" in Path("out.svg").read_text()
    world = World.open("a.ors")
    world.step()
    assert (world.table, world.agent_table) == ([row], [agent])
    assert world.agent_dataframe().loc[(1, "A.1"), "record:agent"] == "buyer"


def test_a_table_can_go_down_a_pipe():
    printed = command("run", model(DRIFTING), "--csv", "/dev/stdout").stdout
    assert printed.splitlines()[:2] == [
        "cycle,n,mixed,flag,long,late",
        "1,1,1,true,9007199254740993,",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--csv", "out.csv", "--agents", "./out.csv"], "is named for two outputs"),
        (["--csv", "data.csv"], "data.csv would be replaced, and the world reads it"),
        (["--parquet", "lost/out.parquet"], "cannot write lost/out.parquet"),
        (["--agents", "out.xlsx"], "end its name with .csv"),
        (["--plot", "out.csv"], "end its name with .png, .svg, .pdf"),
    ],
)
def test_refused_outputs_change_no_file(options, message):
    Path("data.csv").write_text("a\n1\n")
    result = oris("run", model('Table data = readTable("data.csv");'), *options)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert sorted(each.name for each in Path().iterdir()) == ["a.ors", "data.csv"]
    assert Path("data.csv").read_text() == "a\n1\n"


@pytest.mark.parametrize("option", ["--csv", "--parquet", "--agents"])
@pytest.mark.parametrize("then", ["", 'record("n", 1); record(new Object, "n", 1);'])
def test_a_table_that_is_read_after_loading_is_not_replaced(option, then):
    Path("data.csv").write_text("a\n1\n")
    result = oris("run", model(f'start {{ readTable("data.csv"); {then} }}'), option, "data.csv")
    assert result.stderr == "error: data.csv would be replaced, and the world reads it\n"
    assert Path("data.csv").read_text() == "a\n1\n"


def test_parquet_without_its_extra_is_refused_in_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    result = oris("run", model('execute { println("ran"); }'), "--parquet", "out.parquet")
    assert result.output == "error: Parquet needs pyarrow: pip install 'oris-vr[data]'\n"


def test_a_terminal_gets_a_progress_bar_and_stdout_stays_the_programs():
    text = 'start { println("mine"); while (true) yield(); }'
    printed = terminal_shows("of 999,999,999 cycles", "run", model(text), "--cycles", "999999999")
    assert printed == "mine\n"

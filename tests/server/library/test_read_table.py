"""These tests run `readTable` on files as spreadsheets save them."""

import datetime
from pathlib import Path

import openpyxl
import pytest

import oris
from oris.server.library.tables import sheets
from oris.server.library.tables.numerals import read_number
from tests.support import EventLog, command, world_of

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

CLEAN = "town,people,rate,open\nBrést,1200,0.125,true\nVannes,7,-1234.5,false\nAuray,30,2,true\n"
WANTED = [["Brést", "Vannes", "Auray"], [1200, 7, 30], [0.125, -1234.5, 2.0], [True, False, True]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def table_of(data, name="t.csv", sheet=""):
    if data is not None:
        Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return world_of(f'Table t = readTable("{name}", "{sheet}");')


def columns(world):
    calls = ['Strings("town")', 'Ints("people")', 'Floats("rate")', 'Bools("open")']
    return [world.eval(f"t.get{call}") for call in calls]


SAVED = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r").replace("é", "e\u0301"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and capitals": CLEAN.replace(",", " , ")
    .replace("true", "TRUE")
    .replace("town", "Town"),
    "German": GERMAN.replace("1234", "1.234"),
    "French": GERMAN.replace("-1234", "\u22121\u202f234").replace("1200", "1\u00a0200"),
    "quoted thousands": CLEAN.replace("-1234.5", '"-1,234.5"'),
    "formats": CLEAN.replace("0.125", "12.5%").replace("1200", "1.2E+03").replace(",7,", ",7.0,"),
    "separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "title": "Towns, by size;;;\n" + GERMAN,
    "notes": "Exported,today\nBy,Ada\n\n" + CLEAN,
    "empty rows and columns": ",,,,,\n" + "".join(f",{line},\n\n" for line in CLEAN.splitlines()),
    "totals": CLEAN + "Total,1237,,\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_is_read_as_people_save_it(name):
    world = table_of(SAVED[name])
    assert columns(world) == WANTED
    assert len(world.eval("t.getColumns()")) == 4
    assert ("row 5 is left out" in str(world.report)) == (name == "totals")


def test_a_row_called_total_that_is_no_sum_stays():
    assert table_of("name,value\nill,5\nwell,2\ntotal,100\n").eval("t.size()") == 3


def test_one_column_with_decimal_commas():
    assert table_of("rate\n0,5\n1,250\n").eval('t.getFloats("rate")') == [0.5, 1.25]


def test_a_header_with_no_name_for_the_index_stays_the_header():
    world = table_of(",rate\n0,0.5\n1,1.250\n")
    assert world.eval('t.getFloats("rate")') == [0.5, 1.25]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("a;b\nx;1.234\n", 1.234, 1234), ('a,b\nx,"1,234"\n', 1234, 1.234)],
)
def test_an_ambiguous_number_needs_to_be_told_its_mark(text, point, comma):
    world = table_of(text)
    with pytest.raises(oris.RunError, match=r"row 2, column 'b': .* may be .* setDecimalMark"):
        world.eval('t.getFloat(0, "b")')
    for mark, number in ((".", point), (",", comma)):
        world.eval(f't.setDecimalMark("{mark}")')
        assert world.eval('t.getFloat(0, "b")') == number


@pytest.mark.parametrize("text", ["1,23,4", "0,123.5", "1.2.3", "31.01.2024", "1e999", "2²", "(5)"])
def test_what_is_no_number(text):
    assert read_number(text, ".") is read_number(text, ",") is None


def test_text_and_long_ints_are_kept_exactly():
    world = table_of('id,code\n9007199254740993,007\n-1,"a,""b""\nc"\n')
    assert world.eval('t.getInts("id")') == [9007199254740993, -1]
    assert world.eval('t.getStrings("code")') == ["007", 'a,"b"\nc']


def test_a_missing_value_is_an_error_or_what_the_program_says():
    world = table_of("a,b\nx,\ny,N/A\nz,3\nw,#DIV/0!\n")
    assert [world.eval(f't.getFloat({row}, "b", -1)') for row in range(3)] == [-1, -1, 3]
    for call, message in [
        ('getFloats("b")', "row 2, column 'b': an empty cell is not a number"),
        ('getFloat(3, "b", -1)', "'#DIV/0!' is not a number"),
        ('getInt(4, "b")', "row 4 is out of range"),
        ('getBool(0, "a")', "'x' is not one of true"),
    ]:
        with pytest.raises(oris.RunError, match=message):
            world.eval(f"t.{call}")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "it is empty"),
        (CLEAN.encode("cp1252"), "line 2: byte 0xE9 is not UTF-8; save it as CSV UTF-8"),
        (CLEAN.replace("0.125", "0,125"), "row 2 has more cells than the header"),
        (CLEAN.replace("Vannes", '"Vannes'), "row 3 has a quote out of place"),
        (CLEAN.replace("people", "peeple"), "did you mean 'peeple'"),
        (CLEAN.replace("open", "town"), "2 columns called 'town'"),
        (CLEAN.replace(",7,", ",7.5,"), "row 3, column 'people': '7.5' is not an int"),
        ("place,count,count,state\n" + CLEAN, "if row 2 is the header, delete the rows above"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(data, message):
    with pytest.raises(oris.RunError, match=message):
        columns(table_of(data))


def read(text, more=""):
    Path("t.csv").write_text(text, "utf-8")
    return world_of(f'Table t = readTable("t.csv"{more});')


HEADERLESS = {
    "commas": "1,2.5\n2,3\n3,1\n",
    "semicolons": "1;2,5\n2;3\n3;1\n",
    "tabs": "1\t2.5\n2\t3\n3\t1\n",
    "spaces": "1 2.5\n2 3\n3 1\n",
    "aligned": "  1.0e+00   2.5e+00 \n  2   3\n  3   1\n",
    "a comment": "# made by a program\n1 2.5\n2 3\n3 1\n",
    "no-break spaces": "1\u00a02.5\n2\u00a03\n3\u00a01\n",
    "a title": "Edges\n\n1,2.5,0\n2,3,0\n3,1,0\n",
    "a missing value": "1,2.5,NA\n2,3,0\n3,1,0\n",
    "an empty cell": "1,2.5,\n2,3,0\n3,1,\n",
}


@pytest.mark.parametrize("name", HEADERLESS)
def test_a_first_row_of_numbers_is_refused_until_it_is_said_to_be_data(name):
    with pytest.raises(oris.RunError, match="is all numbers, so say whether it is the header"):
        read(HEADERLESS[name])
    world = read(HEADERLESS[name], ", false")
    assert world.eval('[t.getFloats("1"), t.getFloats("2")]') == [[1, 2, 3], [2.5, 3, 1]]


@pytest.mark.parametrize("text", ["5\n6\n", "1 2 3\n4 5\n", "2020,2021\n", "-1e3,12%\n1,2\n"])
def test_other_first_rows_of_numbers(text):
    with pytest.raises(oris.RunError, match="row 1 is all numbers"):
        read(text)
    assert read(text, ", false").eval("t.size()") == len(text.splitlines())


@pytest.mark.parametrize("text", ["10,20\n1,2\n", "Doses\n10;20\n1;2\n", "10 20\n1 2\n"])
def test_a_first_row_of_numbers_can_be_the_header(text):
    world = read(text, ", true")
    assert (world.eval("t.getColumns()"), world.eval('t.getInts("20")')) == (["10", "20"], [2])


def test_a_comment_is_never_data():
    assert read("# some edges\n1 2\n", ", false").eval('t.getInts("2")') == [2]


@pytest.mark.parametrize("text", ["# Nodes: 3\n#\n# From\tTo\n1\t2\n2\t3\n", "# edges\n1,2\n2,3\n"])
def test_comments_above_other_separators(text):
    assert read(text, ", false").eval('t.getInts("2")') == [2, 3]


def test_an_empty_column_is_left_out_with_no_header_too():
    assert read("0,,2,\n0,,4,\n", ", false").eval("t.getColumns()") == ["1", "3"]


def test_no_break_spaces_that_group_digits_part_nothing():
    world = read("1\u00a0250\n2\u00a0300\n", ", false")
    assert world.eval('t.getInts("1")') == [1250, 2300]


def test_a_title_is_left_out_above_a_single_column():
    assert read("Two sheep\n\nmass\n250\n300\n").eval('t.getInts("mass")') == [250, 300]


@pytest.mark.parametrize(
    "text",
    [
        "Two sheep\nmass\n250\n300\n",
        "id,mass\n-,kg\n1,250\n2,300\n",
        "name,mass\n,(kg)\nada,250\nbob,300\n",
        "t mass\ns kg\n1 250\n2 300\n",
        "Sheep,Size,\nname,mass,height\nada,250,1\nbob,300,2\n",
    ],
)
def test_a_second_header_is_refused_until_it_is_said_to_be_data(text):
    with pytest.raises(oris.RunError, match="rows 1 and 2 both look like headers"):
        read(text)
    assert read(text, ", true").eval("t.size()") == 3


@pytest.mark.parametrize(
    "text",
    [
        "name,value\nmode,fast\nn,10\nrate,0.5\n",
        "name,a,b\nada,-,NA\nbob,1,2\ncy,3,4\n",
        "mass\n\nNA\n250\n300\n",
    ],
)
def test_a_first_row_of_data_may_have_no_number(text):
    assert read(text).eval("t.size()") == 3


def test_the_rows_that_r_names_are_read():
    assert read('"id" "mass"\n"1" 7 250\n"2" 8 300\n').eval('t.getInts("mass")') == [250, 300]


def test_words_can_be_data_too():
    world = read("ada,\nbob,2\n", ", false")
    assert world.eval('t.getStrings("1")') == ["ada", "bob"]
    with pytest.raises(oris.RunError, match="no header, and so no column 'name'; it has 1, 2"):
        world.eval('t.getStrings("name")')


def test_a_workbook_with_no_header():
    book = openpyxl.Workbook()
    for row in [[1, 2.5], [2, 3]]:
        book.active.append(row)
    book.save("t.xlsx")
    with pytest.raises(oris.RunError, match="row 1 is all numbers"):
        table_of(None, "t.xlsx")
    assert world_of().eval('readTable("t.xlsx", "Sheet", false).getFloats("2")') == [2.5, 3]


SPACED = {
    "plain": "id mass\n1 250\n2 300.5\n",
    "aligned": " id   mass \r\n  1    250\r\n\r\n  2  300.5\r\n",
    "decimal commas": "id mass\n1 250\n2 300,5\n",
    "quoted": '"id" "mass"\n1 250\n2 300.5\n',
    "a title": "Masses of two sheep\nid mass\n1 250\n2 300.5\n",
    "no-break spaces": "id\u00a0mass\n1\u00a0250\n2\u00a0300.5\n",
    "a title as wide": "Two sheep\n\nid mass\n1 250\n2 300.5\n",
    "a header in a comment": "# id mass\n1 250\n2 300.5\n",
    "a comment above": "# weighed, in May\nid mass\n1 250\n2 300.5\n",
    "a separator line": "sep= \nid mass\n1 250\n2 300.5\n",
}


@pytest.mark.parametrize("name", SPACED)
def test_spaces_part_cells(name):
    world = read(SPACED[name])
    assert world.eval("t.getColumns()") == ["id", "mass"]
    assert world.eval('[t.getFloats("id"), t.getFloats("mass")]') == [[1, 2], [250, 300.5]]


def test_quotes_keep_a_space_in_a_cell():
    world = read('name age\n"Ada Lovelace" 36\nAlan NA\n')
    assert world.eval('t.getStrings("name")') == ["Ada Lovelace", "Alan"]


@pytest.mark.parametrize(
    "cells", [["Ada Lovelace", "Alan Turing"], ["Ada", "John von Neumann"], ["Louis 14", "Ada"], []]
)
def test_a_single_column_may_have_spaces(cells):
    world = read("\n".join(["Full name", *cells, ""]))
    assert world.eval("t.getColumns()") == ["Full name"]
    assert world.eval('t.getStrings("Full name")') == cells


def test_where_spaces_can_be_read_both_ways_the_name_that_is_asked_for_decides():
    assert read("Body mass\n1 250\n2 300\n").eval('t.getInts("Body mass")') == [1250, 2300]
    assert read("mass\n1 250\n2 300\n").eval('t.getInts("mass")') == [1250, 2300]
    world = read("from to\nBrest Vannes\nVannes Auray\n")
    world.save("t.world")
    for each in (world, oris.World.load("t.world")):
        assert each.eval('t.getStrings("to")') == ["Vannes", "Auray"]
        assert each.eval("t.getColumns()") == ["from to"]


def test_a_short_row_among_spaces_is_not_read_into_the_wrong_column():
    with pytest.raises(oris.RunError, match="if spaces part its cells, each row needs as many"):
        read("id age mass\n1 4 250\n2 300\n").eval('t.getInts("age")')


def test_a_cell_may_be_long():
    assert read(f"id,genome\n1,{'ACGT' * 50_000}\n").eval('t.getString(0, "genome")') == (
        "ACGT" * 50_000
    )


def test_too_many_cells(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CELLS", 10)
    with pytest.raises(oris.RunError, match="more than 10 cells"):
        table_of(CLEAN)


def test_a_workbook():
    book = openpyxl.Workbook()
    book.active.title = "towns"
    for row in [["Towns"], [], CLEAN.partition("\n")[0].split(","), *zip(*WANTED, strict=True)]:
        book.active.append(row)
    book.create_sheet("Read me", 0).append(["From the census"])
    book.save("t.xlsx")
    assert columns(table_of(None, "t.xlsx")) == WANTED

    days = book.create_sheet("days")
    days.append(["day", 2024])
    days.append([datetime.date(2024, 1, 31), 1.234])
    book.save("t.xlsx")
    with pytest.raises(oris.RunError, match=r"several sheets.*towns, days"):
        table_of(None, "t.xlsx")
    world = table_of(None, "t.xlsx", "days")
    assert world.eval('t.getString(0, "day")') == "2024-01-31"
    assert world.eval('t.getFloat(0, "2024")') == 1.234

    with pytest.raises(oris.RunError, match="not a workbook that can be read"):
        table_of(Path("t.xlsx").read_bytes()[:500], "t.xlsx")


def test_a_table_comes_from_the_content_store():
    table_of(CLEAN).save("t.world")
    Path("t.csv").unlink()
    twin = oris.World.load("t.world", report=EventLog())
    assert columns(twin) == WANTED
    assert twin.eval('readTable("t.csv").size()') == 3
    with pytest.raises(oris.RunError, match="outside the world's folder"):
        twin.eval('readTable("../t.csv")')


def test_a_replay_needs_no_table():
    Path("t.csv").write_text(CLEAN, encoding="utf-8")
    Path("a.ors").write_text('start { println(readTable("t.csv").getInts("people")); exit(); }')
    served = command("serve", "a.ors", "--state", "state")
    Path("t.csv").unlink()
    printed, digest = command("replay", "state", "--digest").stdout.splitlines()
    assert (printed, digest in served.stderr) == ("[1200, 7, 30]", True)

"""This module has `readTable` and the natives of `Table`. The file parsers are in `tables`."""

from collections.abc import Callable

from oris.server.interp.syntax.diagnostics import did_you_mean
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import BOOL, FLOAT, INT, STRING, Type, array_of
from oris.server.interp.vm.values import STRING_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.library.tables import numerals
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.file_metadata import TableOptions
from oris.server.runtime.native_state import NativeState, StateFormat, state_of
from oris.server.runtime.topic import Topic

topic = Topic(
    "data",
    "Tables of data",
    """
    /// What `readTable` gives. Rows count from 0, and a column's name may be in any letter case.
    class Table { }
    """,
)

MAX_FILE_BYTES = 64 << 20
_WORK_PER_BYTE = 30  # These are costs in micro-instructions.
_WORK_PER_CELL = 400
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class TableData(NativeState):
    """This state holds a `Table`'s cells as text, which becomes a number only when asked for.

    A file that spaces may separate is kept in both readings: split into columns, and with each line
    whole. The less likely reading is in the last `unlisted` columns, which `getColumns` omits.
    """

    format = StateFormat(
        "table",
        1,
        "file names unlisted header_row row_numbers cells decimal_marks numbers size path sheet "
        "has_header",
    )

    def __init__(self) -> None:
        self.file = ""  # It is the name as the program wrote it.
        self.path = ""  # It is the name in the content store, for reading it again if it changes.
        self.sheet = ""
        self.has_header: bool | None = None
        self.names: list[str] = []
        self.unlisted = 0
        self.header_row = 1  # It is 0 if there is no header.
        self.row_numbers: list[int] = []  # Each row has this number in the file, counting from 1.
        self.cells: list[list[str]] = []  # It has a list for each column.
        self.decimal_marks: list[list[str]] = []  # Each column may use any of these.
        self.numbers: list[list[float | None]] = []  # A workbook's numeric cells are here too.
        self.size = 0  # It is charged as this many bytes.

    def byte_size(self) -> int:
        return self.size

    def listed_names(self) -> list[str]:
        return self.names[: len(self.names) - self.unlisted]

    def find(self, name: str) -> int:
        """Returns the index of the column with that name, in any letter case. Raises `Fault`."""
        if self.names.count(name) == 1:
            return self.names.index(name)
        wanted = name.strip().casefold()
        found = [at for at, each in enumerate(self.names) if each.casefold() == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            raise Fault(f"{self.file} has {len(found)} columns called '{name[:80]}'")
        hint = did_you_mean(name, self.names) or f"it has {', '.join(self.listed_names())[:300]}"
        if not self.header_row:
            raise Fault(f"{self.file} has no header, and so no column '{name[:80]}'; {hint}")
        if len(self.names) == 1 and wanted in self.names[0].casefold().split():
            hint = "if spaces part its cells, each row needs as many as the header has"
        for cells in self.cells:
            for number, cell in zip(self.row_numbers[:20], cells, strict=False):
                if cell.casefold() == wanted:
                    hint = f"if row {number} is the header, delete the rows above it"
        raise Fault(f"{self.file} has no column '{name[:80]}' in row {self.header_row}; {hint}")

    def text(self, row: int, column: int) -> str:
        return self.cells[column][row]

    def is_missing(self, row: int, column: int) -> bool:
        return self.text(row, column).casefold() in numerals.MISSING_VALUES

    def _number(self, row: int, column: int) -> float:
        if self.numbers and (exact := self.numbers[column][row]) is not None:
            return exact
        text = self.text(row, column)
        numbers = [numerals.read_number(text, mark) for mark in self.decimal_marks[column]]
        readings = [*dict.fromkeys(each for each in numbers if each is not None)]
        if len(readings) > 1:
            hint = 'call setDecimalMark(".") or setDecimalMark(",") on the table'
            raise self._fault(row, column, f"may be {readings[0]} or {readings[1]}: {hint}")
        if not readings:
            is_missing = self.is_missing(row, column)
            hint = "; getFloat can take a value to give instead" if is_missing else ""
            raise self._fault(row, column, f"is not a number{hint}")
        return readings[0]

    def as_float(self, row: int, column: int) -> float:
        return float(self._number(row, column))

    def as_int(self, row: int, column: int) -> int:
        number = self._number(row, column)
        largest = 1 << (63 if isinstance(number, int) else 53)  # Past that, a float has gaps.
        if not -largest <= number < largest or number % 1:
            raise self._fault(row, column, "is not an int")
        return int(number)

    def as_bool(self, row: int, column: int) -> bool:
        truth = _BOOLEANS.get(self.text(row, column).casefold())
        if truth is None:
            raise self._fault(row, column, f"is not one of {', '.join(_BOOLEANS)}")
        return truth

    def _fault(self, row: int, column: int, complaint: str) -> Fault:
        text = self.text(row, column)
        place = f"{self.file}, row {self.row_numbers[row]}, column '{self.names[column][:80]}'"
        return Fault(f"{place}: {repr(text[:60]) if text else 'an empty cell'} {complaint}")


@topic.native(
    'Table readTable(string file, string sheet = "")',
    "Reads a CSV file, or a sheet of a workbook such as .xlsx or .ods.",
)
def read_table(
    env: Environment, content: ContentStore, file: str, sheet: str, header: bool | None = None
) -> Instance:
    options = TableOptions(sheet, True if header is None and content.assumes_header else header)
    path = content.find_data(file, env.author())
    if (length := len(content.bytes_of(path))) <= MAX_FILE_BYTES:  # A larger one is refused unread.
        env.state.spend(_WORK_PER_BYTE * length)
    table = load_table(content, file, path, options)
    content.record_table_options(path, options)
    env.state.charge(table.size)
    instance = env.create_instance("@Table")
    set_table_data(instance, table)
    return instance


def set_table_data(instance: Instance, table: TableData) -> None:
    instance.native_states = {**(instance.native_states or {}), TableData: table}


def load_table(content: ContentStore, file: str, path: str, options: TableOptions) -> TableData:
    """Parses the file that the store has as `path`. Error messages name it as `file`."""
    # Most worlds read no table, and need not wait for this import.
    from oris.server.library.tables.sheets import read_sheet

    data = content.bytes_of(path)
    if len(data) > MAX_FILE_BYTES:
        raise Fault(f"cannot read '{file}': a table's file has at most {MAX_FILE_BYTES >> 20} MiB")
    try:
        sheet = read_sheet(data, file, options.sheet, options.header)
    except Fault as fault:
        raise Fault(f"cannot read '{file}': {fault}") from None
    content.warnings += [f"{file}: {warning}" for warning in sheet.warnings]

    kept = {  # Each column that has a name or any value is kept, under its index in the file.
        at: [row.cells[at] for row in sheet.rows]
        for at, name in enumerate(sheet.header.cells)
        if name != "" or any(row.cells[at] != "" for row in sheet.rows)
    }
    texts = [[*map(numerals.cell_text, cells)] for cells in kept.values()]
    size = sum(STRING_BYTES + 2 * WORD_BYTES + len(text) for each in texts for text in each)

    table = TableData()
    table.path, table.sheet, table.has_header = path, options.sheet, options.header
    table.file, table.size, table.cells = file, size, texts
    table.names = [numerals.cell_text(sheet.header.cells[at]) for at in kept]
    table.unlisted = sheet.unlisted
    table.header_row, table.row_numbers = sheet.header.number, [row.number for row in sheet.rows]
    for cells in kept.values():
        written = [cell for cell in cells if isinstance(cell, str)]
        # Where commas separate the cells, 1.234 is a decimal, unless the column has commas too.
        is_plain = sheet.separator == "," and not any("," in text for text in written)
        marks = ["."] if is_plain else numerals.detect_decimal_marks(written)
        table.decimal_marks.append(marks or [*numerals.DECIMAL_MARKS])
        if not sheet.separator:  # It is a workbook.
            table.numbers.append([None if isinstance(cell, str) else cell for cell in cells])
    return table


@topic.native(
    "Table readTable(string file, bool header)",
    'Says whether its first row is the header. If not, the columns are called "1", "2" and so on.',
)
def read_first_sheet(env: Environment, content: ContentStore, file: str, header: bool) -> Instance:
    return read_table(env, content, file, "", header)


topic.add(
    "Table readTable(string file, string sheet, bool header)", "The same, for a sheet.", read_table
)
topic.add(
    "int Table::size()",
    "How many rows it has, below the header.",
    lambda env, this: len(state_of(this, TableData).row_numbers),
)
topic.add(
    "string[] Table::getColumns()",
    "The names in its header.",
    lambda env, this: env.new_array(array_of(STRING), [*state_of(this, TableData).listed_names()]),
)


@topic.native(
    "void Table::setDecimalMark(string mark)",
    'Says whether 1,234 is over one (",") or over a thousand ("."), where its column cannot show.',
)
def set_decimal_mark(env: Environment, this: Instance, mark: str) -> None:
    if mark not in (".", ","):
        raise Fault(f'a decimal mark is "." or ",", found {mark[:20]!r}')
    table = state_of(this, TableData)
    env.state.spend(10 * len(table.names))
    table.decimal_marks = [[mark] for _ in table.names]


def _cell_getter(read: Callable[[TableData, int, int], object]) -> Callable[..., object]:
    """Returns a native that finds one cell, and converts it with `read`."""

    def get(env: Environment, this: Instance, row: int, name: str) -> object:
        table = state_of(this, TableData)
        env.state.spend(_WORK_PER_CELL + 4 * len(table.names))
        if not 0 <= row < len(table.row_numbers):
            raise Fault(f"row {row} is out of range for a table of size {len(table.row_numbers)}")
        return read(table, row, table.find(name))

    return get


def _column_getter(
    read: Callable[[TableData, int, int], object], type: Type
) -> Callable[..., Array]:
    """Returns a native that converts each cell of a column with `read`."""

    def get(env: Environment, this: Instance, name: str) -> Array:
        table = state_of(this, TableData)
        env.state.spend(_WORK_PER_CELL * len(table.row_numbers) + 4 * len(table.names))
        column, rows = table.find(name), range(len(table.row_numbers))
        return env.new_array(array_of(type), [read(table, row, column) for row in rows])

    return get


def _float_or(env: Environment, this: Instance, row: int, name: str, instead: float) -> object:
    is_missing = _cell_getter(TableData.is_missing)(env, this, row, name)
    return instead if is_missing else _cell_getter(TableData.as_float)(env, this, row, name)


topic.add(
    "string Table::getString(int row, string column)",
    "A cell's text.",
    _cell_getter(TableData.text),
)
topic.add(
    "int Table::getInt(int row, string column)", "A whole number.", _cell_getter(TableData.as_int)
)
topic.add("float Table::getFloat(int row, string column)", "", _cell_getter(TableData.as_float))
topic.add(
    "float Table::getFloat(int row, string column, float ifMissing)",
    "A number. A cell that is empty, or says NA, N/A, NaN or NULL, is an error or `ifMissing`.",
    _float_or,
)
topic.add(
    "bool Table::getBool(int row, string column)",
    "From true, yes or 1, and false, no or 0.",
    _cell_getter(TableData.as_bool),
)
for _name, _type, _read in (
    ("Strings", STRING, TableData.text),
    ("Ints", INT, TableData.as_int),
    ("Floats", FLOAT, TableData.as_float),
    ("Bools", BOOL, TableData.as_bool),
):
    _signature = f"{_type}[] Table::get{_name}(string column)"
    topic.add(_signature, "A whole column.", _column_getter(_read, _type))

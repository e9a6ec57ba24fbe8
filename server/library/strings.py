"""This module has the natives for strings. Indices count characters, from 0."""

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.types import FLOAT, INT, STRING, array_of
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.values import STRING_BYTES
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic

topic = Topic("string", "Strings")
STRINGS = array_of(STRING)


@topic.native("int string::size()", "How many characters it has.")
def size(this: str) -> int:
    return len(this)


@topic.native("string string::at(int index)", "One character, as a string.")
def at(env: Environment, this: str, index: int) -> str:
    if not 0 <= index < len(this):
        raise Fault(f"index {index} is out of range for a string of size {len(this)}")
    env.state.charge_text(1)
    return this[index]


@topic.native("string string::substring(int from)")
def rest(env: Environment, this: str, start: int) -> str:
    return substring(env, this, start, len(this))


@topic.native(
    "string string::substring(int from, int to)",
    "The characters from one index up to, but without, the other, or to the end.",
)
def substring(env: Environment, this: str, start: int, end: int) -> str:
    if not 0 <= start <= end <= len(this):
        raise Fault(f"{start} to {end} is out of range for a string of size {len(this)}")
    env.state.charge_text(end - start)
    return this[start:end]


@topic.native("int string::find(string part)", "The index where the part first stands, or -1.")
def find(env: Environment, this: str, part: str) -> int:
    index = this.find(part)
    env.state.spend((len(this) if index < 0 else index) // 16)
    return index


@topic.native(
    "string[] string::split(string separator)",
    "The pieces between the separators. An empty separator gives the characters.",
)
def split(env: Environment, this: str, separator: str) -> Array:
    env.state.charge_text(len(this))
    env.state.charge_items(this.count(separator) + 1, STRING_BYTES)
    return env.new_array(STRINGS, [*(this.split(separator) if separator else this)])


@topic.native("string string[]::join(string separator)", "The elements, with that between them.")
def join(env: Environment, this: Array, separator: str) -> str:
    pieces = [str(this.get(index)) for index in range(this.length)]
    env.state.spend(len(pieces))
    env.state.charge_text(sum(map(len, pieces)) + len(separator) * max(len(pieces) - 1, 0))
    return separator.join(pieces)


@topic.native("bool string::startsWith(string part)", "Whether it begins with the part.")
def starts_with(env: Environment, this: str, part: str) -> bool:
    env.state.spend(len(part) // 16)
    return this.startswith(part)


@topic.native("bool string::endsWith(string part)", "Whether it ends with the part.")
def ends_with(env: Environment, this: str, part: str) -> bool:
    env.state.spend(len(part) // 16)
    return this.endswith(part)


@topic.native(
    "string string::replace(string part, string with)", "With the part replaced wherever it stands."
)
def replace(env: Environment, this: str, part: str, other: str) -> str:
    if not part:
        raise Fault("the part to replace is empty")
    env.state.spend(len(this) // 16)
    env.state.charge_text(len(this) + this.count(part) * (len(other) - len(part)))
    return this.replace(part, other)


@topic.native("string string::trim()", "Without the white space at its ends.")
def trim(env: Environment, this: str) -> str:
    env.state.charge_text(len(this))
    return this.strip()


@topic.native("string[] string::words()", "The pieces between its runs of white space.")
def words(env: Environment, this: str) -> Array:
    env.state.charge_text(len(this))
    pieces = this.split()
    env.state.charge_items(len(pieces), STRING_BYTES)
    return env.new_array(STRINGS, [*pieces])


@topic.native("string string::lower()", "In small letters.")
def lower(env: Environment, this: str) -> str:
    env.state.charge_text(len(this))
    return this.lower()


@topic.native("string string::upper()", "In capitals.")
def upper(env: Environment, this: str) -> str:
    env.state.charge_text(len(this))
    return this.upper()


@topic.native("string format(any... values)", "The values as `print` writes them.")
def format_values(text: str) -> str:
    return text


@topic.native("string fixed(float x, int digits)", "x with that many digits after the point.")
def fixed(env: Environment, x: float, digits: int) -> str:
    if not 0 <= digits <= 100:
        raise Fault(f"fixed takes from 0 to 100 digits, found {digits}")
    text = f"{x:z.{digits}f}"  # `z` drops the sign of a negative zero.
    env.state.charge_text(len(text))
    return text


@topic.native("int toInt(string text)", "Reads an int. Text that is none is an error.")
def to_int(env: Environment, text: str) -> object:
    return value_from_text(env.state, text, INT)


@topic.native("float toFloat(string text)", "Reads a float. Text that is none is an error.")
def to_float(env: Environment, text: str) -> object:
    return value_from_text(env.state, text, FLOAT)

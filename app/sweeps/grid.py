"""This module parses `--vary`, and says which runs a sweep has, and in what order."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction

from msgspec import Struct

from oris.common.errors import OrisError

MAX_RUNS = 1_000_000
SEED, STATUS = "seed", "status"  # Every table has these columns.
_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2})?", re.ASCII)
_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)  # A quoted string, or one character.
_EXACT = Context(prec=400)  # No sum of numbers that match `_NUMBER` has more digits.


class SweepJob(Struct, frozen=True):
    """A job is one run of a sweep: a value for each varied name, and a seed."""

    number: int
    values: dict[str, str]
    seed: int


class ParameterGrid(Struct, frozen=True):
    """A grid is every combination of the varied values, for each of the seeds.

    Runs are numbered seed by seed, so that more seeds only add numbers.
    """

    varied: dict[str, list[str]]
    first_seed: int
    seeds: int  # This is how many there are. They count up from `first_seed`.

    def __post_init__(self) -> None:
        if self.size > MAX_RUNS:
            raise OrisError(f"this is {self.size:,} runs, and a sweep has at most {MAX_RUNS:,}")
        if self.first_seed + self.seeds > 1 << 64:
            raise OrisError(f"{self.seeds} seeds from {self.first_seed} do not fit in 64 bits")

    @property
    def combinations(self) -> int:
        return math.prod(map(len, self.varied.values()))

    @property
    def size(self) -> int:
        return self.combinations * self.seeds

    def place(self, number: int) -> tuple[int, int]:
        """Returns the indices of a run's combination and of its seed, by which the table is sorted.

        Among the combinations, the first name varies slowest.
        """
        seed, combination = divmod(number, self.combinations)
        return combination, seed

    def job(self, number: int) -> SweepJob:
        rest, seed = self.place(number)
        chosen = {}
        for name, values in reversed(self.varied.items()):
            rest, at = divmod(rest, len(values))
            chosen[name] = values[at]
        return SweepJob(number, dict(reversed(chosen.items())), self.first_seed + seed)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def parse_varied(options: Sequence[str], settings: Sequence[str]) -> dict[str, list[str]]:
    """Parses each NAME=VALUES. `settings` are the names that `--set` has taken."""
    varied = {}
    taken = [name.strip().replace("::", ".") for name in settings]  # `A::b` is `A.b`.
    for option in options:
        name, equals, text = (part.strip() for part in option.partition("="))
        try:
            if not (name and equals and text):
                raise ValueError("write NAME=1,2,5 or NAME=FROM:TO:STEP")
            if name in (SEED, STATUS):
                raise ValueError(f"'{name}' is a column of the table; --seeds varies the seed")
            if name.replace("::", ".") in taken:
                raise ValueError(f"'{name}' is given twice")
            varied[name] = _values(text)
        except ValueError as error:
            raise OrisError(f"--vary {option[:200]}: {error}") from None
        taken.append(name.replace("::", "."))
    return varied


def _values(text: str) -> list[str]:
    """Expands the VALUES of `--vary`, which are words, quoted strings and ranges."""
    values: list[str] = []
    for item in _items(text):
        parts = [part.strip() for part in item.split(":")]
        if not item:
            raise ValueError('a value is empty; write "" for an empty string')
        if len(item) > 1 and item[0] == item[-1] == '"':
            values.append(re.sub(r'\\(["\\])', r"\1", item[1:-1]))
        elif len(parts) > 1 and is_number(parts[0]):
            values += _range(parts, MAX_RUNS - len(values))
        else:
            values.append(item)
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{value} comes twice; commas part the values, and decimals take a point")
    return values


def _items(text: str) -> list[str]:
    """Splits the text at the commas that are outside all brackets and quotes."""
    items, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in "[({") - (piece in "])}")
        if piece == "," and not depth:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items]


def _range(parts: list[str], max_count: int) -> list[str]:
    """Expands FROM:TO:STEP in decimal, so that each value is the one that a person would write."""
    if len(parts) > 3 or not all(map(is_number, parts)):
        raise ValueError("a range is FROM:TO:STEP, or FROM:TO for whole numbers")
    start, end, step = map(Decimal, [*parts, "1"][:3])  # The step is 1 if none is given.
    if len(parts) == 2 and (Fraction(start) % 1 or Fraction(end) % 1):
        raise ValueError("a range of fractions needs its step: FROM:TO:STEP")
    if not step or (steps := (Fraction(end) - Fraction(start)) / Fraction(step)) < 0:
        raise ValueError(f"steps of {step} never lead from {start} to {end}")
    if 0 < steps < 1:
        raise ValueError(f"a step of {step} is longer than the range; the order is FROM:TO:STEP")
    if steps >= max_count:
        raise ValueError(f"a sweep has at most {MAX_RUNS:,} runs")
    numbers = (_EXACT.fma(count, step, start) for count in range(math.floor(steps) + 1))
    return [f"{number.normalize(_EXACT):zf}" for number in numbers]

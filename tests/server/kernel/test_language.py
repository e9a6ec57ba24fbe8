"""Compiled code must give what the same function gives when Python runs it."""

import math
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from oris.server.kernel.collector import collect
from oris.server.kernel.directives import Hook, host
from oris.server.kernel.heap import FIRST_PAGE, Heap, new, new_buffer
from oris.server.kernel.intrinsics import shift_unsigned, wrap
from oris.server.kernel.lists import List
from oris.server.kernel.lowering.compiler import Compiler, signature_of
from oris.server.kernel.records import Buffer, Record, Tagged
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import KernelError, i32, u8
from oris.server.kernel.units import export, parameter_types

SQUARES = (0.0, 1.0, 4.0, 9.0)


class Link(Record):
    small: u8
    signed: i32
    point: tuple[float, float]
    next: "Link | None"
    note = ""

    @property
    def twice(self) -> int:
        return 2 * self.signed


class Leaf(Tagged, tag=250):
    weight: float


@export
def on_ints(heap: Heap, a: int, b: int) -> tuple[int, int, int, int, bool]:
    divisor = max(abs(b % 1000), 1)
    mixed = wrap(a * b) ^ shift_unsigned(a, b) ^ ~a >> 3
    return mixed, a // divisor, a % divisor, min(a, b, 7), -5 < a <= b or a in (1, 2)


@export
def on_floats(heap: Heap, point: tuple[float, float], axis: int) -> tuple[float, int, float]:
    x, y = point
    return math.sqrt(abs(x)) / 3 + SQUARES[axis], math.floor(y), max(point[axis & 1], -y)


@export
def make_chain(heap: Heap, count: int) -> Link | None:
    first: Link | None = None
    for number in range(count - 1, -1, -1):
        link = new(heap, Link)
        link.signed, link.point, link.next = -number, (number, 0.5), first
        first = link
    return first


@export
def sum_chain(first: Link) -> int:
    total = 0
    link: Link | None = first
    while link is not None:
        if link.signed < -1000:
            raise ValueError(f"{link.signed} is too low after {total}")
        total += link.twice
        link = link.next
    return total


@host
def note_length(link: Link, scale: float) -> float:
    return len(link.note) * scale


@Hook
def on_link(link: Link) -> None: ...


@on_link.listen
def _count(link: Link) -> None:
    link.small += 1


@export
def visit(link: Link, other: Tagged | None) -> float:
    on_link(link)
    if isinstance(other, Leaf):
        return other.weight
    return note_length(link, 0.5)


@export
def sort(pairs: List[Keyed]) -> None:
    sort_by_key(pairs)


@export
def make_garbage(heap: Heap, size: int) -> None:
    for _ in range(100):
        new_buffer(heap, Buffer[float], size)


def test_arithmetic_agrees_with_python():
    heap, draw = Heap(), random.Random(1)
    edges = [0, 1, -1, 2, 63, 64, -(2**63), 2**63 - 1, *(draw.getrandbits(40) for _ in range(5))]
    for a in edges:
        for b in edges:
            assert on_ints(heap, a, b) == on_ints.__wrapped__(heap, a, b)
    for axis in range(4):
        point = draw.uniform(-9, 9), draw.uniform(-9, 9)
        assert on_floats(heap, point, axis) == on_floats.__wrapped__(heap, point, axis)


def test_python_sees_the_records_that_compiled_code_makes():
    first = make_chain(Heap(), 3)
    assert (first.next.signed, first.next.point, first.next.next.next) == (-1, (1.0, 0.5), None)
    assert first.next is first.next
    first.signed = 10
    assert sum_chain(first) == 14


def test_an_error_is_raised_in_python_with_the_values_that_it_names():
    with pytest.raises(ValueError, match="-1001 is too low after -1001000"):
        sum_chain(make_chain(Heap(), 2000))


def test_hooks_callbacks_and_tags():
    heap = Heap()
    link, leaf = new(heap, Link), new(heap, Leaf)
    link.note, leaf.weight = "abc", 7.0
    assert (visit(link, None), visit(link, leaf), link.small) == (1.5, 7.0, 2)


@pytest.mark.parametrize("count", [0, 1, 12, 13, 500])
def test_the_sort_is_stable(count):
    draw = random.Random(count)
    given = [(draw.randint(-20, 20), at) for at in range(count)]
    pairs = new(Heap(), List[Keyed])
    pairs.extend(given)
    sort(pairs)
    assert list(pairs) == sorted(given)


def test_the_collector_keeps_what_python_holds_and_reuses_the_rest():
    heap = Heap()
    first = make_chain(heap, 1000)
    first.next.note = "kept"
    for size in [1, 5, 40, 500, 5000] * 20:
        make_garbage(heap, size)
        make_chain(heap, 1000)
        collect(heap)
    assert (sum_chain(first), first.next.note) == (-999_000, "kept")
    assert heap.end_page - FIRST_PAGE < 400


def recurses(heap: Heap) -> int:
    return recurses(heap)


def uses_a_list(heap: Heap) -> int:
    return len([1, 2])


def changes_type(heap: Heap) -> int:
    count = 1
    count = 0.5
    return count


def reads_python(link: Link) -> int:
    return len(link.note)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (recurses, "recursive"),
        (uses_a_list, "List is not in the kernel language"),
        (changes_type, "expected int, found float"),
        (reads_python, "Link has no field 'note'"),
    ],
)
def test_what_is_outside_the_subset_is_refused_with_its_line(function, message):
    with pytest.raises(KernelError, match=message) as refusal:
        Compiler(is_checked=False).lower(
            function, signature_of(function, parameter_types(function))
        )
    assert "test_language.py, line" in refusal.value.__notes__[0]


@export
def fill(heap: Heap, count: int, written: int) -> None:
    buffer = new_buffer(heap, Buffer[float], count)
    for at in range(written):
        buffer[at] = 1.0


def test_the_checked_kernel_finds_an_index_past_its_block():
    script = f"from {__name__} import Heap, fill; h = Heap()"
    script += "; fill(h, 4, 4); print('fits'); fill(h, 4, 5)"
    variables = os.environ | {
        "ORIS_CHECK_KERNEL": "1",
        "PYTHONPATH": str(Path(__file__).parents[3]),
    }
    run = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True
    )
    assert run.stdout == "fits\n"
    assert "the kernel went from the address" in run.stderr

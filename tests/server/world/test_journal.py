"""A journal gives each question its own answer, even to an engine that numbers them otherwise."""

from oris.protocol.intents import Leave
from oris.server.runtime.external import MISSING
from oris.server.world.journal import Answered, Applied, RecordedSource


def test_files_are_found_by_name_and_times_by_order():
    recording = RecordedSource(
        [
            Answered(1, 5.0),
            Answered(2, b"first", "a.csv"),
            Answered(3, 900),
            Answered(4, b"second", "b.csv"),
            Answered(5, 6.0),
        ]
    )
    assert recording.answer(1, "overtime", 100) is False
    assert recording.answer(2, "file", "b.csv") == b"second"
    assert recording.answer(3, "slice", 1.0, False) is False
    assert recording.answer(4, "file", "c.csv") == MISSING
    assert recording.answer(5, "file", "a.csv") == b"first"
    assert [recording.answer(number, "time") for number in (6, 7, 8)] == [5.0, 6.0, 6.0]


def test_a_file_with_no_name_is_given_only_at_its_own_clock():
    recording = RecordedSource(
        [
            Applied(2, 1, Leave()),
            Answered(1, b"never asked for"),
            Applied(3, 1, Leave()),
            Applied(8, 1, Leave()),
            Answered(2, MISSING),
            Answered(3, b"wanted"),
        ]
    )
    recording.take_inputs(5)
    assert recording.answer(1, "file", "early.csv") == MISSING
    recording.take_inputs(8)
    assert [recording.answer(9, "file", name) for name in ("a", "b")] == [MISSING, b"wanted"]

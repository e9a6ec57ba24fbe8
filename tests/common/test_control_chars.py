"""Untrusted text cannot steer a terminal, break a line, or reverse the text around it."""

import pytest

from oris.common.control_chars import escape_controls, has_controls, printable


@pytest.mark.parametrize(
    ("control", "escape"),
    [("\x1b", r"\x1b"), ("\r", r"\r"), ("\x9b", r"\x9b"), ("\u202e", r"\u202e")],
)
def test_a_control_character_is_found_replaced_and_escaped(control, escape):
    text = f"é{control}b"
    assert has_controls(text)
    assert (printable(text), escape_controls(text)) == ("é\ufffdb", f"é{escape}b")


@pytest.mark.parametrize("space", ["\t", "\n", "\u2028"])
def test_tabs_and_line_ends_may_be_printed_but_are_no_part_of_one_line(space):
    assert (escape_controls(f"a{space}b"), printable(f"a{space}b")) == (f"a{space}b", "a\ufffdb")


def test_other_text_is_left_alone():
    text = "naïve 群 \\x1b"
    assert (has_controls(text), printable(text), escape_controls(text)) == (False, text, text)

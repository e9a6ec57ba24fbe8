"""This module makes untrusted text safe to show, by finding and replacing its control characters.

Such a character could move a terminal's cursor, break a line, or reverse the text around it.
"""

import re

# These are the C0 and C1 controls, the line and paragraph separators, and bidirectional overrides.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WHITESPACE = "\t\n\u2028\u2029"


def has_controls(text: str) -> bool:
    return _CONTROL.search(text) is not None


def printable(text: str) -> str:
    """Returns the text as one line, with U+FFFD in place of each control character."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def escape_controls(text: str) -> str:
    """Returns the text with control characters as backslash escapes, but for tabs and line ends."""
    return _CONTROL.sub(lambda m: m[0] if m[0] in _WHITESPACE else ascii(m[0])[1:-1], text)

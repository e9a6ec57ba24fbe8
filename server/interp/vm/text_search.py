"""This module finds one text in another in linear time, by the Knuth-Morris-Pratt method."""

from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.intrinsics import MATCHED_BYTES, match_bytes, trailing_zeros
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer
from oris.server.kernel.types import u32


def find_first(state: VmState, text: Text, part: Text) -> int:
    """Returns the index at which a part first stands, or -1. It charges for the search."""
    return _search(state, text, part, None) if part.length > 0 else 0


def find_all(state: VmState, text: Text, part: Text) -> List[u32]:
    """Returns the indexes of all matches that do not overlap, for a part that is not empty."""
    matches = new(state, List[u32])
    _search(state, text, part, matches)
    return matches


@noinline
def _search(state: VmState, text: Text, part: Text, matches: List[u32] | None) -> int:
    """Adds each match to a list, or with none returns the first.

    Its price is known only as it goes, since skipping to a likely start is so much quicker than
    matching. So it looks at the turn's limit itself.
    """
    if part.length > text.length or part.is_wide > text.is_wide:
        return -1
    state.spend(part.length)
    borders, found = _borders(part), -1
    at = matched = work = 0
    while at < text.length and found < 0:
        if matched == 0:
            start, at = at, _skip_to(text, part, at)
            work += 2 + (at - start >> (2 if text.is_wide else 5))
            if at == text.length:
                break
        matched = _advance(part, borders, matched, text.character(at))
        at, work = at + 1, work + 1
        if matched == part.length:
            if matches is None:
                found = at - matched
            else:
                matches.append(at - matched)
            matched = 0
        if work > state.limits.turn:
            state.spend(work)
            work = 0
    state.spend(work)
    return found


def _borders(part: Text) -> Buffer[u32]:
    """Returns for each prefix the length of the longest shorter one that also ends it."""
    borders, matched = new_buffer(part, Buffer[u32], part.length), 0
    for at in range(1, part.length):
        matched = borders[at] = _advance(part, borders, matched, part.character(at))
    return borders


@inline
def _advance(part: Text, borders: Buffer[u32], matched: int, character: int) -> int:
    """Returns how many of the part's characters match, once one more has been read."""
    while matched > 0 and part.character(matched) != character:
        matched = borders[matched - 1]
    return matched + (part.character(matched) == character)


@inline
def _skip_to(text: Text, part: Text, at: int) -> int:
    """Returns the next index at which a part may start, or the text's length if there is none.

    In a narrow text it tries the part's first, middle and last characters at many places at once.
    """
    last, middle = part.length - 1, part.length // 2
    end = text.length - last
    if text.is_wide:
        while at < end and text.character(at) != part.character(0):
            at += 1
        return at if at < end else text.length
    while at < end:
        start = text.characters.address + at
        candidates = (
            match_bytes(text, start, part.characters[0])
            & match_bytes(text, start + middle, part.characters[middle])
            & match_bytes(text, start + last, part.characters[last])
        )
        if candidates != 0:
            at += trailing_zeros(candidates)
            break
        at += MATCHED_BYTES
    return at if at < end else text.length

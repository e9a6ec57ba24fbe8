"""This module merges the regions' answers and query results, so that users see one world."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from oris.protocol import queries
from oris.protocol.events import EVERYONE, Answer, Event, Notice, Rejection
from oris.protocol.findings import ClassSummary, Overview, Page, Profile, Share
from oris.protocol.limits import PAGE_LENGTH
from oris.protocol.panels import Panel

Addressed = list[tuple[int, Event]]  # Each event comes with its audience.
Ask = Callable[[Sequence[queries.Query | None]], list[Any]]  # It takes a query for each region.


def outcomes(events: Addressed) -> Addressed:
    """Merges the events of an input that several regions applied, leaving one answer for each
    request and no repeated notices.
    """
    answers: dict[tuple[int, int], Answer] = {}
    others: Addressed = []
    for user, event in events:
        if isinstance(event, Answer):
            first = answers.setdefault((user, event.request), replace(event, failures=()))
            answers[user, event.request] = replace(
                first,
                text=_merge_texts(first.text, event.text),
                denial=first.denial or event.denial,
                failures=first.failures + event.failures,
            )
        elif not (isinstance(event, Notice | Rejection) and (user, event) in others):
            others.append((user, event))
    return others + [(user, answer) for (user, _), answer in answers.items()]


def _merge_texts(first: str, other: str) -> str:
    """Joins two confirmations of an undo, which share a first line and then list their losses."""
    lines, others = first.split("\n"), other.split("\n")
    if lines[0] != others[0]:
        return first or other
    known = set(lines)
    return "\n".join(lines + [line for line in others if line not in known])


def panels(parts: list[dict[int, tuple[Panel, ...]]]) -> dict[int, tuple[Panel, ...]]:
    """Returns each user's panels from all regions."""
    users = dict.fromkeys(user for part in parts for user in part)
    return {
        user: tuple(panel for part in parts for panel in part.get(user, part[EVERYONE]))
        for user in users
    }


def overview(parts: list[Overview]) -> Overview:
    instances, flows = sum(each.instances for each in parts), sum(each.flows for each in parts)
    return replace(parts[0], instances=instances, flows=flows)


def classes(query: queries.ListClasses, ask: Ask, regions: int) -> Page[ClassSummary]:
    """Returns one page of classes. It reads every page of every region, since a region lists a
    library class only if it has an instance.
    """
    found: dict[str, ClassSummary] = {}
    start, total = 0, 1  # The total is unknown until the first pages are read.
    while start < total:
        pages: list[Page[ClassSummary]] = ask([replace(query, start=start)] * regions)
        for each in (item for page in pages for item in page.items):
            earlier = found[each.name].instances if each.name in found else 0
            found[each.name] = replace(each, instances=earlier + each.instances)
        start, total = start + PAGE_LENGTH, max(page.total for page in pages)
    names = sorted(found)[query.start :][:PAGE_LENGTH]
    return Page(tuple(found[name] for name in names), len(found))


def listing(query: queries.ListInstances | queries.ListFlows, ask: Ask, regions: int) -> Page[Any]:
    """Returns one page of instances or flows. They are taken region by region, and then sorted."""
    pages: list[Page[Any]] = ask([replace(query, start=0)] * regions)
    items: list[Any] = []
    before = 0  # The number of items in the earlier regions.
    for region, page in enumerate(pages):
        start = max(query.start - before, 0)
        if start < page.total and len(items) < PAGE_LENGTH:
            later = [replace(query, start=start) if at == region else None for at in range(regions)]
            items += (ask(later)[region] if start else page).items
        before += page.total
    return Page(tuple(sorted(items[:PAGE_LENGTH], key=_order)), before)


def _order(item: Any) -> tuple[str, int]:
    """Sorts an instance by the class and number in its name, and a flow by its number."""
    class_name, _, number = getattr(item, "name", "").partition(".")
    return class_name, int(number) if number else item.number


def profile(parts: list[Profile]) -> Profile:
    """Returns one profile, in which each region weighs as much as its instructions."""
    total = sum(each.instructions for each in parts)

    def merged(shares_of: Callable[[Profile], tuple[Share, ...]]) -> tuple[Share, ...]:
        named: dict[str, Share] = {}
        for part in parts:
            for share in shares_of(part):
                earlier = named[share.name].fraction if share.name in named else 0.0
                fraction = earlier + share.fraction * part.instructions / (total or 1)
                named[share.name] = replace(share, fraction=fraction)
        return tuple(sorted(named.values(), key=lambda share: -share.fraction))

    functions, authors = merged(lambda part: part.functions), merged(lambda part: part.authors)
    return Profile(parts[0].cycles, total, functions, authors)

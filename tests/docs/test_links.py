"""Every relative link of the manual leads to a file, and to a heading if it names one."""

import re

import pytest

from tests.docs.pages import PAGES, ROOT, prose_of


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose_of(page))
    links = [link for link in re.findall(r"\]\(([^)\s]+)", text) if ":" not in link]
    assert [link for link in links if not resolves(page, link)] == []

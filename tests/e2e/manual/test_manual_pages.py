"""Every link of the manual leads somewhere, and no block escapes the other tests in this folder."""

import collections
import functools
import re

import pytest

from block_kinds import DIAGRAMS, FRAMEWORKS, TESTED_ELSEWHERE, is_among
from manual import BLOCKS, PAGES, prose_of
from support import ROOT, paths_in


@functools.cache
def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    names = collections.Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{name}-{i}" if i else name for name, count in names.items() for i in range(count)}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_every_relative_link_leads_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))
    ]
    assert len(links) > 100
    assert not [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)]


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", (ROOT / "docs" / "README.md").read_text()))
    assert listed == {page.name for page in PAGES} - {"README.md"}


def test_every_fence_belongs_to_a_block_that_was_found():
    assert not [page.name for page in PAGES if re.search(r"```|~~~", prose_of(page))]


@pytest.mark.parametrize("name", [*DIAGRAMS, *TESTED_ELSEWHERE], ids=" ".join)
def test_an_exception_still_applies(name):
    assert any(is_among(block, [name]) for block in BLOCKS)
    if name in TESTED_ELSEWHERE:
        test = (ROOT / TESTED_ELSEWHERE[name]).read_text()
        assert all(part in test for part in [*name[0].split("/"), name[1]])


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_file_takes_the_blocks_of_each_framework(framework):
    (path,) = paths_in(ROOT, f"tests/*/test_manual_{framework}.py")
    assert f'python_for("{framework}")' in path.read_text()

"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass

from support import ROOT, paths_in

PAGES = [ROOT / "README.md", *paths_in(ROOT, "docs/*.md")]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    """Its path from the repository's root."""
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_in(path):
    text = path.read_text()
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        yield Block(str(path.relative_to(ROOT)), line, found[2], re.sub(rf"(?m)^{found[1]}", "", found[3]))


BLOCKS = [block for path in PAGES for block in blocks_in(path)]


def prose_of(path):
    return FENCED.sub("", path.read_text())


def blocks_of(page, language):
    return [block for block in BLOCKS if (block.page, block.language) == (page, language)]


def block_with(page, text):
    """Blocks are found by what they say, so that a page can be rearranged."""
    found = [block for block in BLOCKS if block.page == page and text in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {text!r}"
    return found[0]

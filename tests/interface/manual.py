"""The pages of the manual, as their links, examples and commands."""

import re
import shlex
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"(?:\w+=\S+ )*(?:\S*/)?((?:hpcgcnn|mpiexec|sbatch|make|python) .*)")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def anchors(page):
    """As GitHub makes them of headings."""
    headings = [text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(page):
    """Each block of code, as its language and text. An indented one is shell."""
    return [(token.info or "sh", token.content) for token in tokens(page) if token.type in ("fence", "code_block")]


def commands(block):
    """The words of each command in a block of shell, which may also hold output. Programs lose their folders."""
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(found[1], comments=True) for found in map(COMMAND.match, lines) if found]

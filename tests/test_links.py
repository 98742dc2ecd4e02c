"""Each relative link in the documentation leads to a file, and to a heading if it names one."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    for token in (inner for block in tokens(page) for inner in [block, *(block.children or [])]):
        if token.type in ("html_block", "html_inline"):
            yield from re.findall(r'(?:href|src)="([^"]+)"', token.content)
        elif token.type in ("link_open", "image"):
            yield token.attrs.get("href") or token.attrs["src"]


def anchors(page):
    """Those that GitHub gives the headings."""
    names = []
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children).lower()
            names.append(re.sub(r"[^\w -]", "", text).replace(" ", "-"))
            yield names[-1] + (f"-{before}" if (before := names.count(names[-1]) - 1) else "")


def is_broken(link, page):
    url = urlsplit(link)
    if url.scheme:
        return False
    target = page.parent / unquote(url.path) if url.path else page
    if target.is_file() and target.suffix == ".md" and url.fragment:
        return unquote(url.fragment) not in anchors(target)
    return not target.exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert [link for link in links(page) if is_broken(link, page)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `--to` flag\n\n[a](#the---to-flag) [b](page.md#gone) `[c](code.md)`\n\n"
        '| [d](gone.md) |\n|---|\n\n<img src="gone.png">\n'
    )
    broken = [link for link in links(page) if is_broken(link, page)]
    assert broken == ["page.md#gone", "gone.md", "gone.png"]

"""The manual's pages, and their shell commands.

A comment above an `sh` block marks it as `slow`, as running `until stopped`, as the `setup` that CI runs, or as a
`measurement` of a figure. The others are quick. A page's blocks run in order, in one folder.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MARKS = ("", "slow", "until stopped", "setup", "measurement")


def text(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *marks):
    found = re.findall(r"^(?:<!-- (.*) -->\n)?```sh\n((?:.*\n)*?)```", text(page), re.MULTILINE)
    assert {mark for mark, _ in found} <= set(MARKS), page
    return [block for mark, block in found if mark in marks]


def pages_with(*marks):
    return [page for page in PAGES if blocks(page, *marks)]

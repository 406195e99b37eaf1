"""Puts the tables and the chart into the manual."""

import re
from pathlib import Path

import chart
import tables
from results import Results

PAGE, CHART = "performance.md", "performance.svg"


def fill(text: str, blocks: dict[str, str]) -> str:
    """Replaces what lies between <!-- bench NAME --> and <!-- end -->, for each name given."""
    for name, block in blocks.items():
        opening = f"<!-- bench {name} -->"
        match = re.search(rf"{opening}\n((?:(?!<!-- bench ).)*?)<!-- end -->", text, re.DOTALL)
        if not match:
            raise ValueError(f"{PAGE}: expected '{opening}', followed by '<!-- end -->'")
        text = f"{text[: match.start(1)]}{block}\n\n{text[match.end(1) :]}"
    return text


def write(results: Results, folder: Path) -> None:
    blocks, picture = tables.blocks(results), chart.svg(results)
    if picture:
        blocks["chart"] = f"![Each contender's speed, relative to the fastest peer]({CHART})"
    text = fill((folder / PAGE).read_text(), blocks)
    (folder / PAGE).write_text(text)
    if picture:
        (folder / CHART).write_text(picture)

"""Puts the tables and the charts into the manual.

A topic lies between <!-- bench TOPIC --> and <!-- end -->. One that is given for each kind of CPU
has a part for each, which starts with <!-- on KIND -->.
"""

import re
from pathlib import Path

import chart
import cpu
import topics
from results import Results

PAGE = "performance.md"


def chart_name(kind: str) -> str:
    return f"performance-{kind.lower().replace(' ', '-')}.svg"


def _with_part(old: str, kind: str, block: str) -> str:
    """Adds or replaces one kind's part. The best kind of CPU comes first."""
    _, *pieces = re.split(r"<!-- on (.*) -->\n", old)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True)) | {kind: block}
    order = sorted(parts, key=list(cpu.KINDS.values()).index)
    return "".join(f"<!-- on {each} -->\n{parts[each]}" for each in order)


def fill(text: str, blocks: dict[str, str], kind: str) -> str:
    """Rewrites the topics that are given, and leaves what was measured on other kinds of CPU."""
    for topic, block in blocks.items():
        opening = f"<!-- bench {topic} -->"
        match = re.search(rf"{opening}\n((?:(?!<!-- bench ).)*?)<!-- end -->", text, re.DOTALL)
        if not match:
            raise ValueError(f"{PAGE}: expected '{opening}', followed by '<!-- end -->'")
        new = f"{block}\n\n"
        if topics.TOPICS[topic].for_each_cpu:
            new = _with_part(match[1], kind, new)
        text = text[: match.start(1)] + new + text[match.end(1) :]
    return text


def write(results: Results, folder: Path) -> None:
    kind, blocks, picture = results.cpu.kind, topics.blocks(results), chart.svg(results)
    if picture:
        title = f"Each contender's speed on {kind}, relative to the fastest peer"
        blocks["speed"] += f"\n\n![{title}]({chart_name(kind)})"
    text = fill((folder / PAGE).read_text(), blocks, kind)
    (folder / PAGE).write_text(text)
    if picture:
        (folder / chart_name(kind)).write_text(picture)

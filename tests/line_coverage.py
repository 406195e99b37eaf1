"""Prints gcovr's JSON summary by folder, and fails if too few lines ran."""

import json
import sys
from collections import Counter
from pathlib import Path

LEAST_PERCENT = 90


def main(summary: Path) -> None:
    ran: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    for file in json.loads(summary.read_text())["files"]:
        parts = Path(file["filename"]).parts
        folder = "/".join(parts[: 2 if parts[0] == "tools" else 1])
        ran[folder] += file["line_covered"]
        lines[folder] += file["line_total"]
    rows = [(folder, ran[folder], lines[folder]) for folder in sorted(+lines)]
    if not rows:
        sys.exit(f"error: {summary} counts no lines")
    for name, part, whole in [*rows, ("all", ran.total(), lines.total())]:
        print(f"{name:16}{part:7} of {whole:6} lines {part / whole:7.1%}")
    if 100 * ran.total() < LEAST_PERCENT * lines.total():
        sys.exit(f"error: expected at least {LEAST_PERCENT}% of the lines to run")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

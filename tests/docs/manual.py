"""The manual's pages, split into prose and blocks of code."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A fenced block or an indented one, and the comment before it that says how to test it.
BLOCK = re.compile(
    r"^(?: *<!-- (?P<mark>not run|excerpt of|saved as): (?P<argument>[^\n]+) -->\n+)?"
    r"(?: *(?P<fence>```+|~~~+)(?P<kind>[^\n]*)\n(?P<fenced>.*?)^ *(?P=fence)$"
    r"|(?<=\n\n)(?P<indented>(?: {4}[^\n]*\n)+))",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    page: Path
    line: int
    kind: str
    text: str
    mark: str | None
    argument: str | None

    @property
    def place(self):
        return f"{self.page}:{self.line}"


class Page:
    def __init__(self, path):
        self.path = path
        self.text = path.read_text()
        self.prose = BLOCK.sub("", self.text)
        self.blocks = [self._block(match) for match in BLOCK.finditer(self.text)]

    def _block(self, match):
        body = "fenced" if match["fence"] else "indented"
        line = self.text.count("\n", 0, match.start(body)) + 1
        text = textwrap.dedent(match[body])
        return Block(self.path, line, match["kind"] or "", text, match["mark"], match["argument"])

    def __str__(self):
        return self.path.name

    @property
    def needs_pytorch(self):
        run = [block for block in self.blocks if block.mark != "not run"]
        return any(re.search(r"^import .*\btorch\b", block.text, re.M) for block in run)

    @property
    def anchors(self):
        """The headings, as GitHub names them."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    @property
    def links(self):
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", self.prose))


PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]

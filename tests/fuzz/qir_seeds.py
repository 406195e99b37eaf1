"""The models in the lit tests, without their comments; and the words of the op reference."""

import re

from corpus import ROOT


def texts():
    for path in sorted([*ROOT.glob("tests/**/*.qir"), *ROOT.glob("tests/**/*.test")]):
        for section in re.split(rb"(?m)^(?://|#)--- .*\n", path.read_bytes()):
            lines = (line.partition(b"//")[0].strip() for line in section.splitlines())
            text = b"\n".join(filter(None, lines))
            if re.match(rb"qir|weights|module", text):
                yield text


def seeds():
    yield from texts()


def words():
    for page in ("ops.md", "qir.md"):
        yield from re.findall(rb"`([!-_a-~]{2,40})`", (ROOT / "docs" / page).read_bytes())

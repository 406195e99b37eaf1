"""Measurements, kept in a JSON file so that separate runs add up."""

import json
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from catalog import HEADLINE, LENGTH, MODELS

Figures = dict[str, dict[str, Any]]  # By contender, then by what was measured.


@dataclass(frozen=True, order=True)
class Case:
    kind: str
    model: str
    batch: int = 0  # These are 0 where they do not apply.
    length: int = 0
    threads: int = 0

    @property
    def is_headline(self) -> bool:
        usual = self.batch == 1 and self.length in (0, LENGTH)
        return self.kind == "int8" and usual and MODELS[self.model] in HEADLINE

    def __str__(self) -> str:
        sizes = [f"{name} {size}" for name, size in list(asdict(self).items())[2:] if size]
        return ", ".join([f"{self.model} {self.kind}", *sizes])


@dataclass
class Record:
    build: str  # Which build of qcc took part.
    figures: Figures


@dataclass
class Results:
    cpu: str
    versions: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)  # By model.
    records: dict[Case, Record] = field(default_factory=dict)

    def add(self, case: Case, record: Record) -> None:
        """Contenders left out this time keep their figures, unless qcc has changed since."""
        old = self.records.get(case)
        kept = old.figures if old and old.build == record.build else {}
        self.records[case] = Record(record.build, kept | record.figures)

    def save(self, path: Path) -> None:
        records = [{"case": asdict(case), **asdict(each)} for case, each in self.records.items()]
        draft = path.with_name(f".{path.name}.unfinished")
        draft.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(vars(self) | {"records": records}, indent=1)
        text = text.replace("Infinity", "1e999")  # JSON has no other way to say it.
        draft.write_text(text + "\n")
        draft.replace(path)


def this_cpu() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", text, re.MULTILINE)
    words = set(text.split())
    features = [f for f in ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp") if f in words]
    return f"{name[1] if name else platform.machine()} ({', '.join(features) or 'baseline'})"


def load(path: Path) -> Results:
    """Empty if there is no such file."""
    if not path.exists():
        return Results(this_cpu())
    try:
        found = json.loads(path.read_text())
        records = {Case(**each.pop("case")): Record(**each) for each in found["records"]}
        return Results(**found | {"records": records})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: expected the benchmark's results, found {error!r}") from error

"""Measurements, kept in a JSON file so that separate runs add up."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import cpu
from catalog import HEADLINE, LENGTH, MODELS
from cpu import Cpu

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
    commit: str = ""  # That the checkout was at, if known.


@dataclass
class Results:
    cpu: Cpu
    versions: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # By model.
    records: dict[Case, Record] = field(default_factory=dict)

    def add(self, case: Case, record: Record) -> None:
        """Contenders left out this time keep their figures, unless qcc has changed since."""
        old = self.records.get(case)
        kept = old.figures if old and old.build == record.build else {}
        self.records[case] = replace(record, figures=kept | record.figures)

    def save(self, path: Path) -> None:
        records = [{"case": asdict(case), **asdict(each)} for case, each in self.records.items()]
        draft = path.with_name(f".{path.name}.unfinished")
        draft.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(vars(self) | {"cpu": asdict(self.cpu), "records": records}, indent=1)
        text = text.replace("Infinity", "1e999")  # JSON has no other way to say it.
        draft.write_text(text + "\n")
        draft.replace(path)


def load(path: Path) -> Results:
    """Empty if there is no such file."""
    if not path.exists():
        return Results(cpu.this())
    try:
        found = json.loads(path.read_text())
        records = {Case(**each.pop("case")): Record(**each) for each in found["records"]}
        return Results(**found | {"cpu": Cpu(**found["cpu"]), "records": records})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        problem = f"expected the benchmark's results, found {error!r}"
        raise ValueError(f"{path}: {problem}: delete it, or name a new --results") from error

"""Which results go into which table, and the caption and notes that go with each."""

from collections.abc import Callable
from dataclasses import dataclass

import tables
from catalog import HEADLINE, MODELS
from contender import ORT, QCC, TITLES
from results import Case, Results
from tables import Found


@dataclass(frozen=True)
class Topic:
    wanted: Callable[[Case], bool]
    table: Callable[[Found], str]
    for_each_cpu: bool = False  # If not, the manual has only the latest table.


def _is(kind: str) -> Callable[[Case], bool]:
    return lambda case: case.kind == kind


def _is_further(case: Case) -> bool:
    return case.kind == "int8" and MODELS[case.model] not in HEADLINE


def _is_other_shape(case: Case) -> bool:
    return case.kind == "int8" and not (case.is_headline or _is_further(case))


TOPICS = {
    "speed": Topic(lambda case: case.is_headline, tables.headline, for_each_cpu=True),
    "shapes": Topic(_is_other_shape, tables.speed, for_each_cpu=True),
    "further": Topic(_is_further, tables.speed, for_each_cpu=True),
    "padded": Topic(_is("padded"), tables.padded, for_each_cpu=True),
    "float": Topic(_is("f32"), tables.in_float, for_each_cpu=True),
    "convolutions": Topic(_is("convolutions"), tables.convolutions, for_each_cpu=True),
    "accuracy": Topic(_is("accuracy"), tables.accuracy),
    "memory": Topic(_is("footprint"), tables.memory),
    "start-up": Topic(_is("footprint"), tables.start_up),
    "scaling": Topic(_is("scaling"), tables.scaling),
}


def _caption(results: Results, found: Found) -> str:
    """Where a table was measured, and with what."""
    names = [name for name in TITLES if name == QCC or any(name in each for _, each in found)]
    ours, *peers = (f"{TITLES[name]} {results.versions[name]}" for name in names)
    if commits := sorted({results.records[case].commit for case, _ in found} - {""}):
        ours += f" at commit {' or '.join(commits)}"
    return f"**{results.cpu.kind}**: {results.cpu.name}, with {', '.join([ours, *peers])}."


def _notes(results: Results, found: Found) -> list[str]:
    """Each note on ONNX Runtime's files once, with the models that it is true of."""
    models: dict[str, list[str]] = {}
    for model in dict.fromkeys(case.model for case, figures in found if ORT in figures):
        if note := results.notes.get(model):
            models.setdefault(note, []).append(model)
    return [f"{', '.join(names)}: {note}." for note, names in models.items()]


def blocks(results: Results) -> dict[str, str]:
    """The text of every topic for which there are results."""
    texts = {}
    for name, topic in TOPICS.items():
        if found := tables.select(results, topic.wanted):
            notes = _notes(results, found) if topic.for_each_cpu else []
            texts[name] = "\n\n".join([_caption(results, found), topic.table(found), *notes])
    return texts

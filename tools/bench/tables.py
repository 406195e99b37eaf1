"""Results as Markdown. Needs only the standard library, and measures nothing."""

import itertools
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from catalog import HEADLINE, MODELS
from contender import OPENVINO, ORT, PEERS, QCC, STANDALONE, TITLES, TORCH
from results import Case, Figures, Results

Row = list[str]
Found = list[tuple[Case, Figures]]

_PEER_TITLES = [TITLES[peer] for peer in PEERS]
_CASE_TITLES = ["Model", "Batch", "Length", "Threads"]
_FLOAT_TITLES = [*_CASE_TITLES, "qcc float ms", "ONNX Runtime float ms", "Speed-up"]


def select(results: Results, wanted: Callable[[Case], bool]) -> Found:
    """In the catalogue's order, within each number of threads."""
    names = list(MODELS)
    cases = [case for case in results.records if case.model in names and wanted(case)]
    cases.sort(key=lambda case: (case.threads, names.index(case.model), case))
    return [(case, results.records[case].figures) for case in cases]


def speed_up(figures: Figures) -> float | None:
    """qcc's, over the fastest peer."""
    return min((figures[peer]["ratio"] for peer in PEERS if peer in figures), default=None)


def _markdown(columns: list[str], rows: Iterable[Row]) -> str:
    """Leaves out empty columns, and is empty without rows."""
    full = [row + [""] * (len(columns) - len(row)) for row in rows]
    if not full:
        return ""
    used = [i for i in range(len(columns)) if any(row[i] for row in full)]
    lines = [f"| {' | '.join(row[i] for i in used)} |" for row in [columns, *full]]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(used) - 1), *lines[1:]])


def _value(figures: Figures, name: str, key: str) -> Any:
    return figures.get(name, {}).get(key)


def _fixed(value: float | None, places: int = 2) -> str:
    return "" if value is None else f"{value:.{places}f}"


def _ms(figures: Figures, name: str) -> str:
    if name not in figures:
        return ""
    value = 1000 * figures[name]["seconds"]
    return _fixed(value, 3 if value < 1 else 2 if value < 10 else 1 if value < 1000 else 0)


def _case_cells(case: Case) -> Row:
    return [case.model, str(case.batch), str(case.length or ""), str(case.threads)]


def _peak_share(figures: Figures) -> str:
    ours, peak = figures[QCC], figures["peak"]
    return f"{ours['multiply_adds'] / peak['multiply_adds'] * peak['ratio']:.0%}"


def _speed(found: Found) -> str:
    rows = []
    for threads, group in itertools.groupby(found, lambda item: item[0].threads):
        ratios = []
        for case, figures in group:
            times = [_ms(figures, name) for name in [QCC, *PEERS]]
            share = _peak_share(figures) if "peak" in figures else ""
            ratio = speed_up(figures)
            rows.append([*_case_cells(case), *times, _fixed(ratio), share])
            ratios += [ratio] if ratio else []
        if len(ratios) > 1:
            mean = f"**{statistics.geometric_mean(ratios):.2f}**"
            rows.append(["**Geometric mean**", "", "", str(threads), *[""] * len(TITLES), mean])
    titles = [f"{title} ms" for title in TITLES.values()]
    return _markdown([*_CASE_TITLES, *titles, "Speed-up", "Share of peak"], rows)


def _peak(found: Found) -> str:
    sentences = []
    for threads, group in itertools.groupby(found, lambda item: item[0].threads):
        peaks = [figures["peak"] for _, figures in group]
        rate = statistics.median(peak["multiply_adds"] / peak["seconds"] for peak in peaks)
        sentences.append(f"{rate / 1e9:.0f} GMAC/s on {threads} thread{'s' * (threads > 1)}")
    return f"The peak, of {found[0][1]['peak']['instruction']}, is {' and '.join(sentences)}."


def _headline(results: Results) -> str:
    found = select(results, lambda case: case.is_headline)
    return f"{_speed(found)}\n\n{_peak(found)}" if found else ""


def _other_speed(results: Results, headline_models: bool) -> str:
    def wanted(case: Case) -> bool:
        in_group = (MODELS[case.model] in HEADLINE) == headline_models
        return case.kind == "int8" and in_group and not case.is_headline

    return _speed(select(results, wanted))


def _of_kind(results: Results, kind: str) -> Found:
    return select(results, lambda case: case.kind == kind)


def _float_cells(case: Case, figures: Figures) -> Row:
    return [*_case_cells(case), _ms(figures, QCC), _ms(figures, ORT), _fixed(speed_up(figures))]


def _float(results: Results) -> str:
    rows = [
        [
            *_float_cells(case, figures),
            *(_ms(figures, "qcc-int8"), _fixed(1 / figures["qcc-int8"]["ratio"])),
        ]
        for case, figures in _of_kind(results, "f32")
    ]
    return _markdown([*_FLOAT_TITLES, "qcc int8 ms", "int8 over float"], rows)


def _sweep_rows(sweep: Found) -> list[Row]:
    """The mean, and the network on which qcc does worst."""
    if len(sweep) < 2:
        return [_float_cells(*item) for item in sweep]
    mean = statistics.geometric_mean(figures[ORT]["ratio"] for _, figures in sweep)
    worst = min(sweep, key=lambda item: item[1][ORT]["ratio"])
    title, threads = f"Sweep of {len(sweep)}", str(worst[0].threads)
    return [
        [f"{title}: geometric mean", "", "", threads, "", "", _fixed(mean)],
        [f"{title}: least, {worst[0].model}", *_float_cells(*worst)[1:]],
    ]


def _convolutions(results: Results) -> str:
    rows = []
    for _, group in itertools.groupby(_of_kind(results, "convolutions"), lambda i: i[0].threads):
        found = list(group)
        rows += [_float_cells(*item) for item in found if not MODELS[item[0].model].stack]
        rows += _sweep_rows([item for item in found if MODELS[item[0].model].stack])
    return _markdown(_FLOAT_TITLES, rows)


def _accuracy(results: Results) -> str:
    def cell(figures: Figures, name: str) -> str:
        cosine = _value(figures, name, "cosine")
        return _fixed(_value(figures, name, "sqnr"), 1) + (f" ({cosine:.4f})" if cosine else "")

    rows = [
        [case.model, *(cell(figures, name) for name in ["qcc-float", *TITLES])]
        for case, figures in _of_kind(results, "accuracy")
    ]
    titles = [f"{title} int8 dB" for title in TITLES.values()]
    return _markdown(["Model", "qcc float dB", *titles], rows)


def _memory(results: Results) -> str:
    rows = []
    for case, figures in _of_kind(results, "footprint"):
        whole, plain = (_value(figures, name, "mebibytes") for name in (STANDALONE, "no-winograd"))
        ours = [whole, None] if plain is None else [plain, whole - plain]
        theirs = [_value(figures, peer, "mebibytes") for peer in PEERS]
        rows.append([*_case_cells(case), *(_fixed(value, 1) for value in ours + theirs)])
    titles = [f"{title} MiB" for title in ["qcc", "Winograd adds", *_PEER_TITLES]]
    return _markdown([*_CASE_TITLES, *titles], rows)


def _start_up(results: Results) -> str:
    columns = {
        "qcc cold s": (QCC, "seconds"),
        "qcc cached s": (QCC, "cached_seconds"),
        "qcc standalone s": (STANDALONE, "seconds"),
        "ONNX Runtime s": (ORT, "seconds"),
        "OpenVINO cold s": (OPENVINO, "seconds"),
        "OpenVINO cached s": (OPENVINO, "cached_seconds"),
        "PyTorch s": (TORCH, "seconds"),
    }
    rows = [
        [*_case_cells(case), *(_fixed(_value(figures, *key), 3) for key in columns.values())]
        for case, figures in _of_kind(results, "footprint")
    ]
    return _markdown([*_CASE_TITLES, *columns], rows)


def _scaling(results: Results) -> str:
    rows = []
    for case, figures in _of_kind(results, "scaling"):
        small, large = (figures[name]["mebibytes"] for name in ("small", "large"))
        times = [_ms(figures, "small"), _ms(figures, "large"), _fixed(figures["large"]["ratio"], 1)]
        memory = [_fixed(value, 1) for value in (small, large, large / small)]
        rows.append([*_case_cells(case), *times, *memory])
    titles = ["ms", "Tenfold ms", "Time grows", "MiB", "Tenfold MiB", "Memory grows"]
    return _markdown([*_CASE_TITLES, *titles], rows)


def _machine(results: Results) -> str:
    known = [name for name in TITLES if name in results.versions]
    versions = ", ".join(f"{TITLES[name]} {results.versions[name]}" for name in known)
    return f"Measured on {results.cpu}, with {versions}." if known else ""


def _notes(results: Results) -> str:
    measured = {case.model for case in results.records}
    notes = [(name, results.notes.get(name)) for name in MODELS if name in measured]
    return "\n".join(f"- {name}: {'; '.join(texts)}." for name, texts in notes if texts)


def blocks(results: Results) -> dict[str, str]:
    """Every piece of text for which there are results, by name."""
    found = {
        "machine": _machine(results),
        "speed": _headline(results),
        "shapes": _other_speed(results, headline_models=True),
        "further": _other_speed(results, headline_models=False),
        "float": _float(results),
        "convolutions": _convolutions(results),
        "accuracy": _accuracy(results),
        "memory": _memory(results),
        "start-up": _start_up(results),
        "scaling": _scaling(results),
        "notes": _notes(results),
    }
    return {name: text for name, text in found.items() if text}

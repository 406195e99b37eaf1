"""Results as Markdown. Needs only the standard library, and measures nothing."""

import itertools
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from catalog import MODELS
from contender import OPENVINO, ORT, PEERS, QCC, STANDALONE, TITLES, TORCH
from results import Case, Figures, Results

Row = list[str]
Found = list[tuple[Case, Figures]]

_PEER_TITLES = [TITLES[peer] for peer in PEERS]
_CASE_TITLES = ["Model", "Batch", "Length", "Threads"]
_TIME_TITLES = [f"{title} ms" for title in TITLES.values()]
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


def speed(found: Found) -> str:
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
    return _markdown([*_CASE_TITLES, *_TIME_TITLES, "Speed-up", "Share of peak"], rows)


def _peak(found: Found) -> str:
    sentences = []
    for threads, group in itertools.groupby(found, lambda item: item[0].threads):
        peaks = [figures["peak"] for _, figures in group]
        rate = statistics.median(peak["multiply_adds"] / peak["seconds"] for peak in peaks)
        sentences.append(f"{rate / 1e9:.0f} GMAC/s on {threads} thread{'s' * (threads > 1)}")
    return f"The peak, of {found[0][1]['peak']['instruction']}, is {' and '.join(sentences)}."


def headline(found: Found) -> str:
    return f"{speed(found)}\n\n{_peak(found)}"


def padded(found: Found) -> str:
    rows = [
        [
            *(case.model, str(case.batch), str(figures[QCC]["length"])),
            *(f"{figures[QCC]['padding']:.0%}", str(case.threads)),
            *(_ms(figures, name) for name in TITLES),
            _fixed(speed_up(figures)),
        ]
        for case, figures in found
    ]
    titles = ["Model", "Batch", "Length", "Padding", "Threads", *_TIME_TITLES, "Speed-up"]
    return _markdown(titles, rows)


def _float_cells(case: Case, figures: Figures) -> Row:
    return [*_case_cells(case), _ms(figures, QCC), _ms(figures, ORT), _fixed(speed_up(figures))]


def in_float(found: Found) -> str:
    rows = [
        [*_float_cells(case, figures), _fixed(1 / figures["qcc-int8"]["ratio"])]
        for case, figures in found
    ]
    return _markdown([*_FLOAT_TITLES, "int8 over float"], rows)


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


def convolutions(found: Found) -> str:
    rows = []
    for _, group in itertools.groupby(found, lambda item: item[0].threads):
        items = list(group)
        rows += [_float_cells(*item) for item in items if not MODELS[item[0].model].stack]
        rows += _sweep_rows([item for item in items if MODELS[item[0].model].stack])
    return _markdown(_FLOAT_TITLES, rows)


def _accuracy_cell(scores: dict[str, float]) -> str:
    cosine = f" ({scores['cosine']:.4f})" if "cosine" in scores else ""
    return _fixed(scores.get("sqnr"), 1) + cosine


def _over_models(column: list[dict[str, float]], summary: Callable[[list[float]], float]) -> str:
    """Says so if the column lacks some models, since it is then no match for the others."""
    values = [scores["sqnr"] for scores in column if scores]
    if not values:
        return ""
    return _fixed(summary(values), 1) + f" (of {len(values)})" * (len(values) < len(column))


def accuracy(found: Found) -> str:
    titles = {
        "qcc-float": "qcc float dB",
        "qcc-no-data": "qcc int8 with no data dB",
        **{name: f"{title} int8 dB" for name, title in TITLES.items()},
    }
    scores = {  # Only convolutional networks are calibrated, so the rest have one int8 figure.
        case.model: [({"qcc-no-data": figures[QCC]} | figures).get(name, {}) for name in titles]
        for case, figures in found
    }
    rows = [[model, *map(_accuracy_cell, each)] for model, each in scores.items()]
    if len(scores) > 1:
        columns = [list(column) for column in zip(*scores.values(), strict=True)]
        rows += [
            [f"**Mean of {len(scores)}**", *(_over_models(c, statistics.fmean) for c in columns)],
            ["**Worst**", *(_over_models(column, min) for column in columns)],
        ]
    return _markdown(["Model", *titles.values()], rows)


def memory(found: Found) -> str:
    rows = []
    for case, figures in found:
        whole, plain = (_value(figures, name, "mebibytes") for name in (STANDALONE, "no-winograd"))
        ours = [whole, None] if plain is None else [plain, whole - plain]
        theirs = [_value(figures, peer, "mebibytes") for peer in PEERS]
        rows.append([*_case_cells(case), *(_fixed(value, 1) for value in ours + theirs)])
    titles = [f"{title} MiB" for title in ["qcc", "Winograd adds", *_PEER_TITLES]]
    return _markdown([*_CASE_TITLES, *titles], rows)


def start_up(found: Found) -> str:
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
        for case, figures in found
    ]
    return _markdown([*_CASE_TITLES, *columns], rows)


def scaling(found: Found) -> str:
    rows = []
    for case, figures in found:
        small, large = (figures[name]["mebibytes"] for name in ("small", "large"))
        growth = figures["large"]["ratio"], large / small
        rows.append([*_case_cells(case), *(_fixed(value, 1) for value in growth)])
    return _markdown([*_CASE_TITLES, "Time grows", "Memory grows"], rows)

"""Compares qcc's generators with llama.cpp, ONNX Runtime's GenAI and CTranslate2.

Each run adds to a file of results, and prints all that it holds as Markdown tables."""

import argparse
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from generation import footprint, language, own, speech
from generation.common import CASES, FOLDER, LANGUAGE_MODEL

# A table's title, the row, the column, and what the cell says.
Cell = tuple[str, str, str, str]
Tables = dict[str, dict[str, dict[str, str]]]
MEGABYTE = 1e6


def _among(options: argparse.Namespace, known: dict[str, object]) -> list[str]:
    return [name for name in options.contenders if name in known]


def _on(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def speed(options: argparse.Namespace) -> Iterator[Cell]:
    for threads, weights in itertools.product(options.threads, options.weights):
        names = _among(options, {**language.CONTENDERS})
        entrants = {name: language.contender(name, weights, threads) for name in names}
        bandwidth = language.bandwidth(threads)
        shares = "Share of memory bandwidth in generating"
        yield shares, f"all of it, {_on(threads)}", "GB/s", f"{bandwidth / 1e9:.1f}"
        for case in (case for case in CASES if str(case) in options.cases):
            for name, rate in language.speeds(entrants, case, options.rounds):
                row = f"{weights}, {_on(threads)}: {name}"
                yield "Tokens a second", row, str(case), f"{rate:,.0f}"
                if case.generates:
                    read = entrants[name].path.stat().st_size + language.cache_bytes(case)
                    yield shares, row, str(case), f"{rate * read / bandwidth:.0%}"


def accuracy(options: argparse.Namespace) -> Iterator[Cell]:
    for weights, name in itertools.product(
        options.weights, _among(options, {**language.CONTENDERS})
    ):
        entrant, row = language.contender(name, weights, 1), f"{weights}: {name}"
        yield "Accuracy", row, "KL divergence", f"{language.divergence(entrant):.4f}"
        yield "Accuracy", row, "MB", f"{entrant.path.stat().st_size / MEGABYTE:.1f}"


def whisper(options: argparse.Namespace) -> Iterator[Cell]:
    for threads in options.threads:
        names = _among(options, {**speech.CONTENDERS})
        for name, seconds, agrees in speech.measure(names, threads, options.rounds):
            yield "Whisper", name, f"Seconds, {_on(threads)}", f"{seconds:.2f}"
            yield "Whisper", name, "Float's words", "yes" if agrees else "no"


def start(options: argparse.Namespace) -> Iterator[Cell]:
    for weights in options.weights:
        path = own.saved(LANGUAGE_MODEL, weights)
        seconds, peak = footprint.start(path, options.rounds)
        yield "A saved generator", weights, "Seconds to the first token", f"{seconds:.2f}"
        yield "A saved generator", weights, "File, MB", f"{path.stat().st_size / MEGABYTE:.0f}"
        yield "A saved generator", weights, "Peak, MB", f"{peak / MEGABYTE:.0f}"


def convert(options: argparse.Namespace) -> Iterator[Cell]:
    for column, size in zip(("Checkpoint, MB", "Peak, MB"), footprint.conversion(), strict=True):
        yield "Converting a billion parameters", "int8", column, f"{size / MEGABYTE:,.0f}"


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[Cell]]] = {
    part.__name__: part for part in (speed, accuracy, whisper, start, convert)
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tools/dev bench-generate", description=__doc__)
    lists = {
        "parts": list(PARTS),
        "contenders": list({**language.CONTENDERS, **speech.CONTENDERS}),
        "weights": ["int8", "int4"],
        "cases": list(map(str, CASES)),
    }
    add = parser.add_argument
    for name, known in lists.items():
        add(f"--{name}", nargs="*", choices=known, default=known, help="default: all")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=int, choices=range(1, 100), default=3, metavar="N", help="default: 3")
    add("--reconvert", action="store_true", help="make qcc's files again, after quantizing changed")
    add("--results", type=Path, default=FOLDER / "results.json", help="a file to add to")
    return parser


def _markdown(title: str, rows: dict[str, dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [
        [name, *(row.get(column, "") for column in columns)] for name, row in sorted(rows.items())
    ]
    return "\n".join([f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines)])


def main() -> None:
    options = _parser().parse_args()
    for path in FOLDER.glob("*.qgen") if options.reconvert else ():
        path.unlink()
    tables: Tables = json.loads(options.results.read_text()) if options.results.exists() else {}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        for title, row, column, text in PARTS[part](options):
            print(f"{title}, {row}, {column}: {text}", file=sys.stderr, flush=True)
            tables.setdefault(title, {}).setdefault(row, {})[column] = text
            options.results.write_text(json.dumps(tables, indent=1))
    print("\n\n".join(itertools.starmap(_markdown, tables.items())))


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"bench-generate: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

"""Runs qcc and its peers on the same work, and prints Markdown tables."""

import argparse
import os
import shutil
import sys
from pathlib import Path

import cache
import cpu
import environment
import page
import plan
import results
import topics
from catalog import MODELS, Model
from contender import PEERS
from race import FEWEST_ROUNDS, Budget

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, found '{text}'")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def one_of(name: str, known: list[str]) -> str:
    if name not in known:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(known)}; found '{name}'")
    return name


def model(name: str) -> Model:
    return MODELS[one_of(name, list(MODELS))]


def peers(text: str) -> list[str]:
    return [] if text == "none" else [one_of(name, PEERS) for name in text.split(",")]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench", description=__doc__, epilog=f"Models are kept in {cache.FOLDER}."
    )
    names = f"one of {', '.join(MODELS)}; default: each part's own"
    parser.add_argument("models", nargs="*", type=model, metavar="MODEL", help=names)

    add = parser.add_argument_group("what to measure").add_argument
    for name, part in plan.PARTS.items():
        add(f"--{name}", action="store_true", help=part.help)
    add("--all", action="store_true", help="all of these")
    add("--prepare", action="store_true", help="only make the files that these need")
    add("--show", action="store_true", help="measure nothing, and print all the results so far")

    add = parser.add_argument_group("how").add_argument
    add("--peers", type=peers, default=PEERS, metavar="P,...", help=f"{','.join(PEERS)}, or none")
    add("--batch", type=counts, default=[], metavar="N,...", help="default: 1; 32 for --padded")
    add("--length", type=counts, default=[], metavar="N,...", help="tokens; default: 128")
    threads = "default: 2; 1,2 for --speed and --padded"
    add("--threads", type=counts, default=[], metavar="N,...", help=threads)
    limit = f"to time a case, if {FEWEST_ROUNDS} rounds fit; default: 6"
    add("--seconds", type=count, default=6, metavar="N", help=limit)
    add("--rounds", type=count, default=0, metavar="N", help="exactly this many, instead")

    add = parser.add_argument_group("where").add_argument
    add("--results", type=Path, default=cache.FOLDER / "results.json", help="a file to add to")
    folder = "write all the results into the manual"
    add("--docs", type=Path, nargs="?", const=ROOT / "docs", metavar="FOLDER", help=folder)
    add("--build", type=Path, default=ROOT / "build", help="qcc's build folder")
    add("--python", help="an interpreter that has the packages; default: install them from PyPI")
    add("--prepared", action="store_true", help=argparse.SUPPRESS)
    return parser


def restart_with_packages(options: argparse.Namespace, models: list[Model]) -> None:
    package = options.build.resolve() / "python"
    if not (package / "qcc" / "_native.abi3.so").exists():
        raise ValueError(f"{options.build} has no Python package: run tools/dev bench")
    if options.python and not shutil.which(options.python):
        raise ValueError(f"{options.python} is not a program")
    python = options.python or environment.prepare(models, options.peers)
    os.environ["PYTHONPATH"] = str(package)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's threads would compete with those timed.
    os.execvp(python, [python, HERE, "--prepared", *sys.argv[1:]])


def run(options: argparse.Namespace, cases: list[results.Case], kept: results.Results) -> bool:
    if kept.cpu != cpu.this():
        other = f"{kept.cpu.name} with {kept.cpu.kind}"
        raise ValueError(f"{options.results} is from another CPU, {other}: name a new --results")
    if not options.prepared:
        restart_with_packages(options, [MODELS[case.model] for case in cases])

    import measure  # Their imports exist only in the prepared interpreter.
    import runner

    bench = measure.Bench(options.peers, Budget(options.seconds, options.rounds))
    if options.prepare:
        return runner.prepare(bench, cases)
    return runner.measure(bench, cases, kept, options.results)


def main() -> int:
    options = make_parser().parse_intermixed_args()
    parts = [part for part in plan.PARTS if options.all or getattr(options, part)]
    sizes = plan.Sizes(options.batch, options.length, options.threads)
    cases = plan.cases(parts, options.models, sizes)

    kept = results.load(options.results)
    complete = options.show or run(options, cases, kept)
    if options.docs:
        page.write(kept, options.docs)
    if not options.show:
        kept.records = {case: kept.records[case] for case in cases if case in kept.records}
    if len({record.build for record in kept.records.values()}) > 1:
        print("bench: warning: these results come from several builds of qcc", file=sys.stderr)
    if not options.prepare:
        print("\n\n".join(f"### {name}\n\n{text}" for name, text in topics.blocks(kept).items()))
    return 0 if complete else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ValueError, OSError) as error:
        sys.exit(f"bench: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

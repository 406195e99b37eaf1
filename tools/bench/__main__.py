"""Runs qcc and ONNX Runtime on the same work, and prints a Markdown table."""

import argparse
import faulthandler
import os
import shutil
import sys
from pathlib import Path

import cache
import environment
from catalog import MODELS, Model

HERE = Path(__file__).resolve().parent


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, found '{text}'")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def model(name: str) -> Model:
    if name not in MODELS:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(MODELS)}; found '{name}'")
    return MODELS[name]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench", description=__doc__, epilog=f"Models are kept in {cache.FOLDER}."
    )
    add = parser.add_argument
    add("models", nargs="*", type=model, metavar="MODEL", help=f"of {', '.join(MODELS)}")
    add("--batch", type=counts, default=[], metavar="N,...", help="default: 1, and 128 for mlp")
    add("--length", type=counts, default=[128], metavar="N,...", help="tokens; default: 128")
    add("--threads", type=counts, default=[1, 2], metavar="N,...", help="default: 1,2")
    add("--rounds", type=count, default=9, metavar="N", help="turns for each side; default: 9")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--float", action="store_true", help="time float against float, not int8 against int8")
    mode("--accuracy", action="store_true", help="measure accuracy and memory, not time")
    add("--build", type=Path, default=HERE.parents[1] / "build", help="qcc's build folder")
    add("--python", help="an interpreter that has the packages; default: install them from PyPI")
    add("--prepared", action="store_true", help=argparse.SUPPRESS)

    options = parser.parse_intermixed_args()
    if not (options.build / "lib" / "libqcc.so").exists():
        parser.error(f"{options.build} has no lib/libqcc.so: run tools/dev build")
    if options.python and not shutil.which(options.python):
        parser.error(f"{options.python} is not a program")
    return options


def main() -> int:
    options = parse_arguments()
    models = options.models or [
        model for model in MODELS.values() if model.timed_by_default or options.accuracy
    ]
    if not options.prepared:
        python = options.python or environment.prepare(models)
        # NumPy's own threads would compete with those being timed.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        os.execvp(python, [python, HERE, "--prepared", *sys.argv[1:]])

    import report  # Its imports exist only in the prepared interpreter.

    faulthandler.enable()  # Both sides run in this process: if one crashes, say which.
    return 0 if report.run(models, options) else 1


if __name__ == "__main__":
    sys.exit(main())

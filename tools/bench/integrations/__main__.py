"""Measures qcc inside other libraries, and prints tables in Markdown."""

import argparse
import importlib

PARTS = ["provider", "ocr", "sentences"]


def main() -> None:
    parser = argparse.ArgumentParser("tools/dev bench-integrations", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7, help="in which the contenders take turns")
    arguments = parser.parse_args()
    for part in arguments.parts:
        importlib.import_module(f"integrations.{part}").report(arguments.threads, arguments.rounds)


main()

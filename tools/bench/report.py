"""Prints the results as Markdown, a row at a time."""

import functools
import platform
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

import accuracy
import cache
import peer_ort
import speed
from catalog import Model
from contenders import Qcc
from model_files import qcc_file

NAME_WIDTH = 13


def _cpu_name() -> str:
    match = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def _print_row(columns: list[str], cells: list[str]) -> None:
    numbers = [cell.rjust(len(column)) for column, cell in zip(columns, cells, strict=True)][1:]
    print(f"| {' | '.join([cells[0].ljust(NAME_WIDTH), *numbers])} |", flush=True)


def _print_table(
    columns: list[str], models: list[Model], rows: Callable[[Model], Iterable[list[str]]]
) -> bool:
    """Returns whether every model ran."""
    _print_row(columns, columns)
    _print_row(columns, ["-" * NAME_WIDTH] + [":".rjust(len(name), "-") for name in columns[1:]])
    complete = True
    for model in models:
        try:
            for cells in rows(model):
                _print_row(columns, cells)
        except RuntimeError as error:
            _print_row(columns, [model.name, "failed"] + [""] * (len(columns) - 2))
            print(f"{model.name}: {error}", file=sys.stderr)
            complete = False
    return complete


def run(models: list[Model], options: Namespace) -> bool:
    """Returns whether every model ran."""
    for model in models:
        qcc_file(model)
        (peer_ort.float_file if options.float else peer_ort.int8_file)(model)

    qcc = Qcc(options.build)
    subject = "Accuracy" if options.accuracy else "Float speed" if options.float else "int8 speed"
    print(
        f"{subject} of qcc {qcc.library.version} and {peer_ort.NAME} {peer_ort.VERSION} (ORT), "
        f"on {_cpu_name()}.\n"
    )
    if options.accuracy:
        complete = _print_table(accuracy.COLUMNS, models, functools.partial(accuracy.rows, qcc))
    else:
        plan = speed.Plan(
            not options.float, options.batch, options.length, options.threads, options.rounds
        )
        complete = _print_table(speed.COLUMNS, models, lambda model: speed.rows(qcc, model, plan))
    print(f"\n{accuracy.LEGEND if options.accuracy else speed.LEGEND}\n")
    for model in models:
        for note in cache.notes(model):
            print(f"- {model.name}: {note}.")
    return complete

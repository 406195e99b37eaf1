"""Checks that the GPU gives the CPU's bits, and times qcc beside PyTorch."""

import argparse
import fnmatch
import os
import sys
import tempfile
import time
from pathlib import Path

from gpu import graphs, workers
from gpu.case import Case
from gpu.device import DEVICES
from gpu.job import Job, Outcome
from gpu.quick_cases import quick_cases
from gpu.table import table
from gpu.timed_cases import timed_cases

CORES = min(len(os.sched_getaffinity(0)), 16)
PROBLEMS_SHOWN = 2


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, found '{text}'")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python FOLDER", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help="names, with shell wildcards, or 'timed' or 'quick'; default: all")
    add("--device", choices=DEVICES, default="cuda", help="'cpu' tries these scripts with no GPU")
    add("--level", help="only this one, such as sm_80, or 'default'")
    add("--profile", action="store_true", help="also list the kernels of the timed cases")
    add("--work", type=Path, metavar="DIR", help="keep and reuse the models and the CPU's outputs")
    add("--batch", type=_positive, default=32, help="the larger batch that is timed")
    add("--rounds", type=_positive, default=7, help="how many turns each side is timed for")
    add("--processes", type=_positive, default=max(1, CORES * 3 // 4))
    add("--timeout", type=_positive, default=90, help="seconds after which a case is given up")
    return parser


def _chosen(patterns: list[str], batch: int, parser: argparse.ArgumentParser) -> list[Case]:
    def matches(case: Case, pattern: str) -> bool:
        group = "timed" if case.peers else "quick"
        return pattern == group or fnmatch.fnmatchcase(case.name, pattern)

    cases = [*timed_cases(batch), *quick_cases()]
    for pattern in patterns:
        if not any(matches(case, pattern) for case in cases):
            names = ", ".join(case.name for case in cases)
            parser.error(f"expected one of {names}; found '{pattern}'")
    return [case for case in cases if not patterns or any(matches(case, p) for p in patterns)]


def _jobs(cases: list[Case], arguments: argparse.Namespace, work: Path) -> list[Job]:
    device = DEVICES[arguments.device]
    if arguments.level:
        plan = [(case, None if arguments.level == "default" else arguments.level) for case in cases]
    else:
        plan = [(case, None) for case in cases]
        plan += [(case, device.old_level) for case in cases if not case.peers]
    return [
        Job(
            case,
            level,
            device,
            work,
            max(1, CORES // 2) if case.peers else 1,
            arguments.rounds,
            arguments.profile,
        )
        for case, level in plan
    ]


def _show(case: Case, outcome: Outcome) -> None:
    lines = outcome.problems[:PROBLEMS_SHOWN] + ([outcome.error] if outcome.error else [])
    if case.peers and outcome.stages:
        lines.append(", ".join(f"{stage} {time:.1f} s" for stage, time in outcome.stages.items()))
    for line in lines:
        print(f"{case.name}, {outcome.level}: {line}", file=sys.stderr, flush=True)
    for profile in outcome.profiles:
        print(profile, end="\n\n", flush=True)


def main() -> None:
    start = time.monotonic()
    parser = _parser()
    arguments = parser.parse_intermixed_args()
    cases = _chosen(arguments.cases, arguments.batch, parser)
    outcomes = {}
    with tempfile.TemporaryDirectory() as temporary:
        version = f"{graphs.fingerprint(graphs.GRAPHS.iterdir())}-{arguments.batch}"
        work = (arguments.work or Path(temporary)) / version
        work.mkdir(parents=True, exist_ok=True)
        jobs = _jobs(cases, arguments, work)
        for index, outcome in workers.run(jobs, arguments.processes, arguments.timeout):
            outcomes[index] = outcome
            _show(jobs[index].case, outcome)

    by_case: dict[str, list[Outcome]] = {}
    for index, job in enumerate(jobs):
        by_case.setdefault(job.case.name, []).append(outcomes[index])
    failed = sum(any(o.error or o.problems for o in levels) for levels in by_case.values())
    print(f"\n{table(by_case)}\n")
    print(
        f"{len(cases) - failed} of {len(cases)} cases passed, in {time.monotonic() - start:.0f} s."
    )
    sys.exit(1 if failed else 0)

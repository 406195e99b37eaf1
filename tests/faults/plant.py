"""Plants faults one at a time in a copy of the source, and reports which test catches each."""

import argparse
import sys
from collections import Counter

from faults import ROOT, Fault, read_faults
from workbench import BuildError, Workbench


def first_failure(bench: Workbench, fault: Fault) -> tuple[str, str] | None:
    with bench.holding(fault.file, fault.planted_in((bench.folder / fault.file).read_text())):
        for test in fault.catchers(bench.folder):
            if failure := bench.failure_of(test):
                return test, failure
    return None


def judge(bench: Workbench, fault: Fault, sound_tests: set[str]) -> tuple[str, str]:
    """The verdict and its reason. `sound_tests` are those seen to pass with no fault planted."""
    try:
        caught = first_failure(bench, fault)
        if not caught:
            return "survived", fault.effect
        test, failure = caught
        if test not in sound_tests and bench.failure_of(test):
            return "error", f"{test} fails without the fault too"
    except (BuildError, OSError, ValueError) as error:
        return "error", str(error)
    sound_tests.add(test)
    return "caught", f"{test}: {failure}"


def main() -> int:
    parser = argparse.ArgumentParser("tools/dev faults", description=__doc__)
    parser.add_argument("names", nargs="*", help="such as cse, tiles/xor or tiles; default: all")
    names = parser.parse_args().names
    faults = read_faults()
    named = {name: [f for f in faults if name in (f.name, f.name.split("/")[0])] for name in names}
    for name, found in named.items():
        if not found:
            parser.error(f"no fault is named '{name}'; see tests/faults/*.toml")
    if names:
        faults = [f for f in faults if any(f in found for found in named.values())]

    try:
        bench = Workbench(ROOT, ROOT / "build" / "faults")
    except BuildError as error:
        sys.exit(f"{parser.prog}: error: {error}")
    sound_tests: set[str] = set()
    verdicts = Counter({"caught": 0})
    for fault in faults:
        verdict, reason = judge(bench, fault, sound_tests)
        verdicts[verdict] += 1
        print(f"{verdict:8} {fault.name:27} {reason}", flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items()))
    return 0 if verdicts["caught"] == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())

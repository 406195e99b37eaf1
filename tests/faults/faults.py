"""The tables of faults, and which tests are likely to catch each."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# By the folder of the faulty file: patterns under tests/. A random search catches by luck, so
# none is listed.
KERNEL_TESTS = ["codegen/kernel_test.c", "codegen/matmul_test.c", "codegen/state_test.c"]
TILE_TESTS = ["codegen/linear_test.c", "codegen/window_test.c"]
NEARBY_TESTS = {
    "passes/optimize": ["passes/optimize/*"],
    "passes/refine": ["passes/refine/*"],
    "passes/quantize": ["passes/quantize/*", "passes/static/*"],
    "passes/self_quantizing": ["passes/self_quantizing/*", "tools/libqcc/device_test.c"],
    "passes/partition": ["passes/partition/*", "tools/libqcc/host_test.c"],
    "passes/skip": ["passes/skip/*"],
    "passes/lower": ["passes/lower/*", *KERNEL_TESTS],
    "codegen/cpu/tiles": TILE_TESTS,
    "codegen/cpu": KERNEL_TESTS,
    "codegen/formula": KERNEL_TESTS,
    "codegen/cuda": ["gpu/tiles_test.c"],
    "runtime/cuda": ["gpu/runtime_test.c"],
    "runtime/drivers": [*KERNEL_TESTS, *TILE_TESTS],
    "runtime/pack": TILE_TESTS,
}


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    old: str
    new: str
    effect: str
    tests: Sequence[str] = ()  # Patterns to try in place of NEARBY_TESTS.

    def planted_in(self, source: str) -> str:
        count = source.count(self.old)
        if count != 1:
            raise ValueError(f"expected {self.old!r} once in {self.file}, found it {count} times")
        return source.replace(self.old, self.new)

    def catchers(self, root: Path) -> list[str]:
        """The tests to try, as paths under tests/. Those named like the fault come first."""
        nearby = (tests for folder, tests in NEARBY_TESTS.items() if self.file.startswith(folder))
        patterns = self.tests or next(nearby, [])
        found = [test for pattern in patterns for test in find_tests(root / "tests", pattern)]
        return sorted(found, key=lambda test: -len(words_of(Path(test).stem) & words_of(self.name)))


def words_of(name: str) -> set[str]:
    return set(re.split("[-_/]", name))


def find_tests(tests: Path, pattern: str) -> list[str]:
    """Python tests are last, being the slowest."""
    kinds = ["*.qir", "*.test", "*_test.c", "test_*.py"]
    paths = sorted(tests.glob(pattern))
    return [str(path.relative_to(tests)) for kind in kinds for path in paths if path.match(kind)]


def read_faults() -> list[Fault]:
    tables = [tomllib.loads(path.read_text()) for path in sorted(HERE.glob("*.toml"))]
    return [Fault(name, **fields) for table in tables for name, fields in table.items()]

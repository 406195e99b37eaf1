"""A copy of the source that can be edited, built and tested."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

SECONDS_TO_HANG = 900


class BuildError(Exception):
    pass


def files_under(root: Path) -> set[Path]:
    """Relative paths, without build folders and the top level's dot files."""
    tops = [top for top in root.iterdir() if not top.name.startswith((".", "build"))]
    paths = [path for top in tops for path in [top, *top.rglob("*")]]
    return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}


def mirror(source: Path, target: Path) -> None:
    """Writes only the files that differ, so that only they are rebuilt."""
    target.mkdir(parents=True, exist_ok=True)
    wanted, found = files_under(source), files_under(target)
    for path in found - wanted:
        (target / path).unlink()
    for path in wanted:
        if path not in found or (source / path).read_bytes() != (target / path).read_bytes():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / path, target / path)


def cmake(*arguments: str | Path) -> None:
    done = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise BuildError(f"the build failed:\n{done.stdout}{done.stderr}")


class Workbench:
    def __init__(self, source: Path, folder: Path) -> None:
        self.folder, self.build = folder, folder / "build"
        self.built: set[str] = set()
        mirror(source, folder)
        launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={shutil.which('ccache') or ''}"
        cmake("-G", "Ninja", "-S", folder, "-B", self.build, launcher)
        lit = re.search("^QCC_LIT:.*?=(.*)", (self.build / "CMakeCache.txt").read_text(), re.M)
        self.lit = lit[1] if lit else "lit"

    @contextmanager
    def holding(self, file: str, text: str) -> Iterator[None]:
        """Gives a file other contents for a while."""
        path = self.folder / file
        original = path.read_text()
        path.write_text(text)
        self.built.clear()
        try:
            yield
        finally:
            path.write_text(original)
            self.built.clear()

    def failure_of(self, test: str) -> str | None:
        """Builds and runs a test. Says where or how it first fails; None if it passes."""
        if test.endswith("_test.c"):
            target = test.removesuffix(".c").replace("/", "_")
            self.make(target)
            return self.run([self.build / "tests" / target], r"not ok \d+ - [^:]*:[^:]*:(\w+)")
        self.make("qcc_command", "qcc-opt", "qcc_emulator")
        if test.endswith(".py"):
            pytest = [sys.executable, "-m", "pytest", "--exitfirst", f"tests/{test}"]
            return self.run(pytest, r"(?:FAILED|ERROR) \S*::(\w+)")
        return self.run([self.lit, self.build / "tests" / test], "(FAIL): ")

    def make(self, *targets: str) -> None:
        if not self.built.issuperset(targets):
            cmake("--build", self.build, "--target", *targets)
            self.built.update(targets)

    def run(self, command: Sequence[str | Path], failure: str) -> str | None:
        """Stops at the first line that matches `failure`, and returns the match's group."""
        settings = {"QCC_BIN": str(self.build / "bin"), "CK_TAP_LOG_FILE_NAME": "-"}
        with subprocess.Popen(
            ["timeout", str(SECONDS_TO_HANG), *command],  # It passes a signal on to all below it.
            cwd=self.folder,
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or []:
                    if found := re.match(failure, line):
                        return found[1]
                return f"exit status {process.returncode}" if process.wait() else None
            finally:
                process.terminate()

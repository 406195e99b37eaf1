"""Does what a page shows, block by block, as its reader would. See docs/testing.md."""

import contextlib
import re
import subprocess
from pathlib import Path

from manual import ROOT

INPUTS = Path(__file__).resolve().parent / "Inputs"

# What depends on the machine: times, and the CPU and its threads.
VARYING = re.compile(r"\b[\d.]+ (ns|us|ms|s)\b|\bfor [\w-]+, on \d+ threads?")


def steady(output):
    return VARYING.sub("*", output).splitlines()


def stripped(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip())


class Reader:
    """Files in `folder` and Python's `names` carry over from one block to the next."""

    def __init__(self, folder, environment, names):
        self.folder, self.environment, self.names = folder, environment, names

    def read(self, page):
        for block in page.blocks:
            try:
                self.follow(block)
            except Exception as error:
                error.add_note(f"in the block at {block.place}")
                raise

    def follow(self, block):
        checks = {
            "sh": self.run_script,
            "console": self.run_transcript,
            "python": self.run_python,
            "c": self.run_c,
            "qir": self.parse_qir,
            "qconfig": self.parse_qconfig,
        }
        if block.mark == "excerpt of":
            self.find_excerpt(block)
        elif block.mark != "not run":
            assert block.kind in checks, f"expected a mark, or one of the kinds {list(checks)}"
            if block.mark == "saved as":
                self.write(block.argument, block.text)
            checks[block.kind](block)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def shell(self, script, status=0):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, f"{script}\nexited with {done.returncode}:\n{done.stdout}"
        return done.stdout

    def run_script(self, block):
        self.shell(block.text)

    def run_transcript(self, block):
        before, *steps = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.text, flags=re.MULTILINE)
        assert steps and not before, "expected a command after '$ ' on the first line"
        for command, shown in zip(steps[::2], steps[1::2], strict=True):
            printed = self.shell(command, status=1 if "error:" in shown else 0)
            assert steady(printed) == steady(shown), f"{command}\nprinted:\n{printed}"

    def run_python(self, block):
        # The blank lines make a traceback point into the page.
        code = compile("\n" * (block.line - 1) + block.text, block.page, "exec")
        with contextlib.chdir(self.folder):
            exec(code, self.names)

    def run_c(self, block):
        frame = (INPUTS / "frame.c").read_text().replace("/* STATEMENTS */", block.text)
        self.write("block.c", block.text if "int main(" in block.text else frame)
        self.shell("cc -Werror block.c $(pkg-config --cflags --libs qcc) -o block\n./block")

    def parse_qir(self, block):
        text = block.text
        if not re.search(r"^module ", text, re.MULTILINE):
            slot = "// MEMBERS" if text.startswith(("method ", "attr ")) else "// NODES"
            text = (INPUTS / "frame.qir").read_text().replace(slot, text)
        self.write("block.qir", text)
        self.shell("qcc-opt block.qir --elide")

    def parse_qconfig(self, block):
        self.write("block.qconfig", block.text)
        self.shell("qcc --qconfig=block.qconfig --version")  # The file is read with its option.

    def find_excerpt(self, block):
        """Indentation and blank lines may differ, and a line of '...' stands for any others."""
        rest = stripped((ROOT / block.argument).read_text())
        for part in stripped(block.text).split("\n..."):
            _, found, rest = rest.partition(part)
            assert found, f"{block.argument} lacks:{part}"

"""NVIDIA's assembler, which needs no GPU."""

import re
import shutil
import subprocess

import pytest

needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")


def write_kernels(qcc, model, level, *options):
    """Returns the file, and each kernel's text by its name."""
    path = qcc.folder / f"{level}.ptx"
    qcc.command(model, f"--cpu={level}", "-o", path, *options)
    parts = re.split(r"\.entry (\w+)", path.read_text())
    return path, dict(zip(parts[1::2], parts[2::2], strict=True))


def assemble(path):
    """Returns the bytes that each kernel keeps on its stack, as it does what it spills."""
    command = ["ptxas", "--verbose", "--warning-as-error", f"--gpu-name={path.stem}", path]
    done = subprocess.run(
        [*command, "-o", path.with_suffix(".cubin")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    frames = re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame", done.stderr)
    return {name: int(size) for name, size in frames}

"""Installing the package with pip, into new environments outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]

# Unoptimized, since there are two builds to wait for.
ENVIRONMENT = {**os.environ, "PYTHONPATH": "", "SKBUILD_CMAKE_BUILD_TYPE": "None"}

EXAMPLE = """
import numpy as np
import qcc

pixels = np.load("digits-test.npz")["pixels"]
print(qcc.compile("digits.qir", calibrate=pixels)(pixels[:5]).argmax(axis=1))
"""


def run(*command, cwd=None, status=0, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=1200
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def pip(*arguments, **options):
    return run(sys.executable, "-m", "pip", *arguments, **options)


def install(requirement, folder):
    """Returns the new environment's programs."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip("--python", folder / "bin" / "python", "install", "--no-compile", requirement)
    return folder / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they stand, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns("__pycache__")
    for member in ROOT.iterdir():
        if not member.name.startswith((".", "build")):
            if member.is_dir():
                shutil.copytree(member, folder / member.name, ignore=ignored)
            else:
                shutil.copy(member, folder)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Sources"]):
        run("git", *identity, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-deps", "--wheel-dir", folder, repository)
    [wheel] = folder.glob("qcc-*-cp311-abi3-*.whl")
    return install(wheel, folder / "environment")


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    return install(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("git"))


@pytest.mark.parametrize("route", ["from_wheel", "from_git"])
def test_the_package_and_the_command_run(route, request, examples, digits, tmp_path):
    programs = request.getfixturevalue(route)
    copies = shutil.copytree(examples, tmp_path / "examples")
    assert str(digits.labels[:5]) in run(programs / "python", "-c", EXAMPLE, cwd=copies)
    assert "3 of 3 layers" in run(programs / "qcc", "digits.qir", "-O2", cwd=copies)
    assert "absent.qir" in run(programs / "qcc", "absent.qir", cwd=copies, status=1)

    [packages] = programs.parent.glob("lib/python*/site-packages")
    assert {path.name.split("-")[0] for path in packages.glob("*.dist-info")} == {"numpy", "qcc"}
    assert (packages / "qcc" / "py.typed").exists()
    assert "[torch_dynamo_backends]" in next(packages.glob("qcc-*/entry_points.txt")).read_text()


def test_without_llvm_importing_names_the_package(from_wheel, tmp_path):
    [package] = from_wheel.parent.glob("lib/python*/site-packages/qcc")
    library = shutil.copytree(package, tmp_path / "qcc") / "lib" / "libqcc.so.0"
    # As if it had been built where there is an LLVM that this machine lacks.
    library.write_bytes(re.sub(rb"(libLLVM\D+)\d\d", rb"\g<1>99", library.read_bytes()))
    for command in ([from_wheel / "python", "-c", "import qcc"], [from_wheel / "qcc", "--version"]):
        assert "apt-get install libllvm99" in run(*command, status=1, PYTHONPATH=str(tmp_path))


def test_without_llvm_building_names_the_package(repository, tmp_path):
    absent = "--config-settings=cmake.define.QCC_LLVM_CONFIG=/bin/false"
    shown = pip("wheel", "--no-deps", "--wheel-dir", tmp_path, absent, repository, status=1)
    assert "llvm-19-dev" in shown

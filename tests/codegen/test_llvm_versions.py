"""CMake takes only those versions of LLVM with which qcc is known to work."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def configure(folder, version):
    """Against a mock of that LLVM, with empty files for its header and library."""
    home = folder / f"llvm-{version}"
    (home / "llvm-c").mkdir(parents=True)
    (home / "llvm-c" / "Core.h").touch()
    (home / f"libLLVM-{version.split('.')[0]}.so").touch()
    config = home / "llvm-config"
    config.write_text(f"#!/bin/sh\necho {version}\necho {home}\necho {home}\n")
    config.chmod(0o700)
    options = [f"-DQCC_LLVM_CONFIG={config}", "-DQCC_BUILD_TESTS=OFF", "-GNinja"]
    command = ["cmake", "-S", ROOT, "-B", folder / "build", *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("version", ["18.1.8", "23.0.0git"])
def test_an_unknown_version_is_refused(tmp_path, version):
    done = configure(tmp_path, version)
    assert done.returncode != 0
    assert f"LLVM 19, 20, 21, 22, but found {version}" in " ".join(done.stderr.split())


def test_the_library_follows_the_headers(tmp_path):
    for version in ["19.1.7", "22.1.0"]:
        assert configure(tmp_path, version).returncode == 0
        cache = (tmp_path / "build" / "CMakeCache.txt").read_text()
        assert f"QCC_LLVM_LIBRARY:FILEPATH={tmp_path}/llvm-{version}/" in cache

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from manual import ROOT


@pytest.fixture(scope="session")
def programs():
    return Path(os.environ.get("QCC_BIN", ROOT / "build" / "bin")).resolve()


@pytest.fixture(scope="session")
def environment(programs, tmp_path_factory):
    """That of a user who has installed qcc in ~/.local, as docs/embedding.md shows."""
    home = tmp_path_factory.mktemp("home")
    install = ["cmake", "--install", programs.parent, "--prefix", home / ".local"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    libraries = next(home.rglob("libqcc.so")).parent
    return os.environ | {
        "HOME": str(home),
        "PATH": f"{home}/.local/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
        "PIP_NO_INDEX": "1",
    }


@pytest.fixture
def folder(examples, programs, tmp_path):
    """It passes for the top of a built checkout, and for the folder of examples too."""
    shutil.copytree(examples, tmp_path / "docs" / "examples")
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "bin").symlink_to(programs)
    return tmp_path

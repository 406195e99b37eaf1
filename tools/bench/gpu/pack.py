"""Fills a folder with all that the cases need, apart from Python, PyTorch and the driver."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from gpu import graphs
from gpu.quick_cases import quick_cases
from gpu.timed_cases import timed_cases

# Every system has these, and they must match its loader and its driver.
_SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s))\.so")
_MAIN = "from gpu.command import main\n\nmain()\n"
_PARTS = ("qcc", "gpu", "graphs", "bin", "lib", "third-party")


def _libraries(program: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    found = re.findall(r"(\S+) => (.+) \(0x", listing)
    return {name: Path(path) for name, path in found if not _SYSTEM.match(name)}


def _copy_binary(source: Path, target: Path, search: str) -> None:
    target.parent.mkdir(exist_ok=True)
    shutil.copy(source, target)
    subprocess.run(["patchelf", "--set-rpath", search, target], check=True)


def _copy_qcc(build: Path, kit: Path) -> None:
    package, command = build / "python/qcc", build / "bin/qcc"
    shutil.copytree(package, kit / "qcc", ignore=shutil.ignore_patterns("bin", "__pycache__"))
    search = "$ORIGIN/../lib:$ORIGIN/../third-party"
    _copy_binary(package / "_native.abi3.so", kit / "qcc/_native.abi3.so", search)
    _copy_binary(command, kit / "bin/qcc", search)
    for name, path in _libraries(command).items():
        folder = "lib" if name.startswith("libqcc") else "third-party"
        _copy_binary(path, kit / folder / name, search)


def _exported(build: Path) -> Path:
    """The graphs, which stay in the build folder until a case or the front end changes."""
    front_end = (build / "python/qcc/torch").resolve().rglob("*.py")
    folder = build / "gpu-graphs" / graphs.fingerprint(front_end)
    folder.mkdir(parents=True, exist_ok=True)
    for case in (*timed_cases(1), *quick_cases()):
        if not case.qir and not (folder / f"{case.name}.qir").exists():
            print(f"Exporting {case.name}", file=sys.stderr)
            graphs.export(case, folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser("tools/dev gpu-kit", description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("kit", type=Path)
    arguments = parser.parse_args()
    build, kit = arguments.build, arguments.kit
    entry = kit / "__main__.py"
    is_kit = entry.is_file() and entry.read_text() == _MAIN
    if kit.exists() and not is_kit and (not kit.is_dir() or any(kit.iterdir())):
        parser.error(f"expected a new or empty folder, or an earlier kit, found {kit}")

    kit.mkdir(parents=True, exist_ok=True)
    entry.write_text(_MAIN)
    for part in _PARTS:
        shutil.rmtree(kit / part, ignore_errors=True)
    _copy_qcc(build, kit)
    shutil.copytree(graphs.PACKAGE, kit / "gpu", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(_exported(build), kit / "graphs")
    print(f"Copy {kit} to a machine with a GPU and PyTorch, and run: python {kit.name}")


if __name__ == "__main__":
    main()

"""Copies into a wheel the licence of each library that it carries, from that library's package."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LIBSTDCXX = "libstdcxx-devel_linux-64"

# These are linked into libqcc. The shared libraries are found by looking in the wheel.
STATIC_FROM_CONDA = ["llvmdev", LIBSTDCXX]
STATIC_FROM_DEBIAN = {"libnanopb-dev": "Zlib", "libstb-dev": "MIT OR Unlicense"}

# Texts that a package installs but does not list as its licence, relative to the toolchain.
FURTHER_TEXTS = {
    "libjpeg-turbo": ["share/doc/libjpeg-turbo/README.ijg"],
    LIBSTDCXX: [
        "/usr/share/common-licenses/GPL-3",
        "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION",
    ],
}

PREFACE = """\
This wheel carries the libraries below, built from the sources of the packages named.
The folder of each has its licence.
Those in qcc.libs/ are shared libraries, which you may replace with builds of your own.
This software is based in part on the work of the Independent JPEG Group.
"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    home: str
    texts: tuple[Path, ...]
    files: tuple[str, ...] = ()  # What it installs.


def read_conda_package(record: Path, toolchain: Path) -> Package:
    facts = json.loads(record.read_text())
    info = Path(facts["extracted_package_dir"], "info")
    about = json.loads((info / "about.json").read_text())
    texts = sorted(filter(Path.is_file, info.glob("licenses/**/*")))
    texts += [toolchain / path for path in FURTHER_TEXTS.get(facts["name"], [])]
    return Package(
        name=facts["name"],
        version=f"{facts['version']} (conda-forge's build {facts['build']})",
        licence=facts["license"],
        home=about.get("home", ""),
        texts=tuple(texts),
        files=tuple(facts["files"]),
    )


def read_debian_package(name: str, licence: str) -> Package:
    query = ["dpkg-query", "--show", "--showformat=${Version}\n${Homepage}", name]
    version, home = subprocess.check_output(query, text=True).split("\n")
    return Package(name, version, licence, home, (Path("/usr/share/doc", name, "copyright"),))


def owner(library: Path, packages: list[Package]) -> Package:
    original = "lib/" + re.sub(r"-[0-9a-f]{8}\.so", ".so", library.name)  # Less auditwheel's hash.
    for package in packages:
        if original in package.files:
            return package
    sys.exit(f"error: {library.name} is in the wheel, but is from no package of the toolchain")


def carried_packages(tree: Path, toolchain: Path) -> list[Package]:
    installed = [read_conda_package(r, toolchain) for r in toolchain.glob("conda-meta/*.json")]
    carried = {owner(library, installed) for library in (tree / "qcc.libs").iterdir()}
    carried |= {package for package in installed if package.name in STATIC_FROM_CONDA}
    carried |= {read_debian_package(*entry) for entry in STATIC_FROM_DEBIAN.items()}
    return sorted(carried, key=lambda package: package.name)


def write(tree: Path, toolchain: Path) -> None:
    """Fills licenses/ in the metadata of the unpacked wheel at `tree`."""
    [metadata] = tree.glob("*.dist-info")
    entries = [PREFACE]
    for package in carried_packages(tree, toolchain):
        if not package.texts:
            sys.exit(f"error: {package.name} is in the wheel, but its package has no licence text")
        folder = metadata / "licenses" / package.name
        folder.mkdir(parents=True)
        for text in package.texts:
            shutil.copyfile(text, folder / text.name)
        entries.append(f"{package.name} {package.version}\n  {package.licence}\n  {package.home}\n")
    (metadata / "licenses" / "NOTICE").write_text("\n".join(entries))

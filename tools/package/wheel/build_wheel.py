"""Builds a manylinux wheel that carries its libraries and their notices.

`tools/dev wheel` makes the toolchain of environment.yml, and runs this with its Python.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import notices

ROOT = Path(__file__).resolve().parents[3]
TOOLCHAIN = Path(sys.prefix)
COMPILER = TOOLCHAIN / "bin" / "x86_64-conda-linux-gnu-gcc"
PLATFORM = "manylinux_2_24_x86_64"  # auditwheel fails if anything in the wheel needs more.


def run(*command: str | Path, **variables: str) -> None:
    """Standard output is left to the wheel's path."""
    if subprocess.run(command, env=os.environ | variables, stdout=sys.stderr).returncode:
        sys.exit(f"error: this command failed: {' '.join(map(str, command))}")


def run_module(*command: str | Path, **variables: str) -> None:
    run(sys.executable, "-I", "-m", *command, **variables)


def copy_nanopb(prefix: Path) -> None:
    """Copies Debian's package, since naming /usr/include would bring in the system's glibc too."""
    listing = subprocess.check_output(["dpkg-query", "--listfiles", "libnanopb-dev"], text=True)
    for source in filter(Path.is_file, map(Path, listing.splitlines())):
        target = prefix / source.relative_to("/usr")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)


def compile_stb(prefix: Path) -> None:
    """Compiles Debian's header, which holds the whole decoder, for the toolchain's glibc."""
    folder = prefix / "stb"
    folder.mkdir(parents=True, exist_ok=True)
    header = shutil.copy2("/usr/include/stb/stb_image.h", folder)
    flags = ["-c", "-O2", "-fPIC", "-fvisibility=hidden", "-DSTB_IMAGE_IMPLEMENTATION", "-xc"]
    run(COMPILER, *flags, header, "-o", folder / "stb_image.o")
    run(f"{COMPILER}-ar", "rcs", folder / "libstb.a", folder / "stb_image.o")
    (folder / "stb.pc").write_text(
        "Name: stb\nDescription: stb_image\nVersion: 0\n"
        "Cflags: -I${pcfiledir}\nLibs: -L${pcfiledir} -lstb\n"
    )


def build(work: Path, ort_include: Path, folder: Path) -> Path:
    """Returns a wheel that still loads its shared libraries from the toolchain."""
    debian = work / "debian"  # What conda-forge lacks.
    copy_nanopb(debian)
    compile_stb(debian)
    [nanopb_config] = debian.rglob("nanopb-config.cmake")
    definitions = {
        "CMAKE_C_COMPILER": COMPILER,
        "QCC_LLVM_CONFIG": TOOLCHAIN / "bin" / "llvm-config",
        "QCC_ORT_INCLUDE": ort_include.absolute(),
        "QCC_STATIC_LLVM": "ON",
        "nanopb_DIR": nanopb_config.parent,
    }
    settings = [f"-Ccmake.define.{name}={value}" for name, value in definitions.items()]
    settings += [f"-Cbuild-dir={work / 'cmake'}", "--no-build-isolation", "--no-deps"]
    run_module(
        *("pip", "wheel", f"--wheel-dir={folder}", ROOT),
        *settings,
        PKG_CONFIG_LIBDIR=f"{TOOLCHAIN}/lib/pkgconfig:{debian}/stb",
        PKG_CONFIG_PATH="",
        CFLAGS="",  # The caller's might ask for this machine's CPU.
        LDFLAGS=f"-L{TOOLCHAIN}/lib -Wl,-rpath-link,{TOOLCHAIN}/lib -Wl,--as-needed",
    )
    return next(folder.glob("*.whl"))


def add_libraries(wheel: Path, folder: Path) -> Path:
    """auditwheel copies them into qcc.libs/, under names that no other package's can share."""
    run_module(
        *("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", folder, wheel),
        PATH=f"{TOOLCHAIN}/bin:{os.environ['PATH']}",
        LD_LIBRARY_PATH=f"{TOOLCHAIN}/lib",
    )
    return next(folder.glob("*.whl"))


def add_notices(wheel: Path, folder: Path) -> Path:
    run_module("wheel", "unpack", "--dest", folder, wheel)
    [tree] = folder.iterdir()
    notices.write(tree, TOOLCHAIN)
    run_module("wheel", "pack", "--dest-dir", folder, tree)
    return folder / wheel.name


def main() -> None:
    parser = argparse.ArgumentParser("tools/dev wheel", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the build for next time")
    parser.add_argument("--ort-include", type=Path, required=True, help="ONNX Runtime's headers")
    parser.add_argument("folder", type=Path, help="receives the wheel")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build(arguments.work, arguments.ort_include, Path(scratch, "built"))
        wheel = add_libraries(wheel, Path(scratch, "repaired"))
        wheel = add_notices(wheel, Path(scratch, "final"))
        print(shutil.copy(wheel, arguments.folder))


if __name__ == "__main__":
    main()

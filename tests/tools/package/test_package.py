"""What a host's build sees: the installed tree, the .deb, and qcc as a subproject."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

INPUTS = Path(__file__).resolve().parent / "Inputs"
ROOT = INPUTS.parents[3]
EXAMPLES = ROOT / "docs" / "examples"
BUILD = Path(os.environ.get("QCC_BIN", ROOT / "build" / "bin")).resolve().parent
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, cwd=None, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert done.returncode == 0, f"{command}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def float_logits(x):
    weights = safetensors.numpy.load_file(EXAMPLES / "digits.safetensors")
    for layer in ("fc1", "fc2", "fc3"):
        y = x @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        x = np.maximum(y, 0)
    return y


def assert_reads_the_stroke(output):
    stroke = np.zeros((8, 8))
    stroke[:, 3:5] = 16
    scores = [float(line.split()[1]) for line in output.splitlines()]
    np.testing.assert_allclose(scores, float_logits(stroke.ravel()), rtol=0, atol=0.25)


def check_examples(folder):
    for name in ("jit", "jit_static", "standalone"):
        assert_reads_the_stroke(run(folder / name, cwd=EXAMPLES))
    assert run(folder / "custom_op", cwd=EXAMPLES) == "0.29 0.71\n"
    data = np.load(EXAMPLES / "digits-test.npz")
    correct = np.sum(float_logits(data["pixels"]).argmax(axis=1) == data["labels"])
    assert abs(int(run(folder / "many_threads", cwd=EXAMPLES).split()[0]) - correct) <= 2


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "old")
    return (folder / "old").rename(folder / "new")


@pytest.fixture(scope="module")
def lib(prefix):
    return next(prefix.rglob("libqcc.so")).parent


@pytest.fixture
def build_with(lib, tmp_path):
    """Builds a program with the flags that pkg-config gives for a package."""

    def build(package, *command):
        flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=lib / "pkgconfig")
        run(*command, *shlex.split(flags), f"-Wl,-rpath,{lib}", "-o", tmp_path / "host")
        return tmp_path / "host"

    return build


def needed_libraries(program):
    return re.findall(r"\(NEEDED\).*\[(lib[A-Za-z]+)", run("readelf", "-d", program))


def test_the_moved_command_uses_the_moved_library(prefix, lib):
    found = re.search(r"libqcc\S* => (\S+)", run("ldd", prefix / "bin" / "qcc"))[1]
    assert Path(found).resolve().parent == lib
    model = prefix / "share" / "doc" / "qcc" / "examples" / "digits.qir"
    assert "3 of 3 layers" in run(prefix / "bin" / "qcc", model)


def global_symbols(library):
    table = "--dynamic" if library.suffix == ".so" else "--extern-only"
    return set(run("nm", table, "--defined-only", "--format=just-symbols", library).split())


@pytest.mark.parametrize("name", ["libqcc.so", "libqcc.a"])
def test_a_library_exports_what_the_header_declares(prefix, lib, name):
    header = (prefix / "include" / "qcc.h").read_text()
    assert global_symbols(lib / name) == set(re.findall(r"^QCC_API .*?(qcc_\w+)\(", header, re.M))


def test_cmake_finds_the_package(prefix, tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    run("cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    check_examples(tmp_path)
    assert "libqcc" in needed_libraries(tmp_path / "jit")
    assert "libqcc" not in needed_libraries(tmp_path / "jit_static")


@pytest.mark.parametrize("package", ["qcc", "qcc-static"])
def test_pkg_config_finds_the_package(build_with, package):
    host = build_with(package, "cc", "-std=c99", *STRICT, EXAMPLES / "jit.c")
    assert_reads_the_stroke(run(host, cwd=EXAMPLES))
    assert ("libqcc" in needed_libraries(host)) == (package == "qcc")


@pytest.fixture
def digits_object(prefix, tmp_path):
    """The compiler's arguments for the standalone example, without the runtime."""
    run(prefix / "bin" / "qcc", EXAMPLES / "digits.qir", "-o", tmp_path / "digits.o")
    return [f"-I{tmp_path}", EXAMPLES / "standalone.c", tmp_path / "digits.o"]


def test_an_object_needs_only_the_runtime(build_with, lib, digits_object):
    host = build_with("qcc-runtime", "cc", "-std=c99", *STRICT, *digits_object)
    assert_reads_the_stroke(run(host))
    assert set(needed_libraries(host)) <= {"libc", "libm", "libpthread"}
    assert all(name.startswith("qcc_") for name in global_symbols(lib / "libqcc_runtime.a"))


def test_the_runtime_builds_from_its_installed_source(prefix, digits_object, tmp_path):
    folder = prefix / "share" / "qcc"
    sources = folder.glob("runtime/**/*.c")
    flags = ["-std=c11", f"-I{folder}", "-lm", "-pthread"]
    run("cc", *digits_object, *sources, *flags, "-o", tmp_path / "host")
    assert_reads_the_stroke(run(tmp_path / "host"))


def test_one_program_may_hold_both_archives(build_with, prefix, lib, digits_object, tmp_path):
    run("cc", "-c", "-Dmain=jit", f"-I{prefix}/include", EXAMPLES / "jit.c", cwd=tmp_path)
    runtime = ["-Wl,--whole-archive", lib / "libqcc_runtime.a", "-Wl,--no-whole-archive"]
    host = build_with("qcc-static", "cc", tmp_path / "jit.o", *digits_object, *runtime)
    assert_reads_the_stroke(run(host))


def test_the_header_is_c_plus_plus_too(build_with):
    host = build_with("qcc", "c++", "-std=c++11", *STRICT, INPUTS / "host.cpp")
    assert run(host, EXAMPLES / "digits.qir") == "1\n"


def llvm_libraries():
    """Those that have ORC's C API, with qcc's own among them."""
    names = re.findall(r"^\s*(libLLVM[-.so]+(\d+)\S*)", run("/sbin/ldconfig", "-p"), re.M)
    return sorted({major: name for name, major in names if int(major) >= 13}.values())


@pytest.mark.parametrize("package", ["qcc", "qcc-static"])
def test_it_works_after_the_host_has_used_an_llvm(build_with, package):
    plugin = build_with(package, "cc", "-shared", "-fPIC", EXAMPLES / "jit.c")
    for llvm in llvm_libraries():
        assert_reads_the_stroke(run(BUILD / "bin" / "llvm_user", llvm, plugin, cwd=EXAMPLES))
    if len(llvm_libraries()) < 2:
        pytest.skip("no LLVM but qcc's own is installed")


def test_the_man_page_has_all_of_the_help(prefix):
    page = prefix / "share" / "man" / "man1" / "qcc.1"
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=1000n", page],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    usage = run(prefix / "bin" / "qcc", "--help")
    lines = usage[usage.index("\n  -") :].replace("Exit status:", "").splitlines()
    text = " ".join(done.stdout.split())
    assert [line for line in lines if " ".join(line.split()) not in text] == []
    assert page.read_text().count("\n.TP\n.B \\-") >= usage.count("\n  -")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="not Debian")
def test_the_debian_package(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("qcc_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    names = {re.match(r" ?([a-z]+)", item)[1] for item in depends.split(",")}
    assert {"libc", "libjansson", "libllvm", "libstb", "libtiff", "libwebp", "libzip"} <= names
    assert "libqcc" not in names
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "3 of 3 layers" in run(tmp_path / "root/usr/bin/qcc", EXAMPLES / "digits.qir")
    assert (tmp_path / "root/usr/share/man/man1/qcc.1").exists()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A git repository of this source tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns(".*", "build", "build[-_]*", "__pycache__")
    shutil.copytree(ROOT, folder, ignore=ignored, dirs_exist_ok=True)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=qcc")
    return folder.as_uri()


def test_fetch_content_builds_the_examples(url, tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    unoptimized = ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-O0"]
    run("cmake", "-GNinja", "-S", source, "-B", tmp_path, f"-DEXAMPLES_QCC_URL={url}", *unoptimized)
    run("cmake", "--build", tmp_path)
    check_examples(tmp_path)


def test_fetch_content_leaves_the_parent_alone(url, tmp_path):
    run("cmake", "-GNinja", "-S", INPUTS, "-B", tmp_path, f"-DURL={url}")
    (entry,) = json.loads((tmp_path / "compile_commands.json").read_text())
    flags = [word for word in shlex.split(entry["command"]) if word.startswith("-")]
    assert flags == [f"-I{tmp_path}/_deps/qcc-build/include", "-o", "-c"]
    assert "Total Tests: 0" in run("ctest", "--test-dir", tmp_path, "--show-only")
    assert "qcc-opt" not in run("ninja", "-C", tmp_path, "-t", "commands", "all")
    run("cmake", "--install", tmp_path, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()

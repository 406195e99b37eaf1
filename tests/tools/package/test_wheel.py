"""The manylinux wheel, as a new user meets it: in a Debian with Python, and no LLVM or compiler."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

INPUTS = Path(__file__).resolve().parent / "Inputs"
ROOT = INPUTS.parents[3]
BUILD = ROOT / "build"

pytestmark = pytest.mark.skipif(not shutil.which("micromamba"), reason="it needs micromamba")


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, f"{command}:\n{done.stdout}\n{done.stderr}"
    return done.stdout + done.stderr


class User:
    """A home folder in the bare root, with the wheel and `packages` in a virtual environment."""

    def __init__(self, root, wheel, *packages):
        self.root, self.home = root, Path(tempfile.mkdtemp(dir=root / "home"))
        download = ["download", "--only-binary=:all:", "--python-version=3.11", "--dest=wheels"]
        run(sys.executable, "-m", "pip", *download, wheel, *packages, cwd=self.home)
        self.run("python3", "-m", "venv", "venv")
        install = ["install", "--no-compile", "--no-index", "--find-links=wheels"]
        self.run("pip", *install, "qcc", *packages)

    def run(self, *command, status=0):
        home = f"/home/{self.home.name}"
        enter = [
            "unshare",
            "--pid",
            "--fork",
            "--mount-proc",
            f"--root={self.root}",
            f"--wd={home}",
        ]
        environment = ["env", "-i", f"HOME={home}", f"PATH={home}/venv/bin:/usr/bin"]
        return run(*enter, *environment, *command, status=status)

    def run_script(self, name, *arguments):
        shutil.copy(INPUTS / name, self.home)
        return self.run("python", name, *arguments)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT / "tools" / "dev", "wheel", folder)
    [path] = folder.iterdir()
    return path


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def bare_root():
    if os.geteuid() != 0:
        pytest.skip("only root can make and enter a root folder")
    root = BUILD / "bare-root"
    if not (root / "complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        run("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", root)
        (root / "complete").touch()
    yield root
    for home in (root / "home").iterdir():
        shutil.rmtree(home)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """A folder with model.onnx, an input in x.npy, and ONNX Runtime's result in expected.npy."""
    folder, random = tmp_path_factory.mktemp("network"), np.random.default_rng(0)
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        network (float[N, 3, 32, 32] x) => (float[N, 32, 28, 28] y) {
            first = Conv(x, w1)
            hidden = Relu(first)
            y = Conv(hidden, w2)
        }""")
    for name, shape in {"w1": (32, 3, 3, 3), "w2": (32, 32, 3, 3)}.items():
        weight = random.normal(0, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, folder / "model.onnx")
    x = random.random((4, 3, 32, 32), np.float32)
    [expected] = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"x": x})
    np.save(folder / "x.npy", x)
    np.save(folder / "expected.npy", expected)
    return folder


@pytest.fixture(scope="module")
def new_user(bare_root, wheel, network):
    def make(*packages):
        user = User(bare_root, wheel, *packages)
        shutil.copytree(network, user.home, dirs_exist_ok=True)
        return user

    return make


@pytest.fixture(scope="module")
def user(new_user):
    return new_user()


@pytest.fixture(scope="module")
def numba_user(new_user):
    return new_user("numba")


def assert_result(folder):
    """Checks y.npy to 30 dB, and removes it so that no later test passes by it."""
    y, expected = np.load(folder / "y.npy"), np.load(folder / "expected.npy")
    (folder / "y.npy").unlink()
    assert np.sum((y - expected) ** 2) < np.sum(expected**2) / 1000


def test_the_wheel_is_small_and_serves_old_systems(wheel):
    assert wheel.name.endswith("-cp311-abi3-manylinux_2_24_x86_64.whl")
    assert wheel.stat().st_size < 70e6


def test_libqcc_exports_only_its_own_symbols(unpacked):
    options = ["--dynamic", "--defined-only", "--extern-only", "--just-symbols"]
    listing = run("nm", *options, unpacked / "qcc/lib/libqcc.so.0")
    assert {name.partition("_")[0] for name in listing.split()} == {"qcc"}


def test_no_library_is_sought_outside_the_wheel(unpacked):
    headers = run("readelf", "--dynamic", *unpacked.rglob("*.so*"), unpacked / "qcc/bin/qcc")
    folders = ":".join(re.findall(r"Library r\w*path: \[(.*)\]", headers)).split(":")
    assert all(folder.startswith("$ORIGIN") for folder in folders), folders


def test_each_library_has_its_licence(unpacked):
    [licences] = unpacked.glob("*.dist-info/licenses")
    notice = (licences / "NOTICE").read_text()
    phrases = {
        "llvmdev": "LLVM Exceptions to the Apache 2.0 License",
        "libexif": "GNU LESSER GENERAL PUBLIC LICENSE",
        "libstdcxx-devel_linux-64": "GCC RUNTIME LIBRARY EXCEPTION",
        "libstb-dev": "Sean Barrett",
        "libnanopb-dev": "Petteri Aimonen",
        "lerc": "Apache License",  # Only libtiff loads it.
    }
    for name, phrase in phrases.items():
        assert f"\n{name} " in notice
        assert any(phrase in text.read_text() for text in (licences / name).iterdir()), name
    # The GPL would cover the whole wheel, but for GCC's exception.
    assert not re.search(r"\bGPL-(?!.*GCC-exception)", notice)


def test_the_root_is_bare(user):
    packages = user.run("dpkg-query", "--show", "--showformat=${Package}\n").split()
    unwanted = r"(lib)?(llvm|clang|tiff|jpeg|webp|jansson|zip\d)|(gcc|cpp)(-\d+)?$|binutils"
    assert "python3" in packages
    assert not [name for name in packages if re.match(unwanted, name)]


def test_the_command_runs_a_model(user):
    assert "2 of 2 layers" in user.run("qcc", "model.onnx", "--calibrate=x.npy")
    assert "model.onnx" in user.run("qcc", "model.onnx")
    user.run("qcc", "model.onnx", "--input=x.npy", "--output=y.npy")
    assert_result(user.home)
    assert list((user.home / ".cache/qcc/compiled").iterdir())


def test_python_compiles_a_model(user):
    compiling = "qcc.compile('model.onnx', calibrate=x)"
    script = f"import numpy, qcc; x = numpy.load('x.npy'); numpy.save('y.npy', {compiling}(x))"
    user.run("python", "-c", script)
    assert_result(user.home)


def test_calibration_reads_every_kind_of_image(user):
    folder = user.home / "images"
    folder.mkdir()
    pixels = (np.load(user.home / "x.npy").transpose(0, 2, 3, 1) * 256).astype(np.uint8)
    kinds = {kind: {} for kind in ("png", "bmp", "gif", "jpg", "webp")}
    for compression in ("tiff_lzw", "tiff_adobe_deflate", "jpeg", "lzma"):
        kinds[f"{compression}.tif"] = {"compression": compression}
    for number, (kind, options) in enumerate(kinds.items()):
        Image.fromarray(pixels[number % len(pixels)]).save(folder / f"{number}.{kind}", **options)
    calibrating = ["--calibrate=images", "--image-normalize=0..1"]
    assert f"{len(kinds)} samples" in user.run("qcc", "model.onnx", *calibrating)
    user.run("qcc", "model.onnx", *calibrating, "--input=x.npy", "--output=y.npy")
    assert_result(user.home)


@pytest.mark.parametrize(
    ("option", "name", "instruction"),
    [
        (["--cpu=cascadelake"], "x86.s", "vpdpbusd"),
        (["--target=aarch64-linux-gnu", "--cpu=neoverse-n1"], "arm.s", "sdot"),
        (["--cpu=sm_80"], "gpu.ptx", "mma.sync"),
    ],
)
def test_every_back_end_is_there(user, option, name, instruction):
    user.run("qcc", "model.onnx", "--calibrate=x.npy", *option, "-o", name)
    assert instruction in (user.home / name).read_text()


def test_only_a_shared_library_needs_a_compiler(user):
    user.run("qcc", "model.onnx", "--target=aarch64-linux-gnu", "-o", "model.o")
    assert "AArch64" in run("readelf", "--file-header", user.home / "model.o")
    refusal = user.run("qcc", "model.onnx", "-o", "model.so", status=1)
    assert "cannot run the C compiler 'cc'" in refusal


def test_the_chat_command_starts(user):
    assert "usage: qcc-chat" in user.run("qcc-chat", "--help")


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("first", ["qcc", "numba"])
def test_numba_compiles_in_the_same_process(numba_user, first, scope):
    numba_user.run_script("beside_numba.py", first, scope)
    assert_result(numba_user.home)


def test_onnx_runtime_takes_the_provider(new_user):
    user = new_user("onnxruntime")
    library = user.run("python", "-c", "import qcc.ort; print(qcc.ort.library_path())").strip()
    assert "ran on: QccExecutionProvider\n" in user.run_script("through_provider.py", library)
    assert_result(user.home)


def test_the_command_runs_on_an_old_glibc(unpacked, network, tmp_path):
    toolchain = BUILD / "wheel" / "toolchain"
    [loader] = toolchain.glob("*/sysroot/lib64/ld-2.17.so")
    shutil.copytree(network, tmp_path, dirs_exist_ok=True)
    for name in ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"):  # What manylinux promises.
        shutil.copy(toolchain / "lib" / name, tmp_path)
    command = shutil.copy(unpacked / "qcc/bin/qcc", unpacked / "qcc/bin/old-qcc")
    command.chmod(0o700)
    run(toolchain / "bin" / "patchelf", "--set-interpreter", loader, command)
    old_system = {"LD_LIBRARY_PATH": f"{loader.parent}:{tmp_path}"}
    run(command, "model.onnx", "--input=x.npy", "--output=y.npy", cwd=tmp_path, env=old_system)
    assert_result(tmp_path)

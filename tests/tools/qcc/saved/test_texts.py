"""QIR and qconfig files from any editor, under any name, give what the clean files give."""

import ctypes
import json
import re
import shutil

import numpy as np
import onnx
import pytest
from saving import LFS_POINTER, output_of, quantized, refusal, write

import qcc as library

QCONFIG = 'qconfig 1\n# By hand.\nper_channel_dynamic  # all\nfc1 = float\n"fc3" = default\n'
EDITORS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final newline": str.rstrip,
    "final comment": lambda text: text + "# the end",
    "loose": lambda text: "\n" + text.replace("\n", " \t\n\n"),
    "latin-1 comment": lambda text: b"# gr\xf6\xdfe\n" + text.encode(),
}
AWKWARD = 'İ l\'été "2" $x, 模型=1'


@pytest.fixture
def digits(qcc, examples):
    shutil.copy(examples / "digits.safetensors", qcc.folder)
    return write(qcc.folder / "digits.qir", (examples / "digits.qir").read_bytes())


@pytest.fixture
def pixels(qcc):
    np.save(qcc.folder / "pixels.npy", np.arange(128, dtype="f4").reshape(2, 64) % 17)
    return qcc.folder / "pixels.npy"


def test_any_editor(qcc, digits):
    text, qconfig = digits.read_text(), write(qcc.folder / "a.qconfig", QCONFIG)
    expected = quantized(qcc, digits, f"--qconfig={qconfig}")
    assert expected != quantized(qcc, digits)
    for name, save in EDITORS.items():
        write(digits, save(text))
        write(qconfig, save(QCONFIG))
        assert quantized(qcc, digits, f"--qconfig={qconfig}") == expected, name


def test_any_editor_from_memory(digits, pixels, monkeypatch):
    monkeypatch.chdir(digits.parent)
    text, x = digits.read_text(), np.load(pixels)
    expected = library.load(digits, interpret=True)(x)
    for name, save in EDITORS.items():
        contents = write(digits, save(text)).read_bytes()
        np.testing.assert_array_equal(
            library.compile(contents, quantize="none", interpret=True)(x), expected, name
        )
    with pytest.raises(library.ModelError, match="found UTF-16"):
        library.compile(text.encode("utf-16"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_named(qcc, digits, encoding):
    qconfig = write(qcc.folder / "a.qconfig", QCONFIG.encode(encoding))
    said = refusal(qcc, digits, f"--qconfig={qconfig}")
    assert f"{qconfig}:1: error: expected text in UTF-8, found UTF-16" in said
    write(digits, digits.read_text().encode(encoding))
    assert f"{digits}:1:1: error: expected QIR text in UTF-8, found UTF-16" in refusal(qcc, digits)


def test_non_ascii_names(qcc, digits, pixels):
    def renamed(text):
        text = re.sub(r"fc1\b(?!\.)", "première", text)
        return text.replace("pixels", "画素").replace("batch", "größe").replace("logits", "ış")

    qconfig = write(qcc.folder / "a.qconfig", QCONFIG)
    expected = output_of(qcc, digits, f"--qconfig={qconfig}", f"--input={pixels}")
    write(digits, renamed(digits.read_text()))
    write(qconfig, renamed(QCONFIG))
    found = qcc.run(digits, {"画素": np.load(pixels)}, f"--qconfig={qconfig}", "--dim=größe=2")
    np.testing.assert_array_equal(found["ış"], expected)


@pytest.mark.parametrize("extension", ["QIR", "QMOD", "ONNX"])
def test_awkward_paths_and_upper_case(qcc, digits, pixels, extension):
    stem = qcc.folder / AWKWARD / AWKWARD
    qconfig = write(stem.with_suffix(".QCONFIG"), QCONFIG)
    data = write(stem.with_suffix(".NPY"), pixels.read_bytes())
    clean, saved = qcc.folder / f"clean.{extension.lower()}", stem.with_suffix(f".{extension}")
    for target in (clean, saved):
        qcc.command(digits, f"--qconfig={qconfig}", "--interpret", "-o", target)
    expected = output_of(qcc, clean, f"--input={pixels}")

    qcc.command(saved, "--interpret", f"--input={data}", f"--output={stem}.NPZ")
    np.testing.assert_array_equal(np.load(f"{stem}.NPZ")["logits"], expected)
    qcc.command(saved, "--interpret", f"--input=pixels={data}", f"--output={stem}y.NPY")
    np.testing.assert_array_equal(np.load(f"{stem}y.NPY"), expected)


def test_awkward_external_data(qcc, digits, pixels):
    clean, awkward = qcc.folder / "clean.onnx", qcc.folder / AWKWARD / "model.onnx"
    qcc.command(digits, "--quantize=none", "-o", clean)
    awkward.parent.mkdir()
    onnx.save(onnx.load(clean), awkward, save_as_external_data=True, location=f"{AWKWARD}.DATA")
    assert awkward.stat().st_size < clean.stat().st_size / 10
    assert quantized(qcc, awkward) == quantized(
        qcc, write(qcc.folder / "model.onnx", clean.read_bytes())
    )


@pytest.mark.parametrize("extension", ["ll", "s", "o", "qconfig"])
def test_other_outputs_in_upper_case(qcc, digits, extension):
    lower, upper = qcc.folder / f"m.{extension}", qcc.folder / AWKWARD / f"m.{extension.upper()}"
    upper.parent.mkdir()
    for target in (lower, upper):
        qcc.command(digits, "-O0", "--quantize=none", "-o", target)
    assert upper.read_bytes() == lower.read_bytes()


def test_reports_in_upper_case(qcc, digits, pixels):
    for extension, start in {"HTML": "<!doctype html", "TXT": "", "JSON": "{"}.items():
        report = qcc.folder / f"{AWKWARD}.{extension}"
        qcc.command(digits, "--interpret", f"--input={pixels}", f"--report={report}")
        assert report.read_text().lower().startswith(start) and "fc2" in report.read_text()
    assert json.loads(report.read_text())["layers"]


def test_shared_library_with_an_awkward_name(qcc, digits, monkeypatch):
    target = qcc.folder / AWKWARD / "net é'\",$.SO"
    target.parent.mkdir()
    monkeypatch.setenv("TMPDIR", str(write(qcc.folder / "l'été 2" / "stray", "").parent))
    monkeypatch.setenv("CC", "cc -Werror=implicit-function-declaration")  # As from GCC 14 on.
    qcc.command(digits, "-O0", "--quantize=none", "-o", target)
    functions = set(re.findall(r"\b(net_\w+)\(", target.with_suffix(".h").read_text()))
    loaded = ctypes.CDLL(str(target))
    assert functions and all(hasattr(loaded, name) for name in functions)


@pytest.mark.parametrize(
    "name", ["a.qir", "a.onnx", "a.qmod", "digits.safetensors", "a.npz", "a.npy", "a.qconfig"]
)
def test_stand_ins_are_named(qcc, digits, name):
    path = qcc.folder / name
    arguments = {
        ".safetensors": [digits],
        ".npz": [digits, f"--calibrate={path}"],
        ".npy": [digits, f"--input={path}"],
        ".qconfig": [digits, f"--qconfig={path}"],
    }.get(path.suffix, [path])
    for contents, cause in [(LFS_POINTER, "git.lfs"), (b"", "empty")]:
        write(path, contents)
        assert re.search(f"{name}.*({cause})", refusal(qcc, *arguments))

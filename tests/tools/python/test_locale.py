"""The host's locale changes nothing that the library reads or writes."""

import json
import locale
import re
import struct
import subprocess

import numpy as np
import pytest

import qcc

# German has a decimal comma, Turkish a dotless i too, and Pashto a decimal point of two bytes.
LOCALES = ["de_DE.ISO-8859-1", "tr_TR.ISO-8859-9", "ps_AF.UTF-8"]
MODEL = """qir 1
weights "weights.safetensors"
module @m {
  module @é {
    method @forward(%self, %x: f32[BATCH, 2]) {
      %w = constant [[0.5, -1.25e-1], [3.75, 1e1]]
      %b = constant weights("b")
      %y = linear %x, %w, %b
      return %y
    }
  }
  method @forward(%self, %x: f32[BATCH, 2]) {
    %layer = get_attr %self, @é
    %h = call_method %layer, @forward(%x)
    %w = constant [[1.5, 2.5]]
    %Inner = linear %h, %w
    %y = mul %Inner, 0.3
    return %y
  }
}
"""
# '?' stands for a byte, and a range or a class for ASCII's.
QCONFIG = "qconfig 1\nminmax\n[!a-z]nner = histogram\n?? = float\n[[:alpha:]]nner = minmax\n"
X = np.linspace(-1.5, 2.5, 8, dtype="f4").reshape(4, 2)


def write_sources(folder):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], "spare": 0.5}
    header = json.dumps({"b": entry}).encode()
    contents = struct.pack(f"<Q{len(header)}s2f", len(header), header, 0.25, -0.75)
    (folder / "weights.safetensors").write_bytes(contents)
    (folder / "model.QIR").write_bytes(MODEL.encode())
    (folder / "model.QCONFIG").write_bytes(QCONFIG.encode())


def everything(folder):
    """What comes of reading and writing each format."""
    options = {"qconfig": folder / "model.QCONFIG", "min_sqnr": 1.5, "image_mean": 0.5}
    model = qcc.compile(folder / "model.QIR", calibrate=[X], optimize=0, **options)
    results = {"output": model(X).tobytes()}
    for extension in ("QIR", "QMOD", "QCONFIG", "ONNX", "LL", "S", "O"):
        model.save(folder / f"out.{extension}")
    results |= {path.name: path.read_bytes() for path in folder.glob("out.*")}
    results["loaded"] = qcc.load(folder / "out.QIR", interpret=True)(X).tobytes()

    # The interpreter's reports have no timings.
    report = qcc.compile(folder / "model.QIR", interpret=True, qconfig={"*": "default"}).report(X)
    for extension in ("HTML", "TXT", "JSON"):
        report.save(folder / f"report.{extension}")
    results |= {path.name: path.read_bytes() for path in folder.glob("report.*")}
    assert re.search(rb"\d\.\d", results["report.TXT"])
    with pytest.raises(qcc.UsageError, match="belongs to qcc or the C library"):
        model.save(folder / "AIO.o")
    return results


@pytest.mark.parametrize("name", LOCALES)
def test_locale(tmp_path, monkeypatch, name):
    source, charmap = name.split(".")
    subprocess.run(["localedef", "-i", source, "-f", charmap, tmp_path / name], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    write_sources(tmp_path)
    before = locale.setlocale(locale.LC_ALL)
    try:
        locale.setlocale(locale.LC_ALL, "C")
        expected = everything(tmp_path)
        locale.setlocale(locale.LC_ALL, name)
        found = everything(tmp_path)
        assert locale.localeconv()["decimal_point"] != "."
    finally:
        locale.setlocale(locale.LC_ALL, before)
    assert found == expected

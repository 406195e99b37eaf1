"""--min-sqnr, and the qconfig files that keep its choice."""

import json
import re

import numpy as np
import pytest
from fragile import ALL_INT8, Network, column_sqnr, digits, residual, sqnr


def summary(qcc, *arguments):
    return json.loads(qcc.command(*arguments, "--json").stdout)


def in_float(summary):
    return [layer["name"] for layer in summary["layers"] if layer["weight_dtype"] == "f32"]


@pytest.mark.parametrize(
    ("network", "fragile", "mode", "budget"),
    [
        (digits, "fc2", "dynamic", 40),
        (digits, "fc2", "static", 40),
        (residual, "block1.b", "static", 27),
    ],
)
def test_one_fragile_layer(qcc, tmp_path, network, fragile, mode, budget):
    model, data = network(tmp_path, fragile)
    inputs, choice = dict(np.load(data)), tmp_path / "choice.qconfig"
    options = [f"--calibrate={data}", f"--quantize={mode}"]
    [exact] = qcc.run(model, inputs, "--quantize=none").values()
    [plain] = qcc.run(model, inputs, *options, ALL_INT8).values()
    assert sqnr(exact, plain) < budget - 10

    options += [f"--input={data}", f"--output={tmp_path / 'out.npy'}"]
    met = summary(
        qcc, model, *options, f"--min-sqnr={budget}", f"--save-qconfig={choice}", "--report=-"
    )
    found = np.load(tmp_path / "out.npy")
    assert in_float(met) == [fragile]
    assert sqnr(exact, found) >= budget
    assert met["budget_sqnr_db"] == pytest.approx(column_sqnr(exact, found), abs=1e-3)
    [worst] = [layer for layer in met["accuracy"]["layers"] if layer["rank"] == 1]
    assert (worst["name"], worst["reason"]) == (fragile, "kept for the budget")

    qcc.command(model, *options, f"--qconfig={choice}", "--threads=1")
    assert np.array_equal(np.load(tmp_path / "out.npy"), found)


def test_the_cheaper_of_two_equal_layers_is_kept(qcc, tmp_path):
    net = Network(64)
    x = net.op("Relu", "x")
    small = net.seeded(x, (16, 64), "small")
    large = net.seeded(net.op("Concat", *[x] * 32, axis=1), (16, 2048), "large")
    model = net.save(tmp_path / "m.onnx", y=net.op("Concat", large, small, axis=1))
    np.savez(tmp_path / "data.npz", x=net.random.standard_normal((100, 64), np.float32))
    options = [model, f"--input={tmp_path / 'data.npz'}"]
    plain = summary(qcc, *options)["accuracy"]["outputs"][0]["column_sqnr_db"]
    assert in_float(summary(qcc, *options, f"--min-sqnr={plain - 0.1}")) == []
    assert in_float(summary(qcc, *options, f"--min-sqnr={plain + 1.5}")) == ["small"]


def test_a_budget_out_of_reach_gives_one_within_it(qcc, tmp_path):
    model, data = digits(tmp_path)
    options = [model, f"--calibrate={data}", "-o", tmp_path / "m.qmod"]
    message = qcc.command(*options, "--min-sqnr=200", status=1).stderr
    assert not (tmp_path / "m.qmod").exists()
    best = re.search(r"digits.onnx: error: .* out of reach: the best is ([\d.]+) dB", message)[1]
    assert summary(qcc, *options, f"--min-sqnr={best}")["budget_sqnr_db"] >= float(best)


@pytest.mark.parametrize(
    "options", [["--min-sqnr=loud"], ["--min-sqnr=nan"], ["--min-sqnr=30", "--quantize=none"]]
)
def test_a_budget_that_makes_no_sense(qcc, tmp_path, options):
    model, data = digits(tmp_path)
    assert "min-sqnr" in qcc.command(model, f"--calibrate={data}", *options, status=2).stderr


def test_the_choice_names_one_layer_however_it_is_spelt(qcc, tmp_path):
    odd = ' f* = "é\\\n#'
    model, data = digits(tmp_path, odd, (odd + ".inner", odd, " fc" + odd[3:]))
    choice = tmp_path / "choice.qconfig"
    qcc.command(model, f"--input={data}", "--min-sqnr=40", f"--save-qconfig={choice}")
    assert in_float(summary(qcc, model, f"--qconfig={choice}")) == [odd]


def test_a_budget_can_be_verified(qcc, tmp_path):
    model, data = digits(tmp_path, "fc2")
    done = qcc.command(model, f"--input={data}", "--min-sqnr=40", "--verify")
    assert re.search("min-sqnr +quantizes.*machine code +the same", done.stderr, re.DOTALL)


def test_a_file_from_any_editor(qcc, tmp_path):
    model, _ = digits(tmp_path, names=("couche é", "fc#2", "fc3"))
    text = "\ufeff# mine\r\nqconfig\t1 # version\r\n\r\n\tcouche é\t=\tfloat # a=b\r\nfc#2=float"
    (tmp_path / "a=b.txt").write_bytes(text.encode())
    option = f"--qconfig={tmp_path / 'a=b.txt'}"
    assert in_float(summary(qcc, model, option)) == ["couche é", "fc#2"]
    assert in_float(summary(qcc, model, option, "--qconfig=fc#2=default")) == ["couche é"]


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        (b"", 1, "1: error: expected 'qconfig 1', found an empty file"),
        (b"fc1 = float", 1, "1: error: expected 'qconfig 1', found 'fc1 = float'"),
        (b"\nqconfig 2", 1, "2: error: expected version 1"),
        ("qconfig 1".encode("utf-16"), 1, "1: error: expected text in UTF-8"),
        (b"qconfig 1\r\n\r\nfc1 = flaot", 1, "3: error: there is no qconfig preset 'flaot'"),
        (b"qconfig 1\n= float", 1, "2: error: expected a name"),
        (b'qconfig 1\n"fc1 = float', 1, "2: error: expected a closing quote"),
        (b'qconfig 1\n"fc1\\', 1, "2: error: expected \\"),
        (b'qconfig 1\n"fc1" float', 1, "2: error: expected '='"),
        (b'qconfig 1\n"\\x1b[2J" = float', 2, "2: error: the qconfig names '?[2J'"),
        (b"qconfig 1\nfc9 = float", 2, "2: error: the qconfig names 'fc9'"),
    ],
)
def test_a_bad_file(qcc, tmp_path, examples, text, status, message):
    (tmp_path / "bad.qconfig").write_bytes(text)
    option = f"--qconfig={tmp_path / 'bad.qconfig'}"
    done = qcc.command(examples / "digits.qir", option, status=status)
    assert f"bad.qconfig:{message}" in done.stderr

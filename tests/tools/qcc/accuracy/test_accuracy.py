"""The summary's figures and the report's, against NumPy's on the outputs of real runs."""

import json

import numpy as np
import pytest
from fragile import ALL_INT8, Network, column_sqnr, digits, residual, sqnr


def findings(qcc, *arguments):
    return json.loads(qcc.command(*arguments, "--json").stdout)["accuracy"]


def layers(qcc, *arguments):
    return {layer["name"]: layer for layer in findings(qcc, *arguments, "--report=-")["layers"]}


def saved(folder, x):
    np.savez(folder / "data.npz", x=np.float32(x))
    return folder / "data.npz"


def test_figures_are_those_of_real_runs(qcc, tmp_path):
    model, data = digits(tmp_path)

    def run(*options):
        return np.float64(qcc.run(model, dict(np.load(data)), *options)["logits"]).ravel()

    exact, rounded = run("--quantize=none"), run()
    report = findings(qcc, model, f"--input={data}", f"--report={tmp_path / 'report.json'}")
    assert json.loads((tmp_path / "report.json").read_text())["outputs"] == report["outputs"]
    [output] = report["outputs"]
    assert output["sqnr_db"] == pytest.approx(sqnr(exact, rounded), abs=1e-3)
    cosine = exact @ rounded / np.linalg.norm(exact) / np.linalg.norm(rounded)
    assert output["cosine"] == pytest.approx(cosine, abs=1e-7)
    assert output["warning"] is None

    first, _, last = report["layers"]
    only_first = run("--qconfig=float", "--qconfig=fc1=default")
    alone = column_sqnr(exact.reshape(-1, 10), only_first.reshape(-1, 10))
    assert first["output_sqnr_db"] == pytest.approx(alone, abs=0.05)
    assert first["own_sqnr_db"] == pytest.approx(first["accumulated_sqnr_db"], abs=1e-3)
    only_last = run("--qconfig=float", "--qconfig=fc3=default")
    assert last["own_sqnr_db"] == pytest.approx(sqnr(exact, only_last), abs=0.05)
    assert last["accumulated_sqnr_db"] == pytest.approx(output["sqnr_db"], abs=0.05)
    assert first["multiply_adds"] == 200 * 64 * 128
    assert first["seen_range"] == [0, 16]
    assert sum(first["histogram"]) == 200 * 64
    assert first["time_ms"] > 0


def test_random_inputs_are_not_data(qcc, tmp_path):
    model, _ = digits(tmp_path)
    assert "accuracy" not in qcc.command(model).stdout
    for option in (f"--report={tmp_path / 'r.html'}", "--min-sqnr=30"):
        assert "needs real data" in qcc.command(model, option, status=2).stderr
    assert not (tmp_path / "r.html").exists()


def test_bundled_inputs_are_data(qcc, tmp_path):
    model, data = digits(tmp_path)
    bundled = tmp_path / "bundled.qmod"
    qcc.command(model, "--quantize=none", f"--input={data}", "--bundle-inputs", "-o", bundled)
    assert "accuracy logits: " in qcc.command(bundled).stdout


def test_writing_for_another_machine_still_measures(qcc, tmp_path):
    model, data = digits(tmp_path)
    target = ["--cpu=x86-64", "--target=x86_64-linux-gnu", "--dim=batch=7"]
    report = findings(qcc, model, f"--calibrate={data}", *target, "-o", tmp_path / "m.qmod")
    assert (report["data"], report["samples"]) == ("calibration data", 200)
    assert report["outputs"][0]["sqnr_db"] > 35


def test_a_fragile_convolution_ranks_first(qcc, tmp_path):
    model, data = residual(tmp_path, "block1.a")
    found = layers(qcc, model, f"--calibrate={data}", ALL_INT8, "--qconfig=head=float")
    assert found["block1.a"]["rank"] == 1
    assert min(list(found)[:-1], key=lambda name: found[name]["own_sqnr_db"]) == "block1.a"
    before, after = (found[name]["accumulated_sqnr_db"] for name in ("block0.b", "block1.a"))
    assert after < before - 15
    assert (found["head"]["reason"], found["head"]["rank"]) == ("the qconfig says so", None)


def test_layers_are_timed_between_blocked_nodes(qcc, tmp_path):
    model, data = digits(tmp_path)
    found = layers(qcc, model, f"--input={data}", "--block=op:Relu")
    assert [type(layer["time_ms"]) for layer in found.values()] == [float] * 3


def test_the_share_clipped(qcc, tmp_path):
    model, data = digits(tmp_path)
    brighter = 2 * np.load(data)["x"]
    np.savez(tmp_path / "brighter.npz", x=brighter)
    options = [f"--calibrate={data}", "--qconfig=minmax", f"--input={tmp_path / 'brighter.npz'}"]
    first = layers(qcc, model, *options)["fc1"]
    assert first["chosen_range"] == pytest.approx([0, 16])
    assert first["clipped"] == pytest.approx(np.mean(brighter > 16))
    assert "outside the calibrated range" in first["warning"]


def test_unlike_ranges_through_cat(qcc, tmp_path):
    net = Network(4)
    joined = net.op("Concat", net.op("Mul", "x", 640), "x", axis=1, name="join")
    y = net.layer(joined, np.eye(8)[4:], np.zeros(4), "scores")
    model, data = net.save(tmp_path / "m.onnx", y=y), saved(tmp_path, net.random.random((50, 4)))
    done = qcc.command(model, f"--calibrate={data}", "--qconfig=minmax", "--report=-")
    assert "'join' joins values whose ranges differ 640 times" in done.stdout
    assert "warning: output 'y' has become constant" in done.stderr


def test_a_fixed_scale_erases_tiny_values(qcc, tmp_path):
    net = Network(4)
    y = net.layer(net.op("Sigmoid", "x", name="gate"), np.eye(4), np.arange(4) * 1e-5, "fc")
    model = net.save(tmp_path / "m.onnx", y=y)
    data = saved(tmp_path, net.random.random((50, 4)) - 9)
    done = qcc.command(model, f"--calibrate={data}", "--qconfig=minmax", "--report=-")
    assert "the fixed scale of sigmoid 'gate' rounds 100% of its values to zero" in done.stdout
    assert "warning: output 'y' has become constant" in done.stderr


def test_masks_and_indices_in_outputs(qcc, tmp_path):
    net = Network(16)
    y = net.seeded("x", (4, 16), "fc")
    masked, best = net.op("Add", y, [0, 0, -np.inf, 0]), net.op("ArgMax", y, axis=1)
    model = net.save(tmp_path / "m.onnx", masked=masked, best=best, fixed=net.op("Mul", "x", 0))
    data = saved(tmp_path, net.random.standard_normal((300, 16)))
    report = findings(qcc, model, f"--input={data}", ALL_INT8, "--min-sqnr=30")
    masked, best, fixed = report["outputs"]
    assert 30 < masked["sqnr_db"] < 60
    assert best["differing"] < 0.05
    assert (fixed["sqnr_db"], fixed["cosine"]) == ("inf", 1)
    assert not any(output["warning"] for output in (masked, best, fixed))


def test_state_does_not_pass_for_error(qcc, tmp_path):
    (tmp_path / "sum.qir").write_text("""qir 1
        module @m {
          attr @w: f32[1, 2] = [[1.0, 0.3]]
          attr @total: f32[1, 1] = [[0.0]]
          method @forward(%self, %x: f32[1, 2]) -> f32[1, 1] {
            %w = get_attr %self, @w
            %y = linear %x, %w
            %old = get_attr %self, @total
            %new = add %old, %y
            set_attr %self, @total, %new
            return %new
          }
        }""")
    report = findings(
        qcc, tmp_path / "sum.qir", f"--input={saved(tmp_path, [[1, 2]])}", ALL_INT8, "--report=-"
    )
    assert report["outputs"][0]["sqnr_db"] > 35
    assert report["layers"][0]["output_sqnr_db"] > 35

"""The accuracy report and the budget, for models whose course depends on values."""

import json
import math

import numpy as np
import pytest

import control_models as models
import qcc as library


def report_of(qcc, case, *options, samples=None) -> dict:
    path = qcc.folder / "report.json"
    qcc.command(case.path, f"--calibrate={case.data(samples)}", f"--report={path}", *options)
    report = json.loads(path.read_text())
    return report | {"layers": {layer["name"]: layer for layer in report["layers"]}}


@pytest.mark.parametrize("quantize", ["dynamic", "static"])
@pytest.mark.parametrize("make", [models.recurrent, models.nested, models.selecting])
def test_each_layers_effect_is_that_of_quantizing_it_alone(make, quantize, qcc):
    case = make(qcc.folder)
    report = report_of(qcc, case, f"--quantize={quantize}", "--skip-pass=all")
    options = {"quantize": quantize, "calibrate": list(case.samples), "skip_pass": "all"}
    model = library.compile(case.path, **options)
    assert report["outputs"][0]["sqnr_db"] == pytest.approx(case.sqnr(model), abs=0.1)
    assert list(report["layers"]) == [layer.name for layer in model.layers]
    for name, layer in report["layers"].items():
        assert layer["time_ms"] is not None
        if name == "router":
            assert layer["reason"] == "it decides a size or a branch"
            continue
        alone = library.compile(case.path, qconfig={"": "float", name: "default"}, **options)
        assert (layer["weight_dtype"], layer["reason"]) == ("i8", f"{quantize}, preset default")
        columns = [output.column_sqnr for output in alone.report(layers=False).outputs]
        worst = min([case.sqnr(alone), *(db for db in columns if db is not None)])
        assert layer["output_sqnr_db"] == pytest.approx(worst, abs=0.3)


def test_a_loop_counts_each_turn_and_spoils_no_figure_around_it(qcc):
    case = models.recurrent(qcc.folder, fragile=True)
    layers = report_of(qcc, case, "--qconfig=cell=default")["layers"]  # So it is not mended.
    assert layers["cell"]["multiply_adds"] == 20 * 32 * 32
    assert layers["cell"]["rank"] == 1 and layers["cell"]["own_sqnr_db"] is None
    assert layers["cell"]["chosen_range"] is not None
    assert layers["head"]["own_sqnr_db"] > 35 > layers["head"]["accumulated_sqnr_db"]


def test_both_branches_are_measured_and_timed(qcc):
    layers = report_of(qcc, models.branches(qcc.folder))["layers"]
    assert list(layers) == ["stem", "a1", "a2", "a3", "b1", "b2"]
    for layer in layers.values():
        assert 30 < layer["output_sqnr_db"] < 60 and layer["time_ms"] is not None


def test_a_branch_that_the_data_never_takes(qcc):
    case = models.branches(qcc.folder)
    layers = report_of(qcc, case, samples=case.samples[::2])["layers"]
    assert layers["b1"]["reason"] == "calibration never ran it"
    assert layers["b2"]["reason"] == "dynamic, preset default; calibration never ran it"
    assert [layers["b2"][key] for key in ("output_sqnr_db", "rank", "time_ms")] == [None] * 3
    assert "never reach it" in layers["b2"]["warning"]


@pytest.mark.parametrize("quantize", ["dynamic", "static"])
def test_a_budget_keeps_a_layer_of_a_loop_in_float(quantize, qcc):
    case, choice = models.recurrent(qcc.folder, fragile=True), qcc.folder / "choice.qconfig"
    options = {"quantize": quantize, "calibrate": list(case.samples)}
    assert case.sqnr(library.compile(case.path, qconfig={"cell": "default"}, **options)) < 30
    flags = [f"--quantize={quantize}", "--min-sqnr=32"]
    layers = report_of(qcc, case, *flags)["layers"]
    assert [name for name in layers if layers[name]["reason"] == "kept for the budget"] == ["cell"]
    qcc.command(case.path, f"--calibrate={case.data()}", *flags, "-o", choice)
    assert "node:cell = float" in choice.read_text()
    assert case.sqnr(library.compile(case.path, qconfig=choice, **options)) >= 32


def test_a_budget_copes_with_a_branch_that_is_never_taken(tmp_path):
    case = models.branches(tmp_path)
    samples = case.samples[::2]
    plain = case.sqnr(library.compile(case.path, calibrate=list(samples)), samples)
    model = library.compile(case.path, calibrate=list(samples), min_sqnr=math.ceil(plain + 2))
    assert case.sqnr(model, samples) >= plain + 2


def test_other_numbers_of_detections_are_reported(qcc):
    case = models.detector(qcc.folder)
    model = library.compile(case.path, calibrate=list(case.samples))
    differing = sum(len(model(x)[0]) != len(case.exact(x)[0]) for x in case.samples)
    assert 0 < differing < models.SAMPLES
    report = report_of(qcc, case)
    for output in report["outputs"]:
        assert output["shape_mismatches"] == differing and output["sqnr_db"] < 15
        assert f"in shape in {differing} of {models.SAMPLES} runs" in output["warning"]
    assert report["layers"]["backbone"]["rank"] == 1
    assert "in shape" in qcc.command(case.path, f"--calibrate={case.data()}").stderr

    mended = library.compile(case.path, calibrate=list(case.samples), min_sqnr=30)
    assert case.sqnr(mended) >= 30


def test_an_output_that_is_always_empty_has_no_figure(tmp_path):
    case = models.selecting(tmp_path)
    report = library.compile(case.path).report(-np.abs(case.samples[0]))
    assert math.isnan(report.outputs[0].sqnr) and "empty" in report.outputs[0].warning
    assert math.isnan(report.layers[1].output_sqnr) and math.isnan(report.layers[1].own_sqnr)


def test_measuring_leaves_state_that_a_region_writes_alone(tmp_path):
    body = """
        loop {turns = 2} do (%t) {
          %old = get_attr %self, @total
          %z = linear %x, %layer.w from "layer"
          %new = add %old, %z
          set_attr %self, @total, %new
          return
        }
        %y = get_attr %self, @total
        return %y"""
    w, x = models.weights(layer=(2, 16)), models.normal(0, 16)
    path = models.write(tmp_path, w, "16", body, "attr @total: f32[2] = [0, 0]")
    model = library.compile(path, qconfig={"layer": "default"})
    first = model(x)
    assert model.report(x).outputs[0].sqnr > 25
    assert np.allclose(model(x), 2 * first)


def test_the_interpreter_reports_the_same(tmp_path):
    case = models.detector(tmp_path)
    compiled, interpreted = (
        library.compile(case.path, calibrate=list(case.samples[:4]), interpret=flag).report()
        for flag in (False, True)
    )
    assert compiled.outputs == interpreted.outputs
    assert compiled.layers[0] == interpreted.layers[0]


@pytest.mark.parametrize("options", [[], ["--block=node:inner"], ["--qconfig=minmax"]])
def test_rounded_values_and_shared_weights_that_enter_a_region(options, qcc):
    body = """
        %a = conv2d %x, %shared.w {pads = [1, 1, 1, 1]} from "outer"
        %pooled = max_pool2d %a {kernel = [2, 2]}
        %b = conv2d %pooled, %last.w from "last"
        %c = conv2d %a, %last.w from "side"
        %y = loop %pooled {turns = 2} do (%t, %v) {
          %i = conv2d %v, %shared.w {pads = [1, 1, 1, 1]} from "inner"
          %next = add %i, %pooled
          return %next
        }
        return %b, %c, %y, %pooled"""
    w = models.weights(shared=(8, 8, 3, 3), last=(8, 8, 3, 3))
    path = models.write(qcc.folder, w, "1, 8, 6, 6", body)
    report = report_of(qcc, models.Case(path, models.normal(0, 4, 1, 8, 6, 6), list), *options)
    assert list(report["layers"]) == ["outer", "last", "side", "inner"]
    for layer in report["layers"].values():
        assert layer["reason"] == "it runs on the host" or 28 < layer["output_sqnr_db"] < 60
